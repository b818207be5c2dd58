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

// ControllerSession starts the controller's end. It closes when the runner has been silent for 30 s.
func ControllerSession(stream io.ReadWriteCloser) (*yamux.Session, error) {
	return newSession(yamux.Client, stream, true)
}

// RunnerSession starts the runner's end. It closes when a remote controller has
// been silent for 30 s. A local one may be suspended for any time, because the
// stream is sure to end if it dies.
func RunnerSession(stream io.ReadWriteCloser, local bool) (*yamux.Session, error) {
	return newSession(yamux.Server, stream, !local)
}

func newSession(start func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), stream io.ReadWriteCloser, limitSilence bool) (*yamux.Session, error) {
	c := yamux.DefaultConfig()
	c.EnableKeepAlive = false
	c.ConnectionWriteTimeout = math.MaxInt64
	c.StreamOpenTimeout = 0
	c.StreamCloseTimeout = 0 // A cancelled call may take long to clean up.
	c.MaxStreamWindowSize = 1 << 20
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
