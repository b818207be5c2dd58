// Package view turns a run's events and results into what people and CI
// systems read. All that it is given may be hostile, and stays text.
package view

import (
	"io/fs"

	"gatekeeper/internal/event"
	"gatekeeper/internal/receipt"
)

// View shows a run as it happens. It is safe for concurrent use.
type View interface {
	Event(event.Event)
	// Close prints what is pending and leaves the terminal ready for a summary.
	Close()
}

// Options describe where text is going.
type Options struct {
	TTY     bool       // lines may be redrawn
	Color   bool       // colour may be used
	Verbose bool       // logs are streamed
	Width   func() int // the terminal's columns; may be nil

	behind func() bool // the reader has yet to take what was printed; may be nil
}

func (o Options) width() int {
	if o.Width != nil {
		if w := o.Width(); w > 0 {
			return w
		}
	}
	return 80
}

// Run is a gate that has run.
type Run struct {
	Result  *receipt.Result
	Dir     string // its evidence; empty when it has none
	FS      fs.FS  // reads Dir; may be nil
	Running bool   // it has no verdict yet

	// ShellFlags give the shell command this run's host, repository and secrets.
	ShellFlags []string
}

// Results returns the result of each run.
func Results(runs []Run) []*receipt.Result {
	results := make([]*receipt.Result, len(runs))
	for i, run := range runs {
		results[i] = run.Result
	}
	return results
}
