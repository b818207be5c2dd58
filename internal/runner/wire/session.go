package wire

import (
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// Silence is counted in ticks of this process, and not read from a clock. A
// process that was itself suspended misses its ticks, and so blames nobody.
const (
	ticksBetweenPings = 10
	silentTicksLimit  = 30
)

var tick = time.Second

// SilenceLimit is how long those ticks take.
const SilenceLimit = silentTicksLimit * time.Second

// Each call may send a window's worth before its reader has taken any.
const (
	window = 1 << 20
	// resumingWindow lets a command go on printing while the connection is down.
	resumingWindow = 16 << 20
)

// OfflineOutput is how much a command can always print while the connection is
// down, before it has to wait. A window is opened again when half of it is used.
const OfflineOutput = resumingWindow / 2

// ControllerSession starts the controller's end. It closes when the runner has been silent for 30 s.
func ControllerSession(stream io.ReadWriteCloser) (*yamux.Session, error) {
	return newSession(yamux.Client, stream, true, window)
}

// ResumingSession starts the controller's end on a stream that outlives its
// connections. Such a stream has its own limit on silence.
func ResumingSession(stream io.ReadWriteCloser) (*yamux.Session, error) {
	return newSession(yamux.Client, stream, false, resumingWindow)
}

// RunnerSession starts the runner's end. It closes when the controller has been
// silent for 30 s, unless it is patient. That is for a stream that is sure to
// end if the controller dies: a local one, or one that outlives its connections.
func RunnerSession(stream io.ReadWriteCloser, patient bool) (*yamux.Session, error) {
	return newSession(yamux.Server, stream, !patient, window)
}

func newSession(start func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), stream io.ReadWriteCloser, limitSilence bool, window uint32) (*yamux.Session, error) {
	c := yamux.DefaultConfig()
	c.EnableKeepAlive = false
	c.ConnectionWriteTimeout = math.MaxInt64
	c.StreamOpenTimeout = 0
	c.StreamCloseTimeout = 0 // A cancelled call may take long to clean up.
	c.MaxStreamWindowSize = window
	c.LogOutput = io.Discard
	peer := &peer{ReadWriteCloser: stream}
	session, err := start(peer, c)
	if err == nil && limitSilence {
		ticker := time.NewTicker(tick)
		go func() {
			defer ticker.Stop()
			peer.closeWhenSilent(session, ticker.C)
		}()
	}
	return session, err
}

// peer is a stream that counts the ticks since anything arrived on it.
type peer struct {
	io.ReadWriteCloser
	silentTicks atomic.Int32
}

func (p *peer) Read(b []byte) (int, error) {
	n, err := p.ReadWriteCloser.Read(b)
	p.silentTicks.Store(0)
	return n, err
}

func (p *peer) closeWhenSilent(session *yamux.Session, ticks <-chan time.Time) {
	for n := 1; ; n++ {
		select {
		case <-session.CloseChan():
			return
		case <-ticks:
		}
		if p.silentTicks.Add(1) >= silentTicksLimit {
			session.Close()
			return
		}
		if n%ticksBetweenPings == 0 {
			go func() { _, _ = session.Ping() }() // Read notices the answer.
		}
	}
}
