//go:build linux

package runner

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/runner/resume"
)

// Such a runner may have got its first calls, so its teardown must be checked.
func TestARunnerThatOnlyGreetedCountsAsStarted(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		if stream, _ := resume.Accept(t.Context(), far); stream != nil {
			_, _ = stream.Read(make([]byte, 1))
			far.Close()
			stream.Close()
		}
	}()
	first := true
	connect := func(context.Context) (io.ReadWriteCloser, error) {
		if !first {
			return nil, provider.ErrGone
		}
		first = false
		return near, nil
	}
	client, err := Dial(t.Context(), resume.Dialer{Connect: connect, Limit: time.Minute, Until: t.Context(), Lost: func(error) {}})
	must(t, err)
	defer client.Close()
	if err := client.AddUser(t.Context(), "someone"); gate.ReasonOf(err, "").Code != gate.ConnectionLost || client.NeverStarted() {
		t.Errorf("got %v, and NeverStarted is %v", err, client.NeverStarted())
	}
}

// ending reads as its connection does, but ends with err.
type ending struct {
	net.Conn
	err error
}

func (e ending) Read(p []byte) (int, error) {
	n, err := e.Conn.Read(p)
	if err != nil {
		err = e.err
	}
	return n, err
}

func TestAHostThatIsGoneIsNotTriedAgainAndItsHintIsKept(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		if stream, _ := resume.Accept(t.Context(), far); stream != nil {
			_, _ = stream.Read(make([]byte, 1))
			far.Close()
			stream.Close()
		}
	}()
	gone := provider.Mark(gate.Reasonf(gate.ConnectionLost, "it was killed").WithHint("raise its memory"), provider.ErrGone)
	tries := 0
	connect := func(context.Context) (io.ReadWriteCloser, error) {
		if tries++; tries > 1 {
			return nil, gone
		}
		return ending{near, gone}, nil
	}
	client, err := Dial(t.Context(), resume.Dialer{Connect: connect, Limit: time.Minute, Until: t.Context(), Lost: func(error) {}})
	must(t, err)
	defer client.Close()
	got := gate.ReasonOf(client.AddUser(t.Context(), "someone"), "")
	if got.Message != "lost the connection to the host: it was killed" || got.Hint != "raise its memory" {
		t.Errorf("got %q, with the hint %q", got.Message, got.Hint)
	}
}
