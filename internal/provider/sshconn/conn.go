// Package sshconn is the one SSH transport: it logs in to a host, puts the
// runner there and starts it. It asks for no terminal and forwards nothing.
package sshconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/text"
)

// A host is asked for a sign of life at every interval, and given up after
// the silence.
var (
	keepaliveInterval = 10 * time.Second
	silenceLimit      = 35 * time.Second
)

// Target is a host and the means to log in to it.
type Target struct {
	Address string // host:port
	User    string
	Signers func() ([]ssh.Signer, error)
	HostKey ssh.HostKeyCallback
	// HostKeyAlgorithms are the kinds of key to ask the host for, in order.
	HostKeyAlgorithms []string
	// Dial makes the connection, when that is not by plain TCP.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Conn is one connection to a host.
type Conn struct {
	client *ssh.Client
	wire   *watchedConn
}

// Dial connects and logs in; ctx bounds only that.
func Dial(ctx context.Context, target Target) (_ *Conn, err error) {
	defer func(start time.Time) {
		debuglog.Print("ssh login", slog.String("address", target.Address), slog.String("user", target.User), debuglog.Since(start), debuglog.Error(err))
	}(time.Now())
	dial := target.Dial
	if dial == nil {
		dial = dialTCP
	}
	raw, err := dial(ctx, target.Address)
	if err != nil {
		return nil, err
	}
	wire := watch(raw)
	defer wire.closeWith(ctx)()
	conn, channels, requests, err := ssh.NewClientConn(wire, target.Address, &ssh.ClientConfig{
		User:              target.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeysCallback(target.Signers)},
		HostKeyCallback:   target.HostKey,
		HostKeyAlgorithms: target.HostKeyAlgorithms,
	})
	if err != nil {
		err = wire.explain(err)
		wire.Close()
		return nil, err
	}
	c := &Conn{client: ssh.NewClient(conn, channels, requests), wire: wire}
	go c.keepAlive(keepaliveInterval)
	return c, nil
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: silenceLimit}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return promptAcks(conn.(*net.TCPConn)), nil
}

// Close ends the connection and all that uses it.
func (c *Conn) Close() error { return c.wire.Close() }

// Tunnel connects to address from the host, as a jump. The tunnel takes over
// the connection: closing it closes c.
func (c *Conn) Tunnel(ctx context.Context, address string) (net.Conn, error) {
	conn, err := c.client.DialContext(ctx, "tcp", address)
	if err != nil {
		c.Close()
		return nil, err
	}
	return tunnel{conn, c}, nil
}

type tunnel struct {
	net.Conn
	via *Conn
}

func (t tunnel) Close() error { return t.via.Close() }

// Run runs a command in the login shell, and returns its exit code and the end
// of its output. An error is about the connection, which the end of ctx closes.
func (c *Conn) Run(ctx context.Context, command string) (code int, output string, err error) {
	defer c.wire.closeWith(ctx)()
	session, err := c.client.NewSession()
	if err != nil {
		return 0, "", c.wire.explain(err)
	}
	defer session.Close()
	var out text.Tail
	session.Stdout, session.Stderr = &out, &out
	err = session.Run(command)
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), out.String(), nil
	}
	return 0, out.String(), c.wire.explain(err)
}

func (c *Conn) keepAlive(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.wire.closed.Done():
			return
		case <-ticker.C:
			if c.ping() != nil {
				return
			}
		}
	}
}

// ping waits for a sign of life. A refusal is one too.
func (c *Conn) ping() error {
	_, _, err := c.client.SendRequest("keepalive@openssh.com", true, nil)
	return err
}

// watchedConn closes itself when nothing has arrived for too long. A timer does
// that, since tunnels and proxy commands have no deadlines.
type watchedConn struct {
	net.Conn
	limit  time.Duration
	timer  *time.Timer
	closed context.Context // its cause says why
	cancel context.CancelCauseFunc
	broke  atomic.Bool // it failed or went silent before this end closed it
}

func watch(conn net.Conn) *watchedConn {
	w := &watchedConn{Conn: conn, limit: silenceLimit}
	w.closed, w.cancel = context.WithCancelCause(context.Background())
	w.timer = time.AfterFunc(w.limit, func() {
		w.broke.Store(true)
		w.abort(fmt.Errorf("the host sent nothing for %v", w.limit))
	})
	return w
}

func (w *watchedConn) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.timer.Reset(w.limit)
	}
	return n, w.note(err)
}

func (w *watchedConn) Write(p []byte) (int, error) {
	n, err := w.Conn.Write(p)
	return n, w.note(err)
}

func (w *watchedConn) note(err error) error {
	if err != nil && w.closed.Err() == nil {
		w.broke.Store(true)
	}
	return err
}

func (w *watchedConn) Close() error {
	w.timer.Stop()
	w.abort(net.ErrClosed)
	return nil
}

func (w *watchedConn) abort(cause error) {
	w.cancel(cause)
	w.Conn.Close()
}

// closeWith makes the end of ctx close the connection, until stop is called.
func (w *watchedConn) closeWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { w.abort(context.Cause(ctx)) })
}

// explain replaces an error with the reason that the connection was cut.
func (w *watchedConn) explain(err error) error {
	if cause := context.Cause(w.closed); err != nil && cause != nil && !errors.Is(cause, net.ErrClosed) {
		err = cause
	}
	if err != nil && w.broke.Load() {
		return provider.Mark(err, provider.ErrDropped)
	}
	return err
}
