// Package runner is the controller's client for the program on the host. The
// subpackages are that program, and the wire between the two.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"gatekeeper/internal"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/resume"
	"gatekeeper/internal/runner/wire"
)

// cancelGrace is how long a cancelled call waits for the runner's last reply.
const cancelGrace = 5 * time.Second

// Client talks to one runner. It is safe for concurrent use.
//
// An error from it is about the host or the connection, never about a command,
// and wraps a [gate.Reason].
type Client struct {
	session  *yamux.Session
	stream   *watchedStream
	resuming *resume.Stream // nil unless the stream outlives its connections

	mu     sync.Mutex
	rooms  int
	models map[string]func(net.Conn) // by room
}

// NewClient takes over a stream to a runner.
func NewClient(stream io.ReadWriteCloser) (*Client, error) {
	return newClient(stream, nil, wire.ControllerSession)
}

func newClient(stream io.ReadWriteCloser, resuming *resume.Stream, start func(io.ReadWriteCloser) (*yamux.Session, error)) (*Client, error) {
	c := &Client{stream: &watchedStream{ReadWriteCloser: stream, failed: make(chan struct{})}, resuming: resuming, models: map[string]func(net.Conn){}}
	c.stream.spoke = resuming != nil && resuming.Answered
	var err error
	if c.session, err = start(c.stream); err != nil {
		stream.Close()
		return nil, err
	}
	go c.acceptModelCalls()
	return c, nil
}

// Close drops the stream, at which the runner cleans up and exits.
func (c *Client) Close() { c.session.Close() }

// NeverStarted reports whether the runner exited before it took any call.
func (c *Client) NeverStarted() bool {
	select {
	case <-c.stream.failed:
		return c.stream.neverStarted
	default:
		return false
	}
}

// watchedStream keeps the error that ended a stream, which holds what the runner printed as it exited.
type watchedStream struct {
	io.ReadWriteCloser
	failed chan struct{}
	once   sync.Once
	err    error
	spoke  bool
	closed atomic.Bool

	// Set before failed is closed:
	dropped      bool // this end gave up first
	neverStarted bool // the runner ended before it sent anything
}

// Write lets Read say why, when the runner has exited.
func (s *watchedStream) Write(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Write(p)
	if err != nil {
		select {
		case <-s.failed:
		case <-time.After(time.Second):
		}
	}
	return n, err
}

func (s *watchedStream) Close() error {
	s.closed.Store(true)
	return s.ReadWriteCloser.Close()
}

func (s *watchedStream) Read(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(p)
	s.spoke = s.spoke || n > 0
	if err != nil {
		s.once.Do(func() {
			s.err = err
			s.dropped = s.closed.Load()
			s.neverStarted = !s.spoke && !s.dropped
			close(s.failed)
		})
	}
	return n, err
}

// lost explains a call that ended without its last reply.
func (c *Client) lost(err error) error {
	select {
	case <-c.stream.failed:
		if c.stream.neverStarted {
			message, hint, _ := strings.Cut(strings.TrimSpace(c.stream.err.Error()), "\nhint: ")
			return gate.Reason{Code: gate.BadHost, Message: "the runner did not start: " + message, Hint: hint}
		}
		if c.stream.dropped {
			err = errors.New("it stopped answering")
		} else {
			err = c.stream.err
		}
	case <-time.After(time.Second):
	}
	hint := "unless someone destroyed or stopped the host, run the gate again"
	if cause, ok := errors.AsType[gate.Reason](err); ok && cause.Code == gate.ConnectionLost && cause.Hint != "" {
		hint = cause.Hint // The provider knows why the host ended.
	}
	return gate.Reasonf(gate.ConnectionLost, "lost the connection to the host: %v", err).WithHint("%s", hint)
}

// call is one request in progress.
type call struct {
	client *Client
	stream *yamux.Stream
	codec  *wire.Codec[wire.Reply, wire.Request]
}

func (c *Client) begin(request wire.Request) (*call, error) {
	stream, err := c.session.OpenStream()
	if err != nil {
		return nil, c.lost(err)
	}
	call := &call{c, stream, wire.NewCodec[wire.Reply, wire.Request](stream)}
	if err := call.codec.Send(request); err != nil {
		stream.Close()
		return nil, c.lost(err)
	}
	return call, nil
}

// cancel asks the runner to end the call, and waits only so long for it to.
// Time in which the connection is being made again does not count.
func (c *call) cancel() {
	if c.client.resuming == nil {
		_ = c.stream.SetDeadline(time.Now().Add(cancelGrace)) // never fails
	} else {
		go func() {
			c.client.resuming.WaitOnline(cancelGrace)
			_ = c.stream.SetDeadline(time.Now().Add(time.Second)) // If the stream has ended, that is the better error.
		}()
	}
	c.stream.Close()
}

// finish hands each reply but the last to each, and returns the last.
func (c *call) finish(each func(wire.Reply)) (wire.Reply, error) {
	defer c.stream.Close()
	for {
		reply, err := c.codec.Receive()
		switch {
		case errors.Is(err, yamux.ErrTimeout):
			return reply, gate.Reasonf(gate.ConnectionLost, "the host has stopped answering")
		case err != nil:
			return reply, c.client.lost(err)
		case reply.Err != nil:
			return reply, *reply.Err
		case reply.Done:
			return reply, nil
		case each != nil:
			each(reply)
		}
	}
}

func (c *Client) do(ctx context.Context, request wire.Request, each func(wire.Reply)) (wire.Reply, error) {
	call, err := c.begin(request)
	if err != nil {
		return wire.Reply{}, err
	}
	defer context.AfterFunc(ctx, call.cancel)()
	return call.finish(each)
}

// outputTo passes a call's output to w, whose owner minds its errors.
func outputTo(w io.Writer) func(wire.Reply) {
	return func(r wire.Reply) { _, _ = w.Write(r.Output) }
}

// Prepare readies the host, and returns its architecture. Other calls may be
// made at once; the runner holds them back until it is ready.
func (c *Client) Prepare(ctx context.Context, p wire.Prepare, log io.Writer) (arch string, _ error) {
	p.Protocol = wire.Protocol
	p.Build = internal.RunnerBuild()
	reply, err := c.do(ctx, wire.Request{Prepare: &p}, outputTo(log))
	return reply.Arch, err
}

// upload makes a call whose request is followed by the bytes of a file.
func (c *Client) upload(ctx context.Context, path string, request func(size int64) wire.Request, each func(wire.Reply)) (wire.Reply, error) {
	f, err := os.Open(path)
	if err != nil {
		return wire.Reply{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return wire.Reply{}, err
	}
	call, err := c.begin(request(info.Size()))
	if err != nil {
		return wire.Reply{}, err
	}
	defer context.AfterFunc(ctx, call.cancel)()
	go func() { // the runner may refuse without reading
		if _, err := io.CopyN(call.stream, f, info.Size()); err != nil {
			call.cancel()
		}
	}()
	return call.finish(each)
}

// Put stores a file of the controller's on the host under a new name.
func (c *Client) Put(ctx context.Context, name, path string) error {
	_, err := c.upload(ctx, path, func(size int64) wire.Request { return wire.Request{Put: &wire.Put{Name: name, Size: size}} }, nil)
	if err != nil {
		return fmt.Errorf("send %s: %w", name, err)
	}
	return nil
}

// AddUser creates a user.
func (c *Client) AddUser(ctx context.Context, name string) error {
	_, err := c.do(ctx, wire.Request{AddUser: &wire.User{Name: name}}, nil)
	return err
}

// Install has the host install a preset, unless it has it already.
func (c *Client) Install(ctx context.Context, i wire.Install, log io.Writer) (wire.Installed, error) {
	reply, err := c.do(ctx, wire.Request{Install: &i}, outputTo(log))
	return reply.Installed, err
}

// DeleteUser ends a user's rooms and deletes the user, if it was created.
func (c *Client) DeleteUser(ctx context.Context, name string) ([]receipt.Action, error) {
	reply, err := c.do(ctx, wire.Request{DelUser: &wire.User{Name: name}}, nil)
	return reply.Actions, err
}

// Finish has the runner remove all that it made.
func (c *Client) Finish(ctx context.Context) ([]receipt.Action, error) {
	reply, err := c.do(ctx, wire.Request{Finish: &wire.Finish{Protocol: wire.Protocol}}, nil)
	return reply.Actions, err
}

// Evict ends an earlier runner on the same host, and returns nil once nothing of it is left.
func (c *Client) Evict(ctx context.Context, e wire.Evict) error {
	_, err := c.do(ctx, wire.Request{Evict: &e}, nil)
	return err
}
