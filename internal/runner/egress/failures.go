package egress

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"gatekeeper/internal/gate"
)

const (
	// hangsAfter is how old an unanswered dial must be to count as a failure.
	hangsAfter = time.Second
	// maxFailures bounds the list, since a wildcard admits any number of names.
	maxFailures = 1000
)

// Failures collects the allowed connections that fail during one command.
type Failures struct {
	proxy *Proxy

	mu      sync.Mutex
	dialing map[*gate.Connection]chan struct{} // each is closed when its dial ends
	seen    map[string]bool
	failed  []gate.Connection
}

// WatchFailures collects from the dials that begin from now on, until [Failures.Finish].
func (p *Proxy) WatchFailures() *Failures {
	f := &Failures{proxy: p, dialing: map[*gate.Connection]chan struct{}{}, seen: map[string]bool{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers[f] = true
	return f
}

// beginDial tells the watchers of a dial. Call end with its outcome.
func (p *Proxy) beginDial(attempt gate.Connection) (end func(outcome gate.Connection)) {
	ended := make(chan struct{})
	var watchers []*Failures
	p.mu.Lock()
	defer p.mu.Unlock()
	for f := range p.watchers {
		watchers = append(watchers, f)
		f.mu.Lock()
		f.dialing[&attempt] = ended
		f.mu.Unlock()
	}
	return func(outcome gate.Connection) {
		for _, f := range watchers {
			f.mu.Lock()
			delete(f.dialing, &attempt)
			if outcome.Allowed && outcome.Why != "" {
				f.add(outcome)
			}
			f.mu.Unlock()
		}
		close(ended)
	}
}

func (f *Failures) add(c gate.Connection) {
	if address := net.JoinHostPort(c.Host, strconv.Itoa(c.Port)); !f.seen[address] && len(f.failed) < maxFailures {
		f.seen[address] = true
		f.failed = append(f.failed, c)
	}
}

// Finish returns the first failure for each host and port. A dial that has only
// just begun is given a moment to succeed.
func (f *Failures) Finish(ctx context.Context) []gate.Connection {
	f.proxy.mu.Lock()
	delete(f.proxy.watchers, f)
	f.proxy.mu.Unlock()

	f.mu.Lock()
	dialing := maps.Clone(f.dialing)
	f.mu.Unlock()
	for attempt, ended := range dialing {
		select {
		case <-ended:
		case <-ctx.Done():
		case <-time.After(time.Until(attempt.Time.Add(hangsAfter))):
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	for attempt := range f.dialing {
		if time.Since(attempt.Time) >= hangsAfter {
			hanging := *attempt
			hanging.Allowed = true
			hanging.Why = "it had not answered when the command ended"
			f.add(hanging)
		}
	}
	return slices.Clone(f.failed)
}
