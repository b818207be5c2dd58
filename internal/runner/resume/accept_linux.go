package resume

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// Every connection starts a new runner process. The first keeps the stream, and
// listens on a socket. Each later one only relays its connection to that socket.

// socket returns where the runner that has a stream listens. The address is an
// abstract one, so it leaves no file behind. A room cannot reach it, because
// a room has a network of its own.
func socket(h hello) *net.UnixAddr {
	name := sha256.Sum256(h.Key[:])
	return &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("@gatekeeper-%x", name[:16])}
}

// Accept takes a connection that begins with [FirstByte], and returns the
// runner's end of a new stream. If the stream is another runner's, Accept relays
// the connection to that runner, and returns nil when the connection or ctx ends.
func Accept(ctx context.Context, conn io.ReadWriteCloser) (*Stream, error) {
	h, err := decode[hello](conn)
	if err != nil {
		return nil, fmt.Errorf("read the controller's greeting: %w", err)
	}
	if h.MayStart {
		listener, err := net.ListenUnix("unix", socket(h))
		if err == nil {
			return listen(listener, conn, h)
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return nil, fmt.Errorf("listen for a later connection: %w", err)
		}
	}
	return nil, relay(ctx, conn, h)
}

// runner is the end that waits for connections.
type runner struct {
	*Stream
	key    [32]byte
	latest uint64 // the number of the last connection; mu guards it
}

func listen(listener *net.UnixListener, conn io.ReadWriteCloser, h hello) (*Stream, error) {
	r := &runner{Stream: newStream(h.Limit), key: h.Key}
	if err := r.admit(conn, h); err != nil {
		listener.Close()
		return nil, err
	}
	go func() {
		defer listener.Close()
		r.everyTick(r.endWhenAbandoned)
	}()
	go func() {
		for {
			later, err := listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // such as a shortage of descriptors
				time.Sleep(r.tick)
				continue
			}
			go r.greet(later)
		}
	}()
	return r.Stream, nil
}

// endWhenAbandoned ends the stream when the controller has stopped trying. If
// the connection only went silent, the controller began to try that much later.
func (r *runner) endWhenAbandoned() {
	if time.Duration(r.silentTicks-stallTicks)*r.tick >= r.limit {
		r.endLocked(errors.New("the controller did not come back"))
	}
}

func (r *runner) greet(conn *net.UnixConn) {
	if !sameUser(conn) {
		conn.Close()
		return
	}
	if h, err := decode[hello](conn); err != nil || r.admit(conn, h) != nil {
		conn.Close()
	}
}

func (r *runner) admit(conn io.ReadWriteCloser, h hello) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if subtle.ConstantTimeCompare(h.Key[:], r.key[:]) != 1 || h.Number <= r.latest {
		return errProtocol
	}
	r.latest = h.Number
	_, err := r.attach(conn, h.Received, encode(welcome{First: FirstByte, Received: r.received()}))
	return err
}

func relay(ctx context.Context, conn io.ReadWriter, h hello) error {
	living, err := net.DialUnix("unix", nil, socket(h))
	if err == nil {
		defer living.Close()
	} else if !errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("reach the earlier runner: %w", err)
	}
	// Once the runner has ended, any user may take its address. That user must
	// not get the key, or be able to answer in the runner's place.
	if err != nil || !sameUser(living) {
		_, err := conn.Write(encode(welcome{First: FirstByte, Gone: true}))
		return err
	}
	if _, err := living.Write(encode(h)); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pass := func(to io.Writer, from io.Reader) {
		defer cancel()
		_, _ = io.Copy(to, from) // Both ends see the connection end.
	}
	go pass(living, conn)
	go pass(conn, living)
	// A stalled connection can hold up both copies for ever. Writing no bytes
	// still shows when the runner has closed its end.
	for sleep(ctx, time.Second) {
		if _, err := living.Write(nil); err != nil {
			break
		}
	}
	return nil
}

// sameUser reports whether the process at the other end of a socket runs as this one's user.
func sameUser(conn *net.UnixConn) (same bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // If this fails, same stays false.
		peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		same = err == nil && int(peer.Uid) == os.Geteuid()
	})
	return same
}
