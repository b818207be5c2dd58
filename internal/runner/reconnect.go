package runner

import (
	"context"
	"time"

	"gatekeeper/internal/runner/resume"
	"gatekeeper/internal/runner/wire"
)

// Dial connects to a runner; ctx bounds only that. If d has a limit, the client
// outlives a lost connection for that long, and its calls only wait meanwhile.
func Dial(ctx context.Context, d resume.Dialer) (*Client, error) {
	if d.Limit == 0 {
		stream, err := d.Connect(ctx)
		if err != nil {
			return nil, err
		}
		return NewClient(stream)
	}
	stream, err := d.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return newClient(stream, stream, wire.ResumingSession)
}

// Offline returns for how long, in all, the client has waited for a lost connection.
func (c *Client) Offline() time.Duration {
	if c.resuming == nil {
		return 0
	}
	return c.resuming.Offline()
}
