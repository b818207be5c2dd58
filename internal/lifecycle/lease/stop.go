package lease

import (
	"context"
	"io"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
)

const watchInterval = 250 * time.Millisecond

// until returns a context that ends, with cause, once happened reports true.
func until(ctx context.Context, happened func() bool, cause error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for !happened() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(watchInterval):
			}
		}
		cancel(cause)
	}()
	return ctx, func() { cancel(nil) }
}

func (j journal) stopReason() error {
	return gate.Reasonf(gate.Interrupted, "the run was stopped by %q", destroyCommand(j.run()))
}

func (j journal) untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	return until(ctx, j.stopped, j.stopReason())
}

// stoppableHost does not wait out the boot timeout for a host that
// "destroy RUN" has deleted.
type stoppableHost struct {
	provider.Host
	journal journal
}

func (h stoppableHost) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	ctx, cancel := h.journal.untilStopped(ctx)
	defer cancel()
	stream, err := h.Host.Connect(ctx)
	if err != nil && h.journal.stopped() {
		return nil, provider.Mark(h.journal.stopReason(), provider.ErrGone)
	}
	return stream, err
}
