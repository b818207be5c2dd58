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
