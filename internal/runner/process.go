package runner

import (
	"context"
	"io"

	"gatekeeper/internal/runner/wire"
)

// Interaction is what passes between a person and a command, beside its output.
type Interaction struct {
	Terminal *wire.Size // nil for none
	Input    io.Reader
	Errors   io.Writer          // its standard error, unless it has a terminal
	Signals  <-chan wire.Signal // their ProcessID is filled in on the way
}

// interact passes input and signals to a process that has started, until ctx ends.
// It reports no errors. A process may end at any time, and Exec reports a lost connection.
func (c *Client) interact(ctx context.Context, id wire.ProcessID, with *Interaction) {
	go c.attach(ctx, id, with.Input)
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-with.Signals:
			signal.ProcessID = id
			_, _ = c.do(ctx, wire.Request{Signal: &signal}, nil)
		}
	}
}

func (c *Client) attach(ctx context.Context, id wire.ProcessID, input io.Reader) {
	call, err := c.begin(wire.Request{Attach: &wire.Attach{ProcessID: id}})
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, call.cancel)()
	go func() {
		_, _ = io.Copy(call.stream, input)
		call.stream.Close()
	}()
	_, _ = call.finish(nil)
}
