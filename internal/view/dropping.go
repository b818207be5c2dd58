package view

import (
	"fmt"
	"sync"

	"gatekeeper/internal/event"
)

// maxBacklog is how far a reader may fall behind before the output of steps is left out.
const maxBacklog = 16 << 20

// New returns the view of a run that prints to out, as JSON or for people.
func New(out *Queue, asJSON bool, opts Options) View {
	var v View
	if asJSON {
		v = NewJSON(out, opts.Verbose)
	} else {
		opts.behind = func() bool { return out.Backlog() > 0 }
		v = NewTerminal(out, opts)
	}
	if !opts.Verbose {
		return v
	}
	return &dropping{view: v, out: out, dropped: map[string]int{}}
}

// dropping keeps a queue bounded. While the reader is far behind it leaves out
// the output of steps, and later says how much. It passes on every other event.
type dropping struct {
	view View
	out  *Queue

	mu      sync.Mutex
	dropped map[string]int // bytes, by gate
}

func (d *dropping) Event(e event.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	limit := maxBacklog
	if d.dropped[e.Gate] > 0 {
		limit /= 2 // so that a slow reader gets a few long gaps, and not many short ones
	}
	if e.Type == event.Output && d.out.Backlog() > limit {
		d.dropped[e.Gate] += len(e.Output)
		return
	}
	d.reportGap(e.Gate)
	d.view.Event(e)
}

func (d *dropping) reportGap(gate string) {
	if n := d.dropped[gate]; n > 0 {
		message := fmt.Sprintf("%s of output left out here, because the reader fell behind; see the log in the evidence", count(n, "byte"))
		d.view.Event(event.Event{Type: event.OutputDropped, Gate: gate, Message: message})
		delete(d.dropped, gate)
	}
}

func (d *dropping) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for gate := range d.dropped {
		d.reportGap(gate)
	}
	d.view.Close()
}
