// Package resume is a byte stream that outlives the connection that carries it.
//
// Each end keeps what it has written until the other has read it. When the
// connection breaks or goes silent, the controller makes a new one. The two ends
// then tell each other how much they have received, and go on from there. What
// uses the stream sees only a pause.
package resume

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// Backlog is how much an end keeps for the other. Past it, Write waits.
const Backlog = 16 << 20

// stallTicks is after how many ticks of silence a connection counts as broken.
// Each end sends something at every tick.
const stallTicks = 10

var longestTick = time.Second

// tickFor makes a stall last 10 s, or half of a shorter limit.
func tickFor(limit time.Duration) time.Duration {
	return min(max(limit/(2*stallTicks), 10*time.Millisecond), longestTick)
}

// Stream is one end of the stream. It is safe for concurrent use.
type Stream struct {
	limit time.Duration // how long it outlives a connection
	tick  time.Duration
	ended chan struct{} // closed when err is set

	// Answered is set on the controller's end if a runner took the stream.
	Answered bool

	mu      sync.Mutex
	changed sync.Cond
	conn    *connection // nil while there is none
	err     error
	leaving bool // the other end is to be told that this one has closed

	out      bytes.Buffer // written here, and not known to have been read there
	outStart uint64       // the offset of its first byte
	in       bytes.Buffer // received, and not yet read
	inStart  uint64

	// Silence is counted in ticks of this process, and not read from a clock. A
	// process that was itself suspended misses its ticks, and so blames nobody.
	silentTicks int
	lastHeard   time.Time
	offline     time.Duration
}

func newStream(limit time.Duration) *Stream {
	s := &Stream{limit: limit, tick: tickFor(limit), ended: make(chan struct{}), lastHeard: time.Now()}
	s.changed.L = &s.mu
	return s
}

// Read returns what has arrived. Its error is the one that ended the stream.
func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.in.Len() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.changed.Wait()
	}
	n, _ := s.in.Read(p)
	s.inStart += uint64(n)
	if s.conn != nil && s.owesAcknowledgement(s.conn) {
		s.changed.Broadcast()
	}
	return n, nil
}

// Write queues p. It waits only while the backlog is full.
func (s *Stream) Write(p []byte) (written int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for written < len(p) {
		if s.err != nil {
			return written, s.err
		}
		n := min(len(p)-written, Backlog-s.out.Len())
		if n == 0 {
			s.changed.Wait()
			continue
		}
		s.out.Write(p[written : written+n])
		written += n
		s.changed.Broadcast()
	}
	return written, nil
}

// Close ends the stream. It gives the other end up to a tick to hear of that.
// An end that does not hear finds out by itself.
func (s *Stream) Close() error {
	s.mu.Lock()
	s.leaving = true
	s.changed.Broadcast()
	c := s.conn
	s.mu.Unlock()
	if c != nil {
		select {
		case <-c.dropped:
		case <-time.After(s.tick):
		}
	}
	s.end(net.ErrClosed)
	return nil
}

func (s *Stream) end(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLocked(err)
}

func (s *Stream) endLocked(err error) {
	if s.err != nil {
		return
	}
	s.err = err
	close(s.ended)
	s.dropLocked(s.conn, err)
	s.changed.Broadcast()
}

// Offline returns for how long, in all, the other end has been out of reach.
func (s *Stream) Offline() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offline + s.gap()
}

// gap returns the length of the present outage, if there is one.
func (s *Stream) gap() time.Duration {
	if silence := time.Since(s.lastHeard); s.conn == nil || silence > 2*s.tick {
		return silence
	}
	return 0
}

// heard notes a sign of life. The caller holds mu.
func (s *Stream) heard() {
	s.offline += s.gap()
	s.lastHeard = time.Now()
	if s.silentTicks >= stallTicks {
		s.changed.Broadcast()
	}
	s.silentTicks = 0
}

// WaitOnline returns once the connection has worked for d more, or the stream has ended.
func (s *Stream) WaitOnline(d time.Duration) {
	start, offline := time.Now(), s.Offline()
	for left := d; left > 0; left = d - time.Since(start) + s.Offline() - offline {
		select {
		case <-s.ended:
			return
		case <-time.After(max(left, s.tick)):
		}
	}
}

// everyTick counts silence and asks for a heartbeat, until the stream ends. It
// calls check with mu held.
func (s *Stream) everyTick(check func()) {
	ticker := time.NewTicker(s.tick)
	defer ticker.Stop()
	for {
		select {
		case <-s.ended:
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		s.silentTicks++
		if s.conn != nil {
			s.conn.beat = true
			s.changed.Broadcast()
		}
		check()
		s.mu.Unlock()
	}
}

// received returns the offset of the next byte to arrive. The caller holds mu.
func (s *Stream) received() uint64 { return s.inStart + uint64(s.in.Len()) }
