package wire

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
)

func quickTicks(t *testing.T) {
	tick = time.Millisecond
	t.Cleanup(func() { tick = time.Second })
}

func started(t *testing.T) func(*yamux.Session, error) *yamux.Session {
	return func(session *yamux.Session, err error) *yamux.Session {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { session.Close() })
		return session
	}
}

func TestASilentPeerIsGivenUp(t *testing.T) {
	quickTicks(t)
	a, _ := net.Pipe()
	b, _ := net.Pipe()
	for name, session := range map[string]*yamux.Session{
		"runner":            started(t)(ControllerSession(a)),
		"remote controller": started(t)(RunnerSession(b, false)),
	} {
		select {
		case <-session.CloseChan():
		case <-time.After(time.Minute):
			t.Errorf("a silent %s is waited for", name)
		}
	}
}

func TestALocalRunnerWaitsForASuspendedController(t *testing.T) {
	quickTicks(t)
	near, far := net.Pipe()
	runner := started(t)(RunnerSession(far, true))
	go func() {
		if stream, err := runner.Open(); err == nil {
			_, _ = io.WriteString(stream, "output")
			stream.Close()
		}
	}()
	time.Sleep(10 * silentTicksLimit * tick) // The controller neither reads nor writes.
	tick = time.Second
	stream, err := started(t)(ControllerSession(near)).Accept()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(stream); string(got) != "output" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTimeSpentSuspendedIsNotThePeersSilence(t *testing.T) {
	near, _ := net.Pipe()
	session := started(t)(RunnerSession(near, true))
	ticks := make(chan time.Time)
	go (&peer{}).closeWhenSilent(session, ticks)
	for hour := range silentTicksLimit {
		select {
		case ticks <- time.Now().Add(time.Duration(hour) * time.Hour):
		case <-session.CloseChan():
			t.Fatalf("closed after %d ticks", hour)
		}
	}
	<-session.CloseChan()
}
