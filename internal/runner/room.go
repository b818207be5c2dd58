package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync/atomic"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
)

// Room is an open room on the host.
type Room struct {
	Dir string // where its commands start

	client *Client
	id     string
	call   *call
	closed chan struct{}
	err    error
	inline map[string][]byte // by path, the contents that came with Collect's reply

	processes atomic.Int64 // how many were started
}

// Open makes a room with the commit checked out. Until it is closed, report is
// told of each attempt to leave it.
func (c *Client) Open(ctx context.Context, o wire.Open, report func(gate.Connection)) (*Room, error) {
	c.mu.Lock()
	c.rooms++
	o.ID = fmt.Sprintf("%08d", c.rooms)
	c.mu.Unlock()
	call, err := c.begin(wire.Request{Open: &o})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, call.cancel)()
	r := &Room{client: c, id: o.ID, call: call, closed: make(chan struct{})}
	opened := make(chan string, 1)
	go func() {
		defer close(r.closed)
		_, r.err = call.finish(func(reply wire.Reply) {
			if reply.Room != nil {
				opened <- reply.Room.Dir
			}
			if reply.Connection != nil {
				report(*reply.Connection)
			}
		})
	}()
	select {
	case r.Dir = <-opened:
		return r, nil
	case <-r.closed:
		if r.err == nil {
			return nil, gate.Reasonf(gate.BadHost, "the runner closed the %s room", o.Room)
		}
		return nil, r.err
	}
}

// Close ends the room and deletes its files. When it returns nil, every
// connection has been reported.
func (r *Room) Close(ctx context.Context) error {
	r.call.stream.Close()
	defer context.AfterFunc(ctx, r.call.cancel)()
	<-r.closed
	return r.err
}

// Apply sends a patch file and applies it to the checkout.
func (r *Room) Apply(ctx context.Context, path string, commit bool) error {
	request := func(size int64) wire.Request {
		return wire.Request{Apply: &wire.Apply{Room: r.id, Size: size, Commit: commit}}
	}
	_, err := r.client.upload(ctx, path, request, nil)
	if ctx.Err() != nil { // git was killed, which is no fault of the host
		return ctx.Err()
	}
	return err
}

// Streams receive what a command produces. Their owners mind their errors.
type Streams struct {
	Output      io.Writer
	Interaction *Interaction // nil for a command with no input
	// For the agent:
	Trace interface {
		io.Writer
		Rewind()
	}
	Model func(net.Conn) // takes each connection to MODEL_BASE_URL; nil for no model
}

// Exec runs a command. When ctx ends the command is killed, and its exit is
// still returned.
func (r *Room) Exec(ctx context.Context, e wire.Exec, s Streams) (wire.Exit, error) {
	e.Room = r.id
	e.Process = strconv.FormatInt(r.processes.Add(1), 10)
	if s.Interaction != nil {
		e.Interactive = &wire.Interactive{Terminal: s.Interaction.Terminal}
	}
	running, ended := context.WithCancel(ctx)
	defer ended()
	e.Model = s.Model != nil
	if e.Model {
		defer r.client.routeModel(r.id, s.Model)()
	}
	var files outputs
	reply, err := r.client.do(ctx, wire.Request{Exec: &e}, func(reply wire.Reply) {
		switch {
		case reply.Started && s.Interaction != nil:
			go r.client.interact(running, wire.ProcessID{Room: e.Room, Process: e.Process}, s.Interaction)
		case len(reply.Errors) > 0 && s.Interaction != nil:
			_, _ = s.Interaction.Errors.Write(reply.Errors)
		case len(reply.Parts) > 0:
			for _, part := range reply.Parts {
				files.add(part)
			}
		case len(reply.Output) > 0:
			_, _ = s.Output.Write(reply.Output)
		case s.Trace == nil:
		case reply.Rewind:
			s.Trace.Rewind()
		default:
			_, _ = s.Trace.Write(reply.Trace)
		}
	})
	return files.complete(reply.Exit), err
}

// Collect kills all that runs in the room. It returns what the agent changed,
// and the new paths that were left out because the commit ignores them.
func (r *Room) Collect(ctx context.Context) (changes []gate.Change, ignored []string, _ error) {
	reply, err := r.client.do(ctx, wire.Request{Collect: &wire.Collect{Room: r.id}}, nil)
	if len(reply.Contents) > 0 && len(reply.Contents) == len(reply.Changes) {
		r.inline = map[string][]byte{}
		for i, c := range reply.Changes {
			r.inline[string(c.Path)] = reply.Contents[i]
		}
	}
	return reply.Changes, reply.Ignored, err
}

// Fetch returns the contents of collected changes, back to back.
func (r *Room) Fetch(ctx context.Context, changes []gate.Change) (io.ReadCloser, error) {
	if r.inline != nil {
		var contents bytes.Buffer
		for _, c := range changes {
			contents.Write(r.inline[string(c.Path)])
		}
		return io.NopCloser(&contents), nil
	}
	from, to := io.Pipe()
	go func() {
		_, err := r.client.do(ctx, wire.Request{Fetch: &wire.Fetch{Room: r.id, Changes: changes}}, outputTo(to))
		to.CloseWithError(err)
	}()
	return from, nil
}

func (c *Client) routeModel(room string, take func(net.Conn)) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.models[room+"\n"] = take
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.models, room+"\n")
	}
}

// acceptModelCalls hands each stream that the runner opens to its room's model.
func (c *Client) acceptModelCalls() {
	for {
		stream, err := c.session.Accept()
		if err != nil {
			return
		}
		go func() {
			line := make([]byte, len("00000000\n"))
			_, err := io.ReadFull(stream, line)
			c.mu.Lock()
			take := c.models[string(line)]
			c.mu.Unlock()
			if err != nil || take == nil {
				stream.Close()
				return
			}
			take(stream)
		}()
	}
}
