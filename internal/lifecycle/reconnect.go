package lifecycle

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/event"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/resume"
	"gatekeeper/internal/runner/wire"
)

// dial connects to the host's runner. With reconnect, a lost connection is
// made again until the host expires, is destroyed, or the run is interrupted.
func (s *hostSession) dial(ctx context.Context, name string) (*runner.Client, error) {
	progress := func(format string, args ...any) {
		s.run.emit(event.Event{Type: event.Progress, Gate: name, Message: fmt.Sprintf(format, args...)})
	}
	time.AfterFunc(time.Until(s.lease.Expires), s.stopReconnecting)
	return runner.Dial(ctx, resume.Dialer{
		Connect: s.newConnection,
		Limit:   s.host.Reconnect.Std(),
		Until:   s.reconnecting,
		Lost: func(err error) {
			progress("lost the connection to the host, and trying again for %s: %v", s.host.Reconnect, err)
		},
		Back: func(after time.Duration) { progress("reconnected after %s", after.Round(time.Millisecond)) },
	})
}

func (s *hostSession) newConnection(ctx context.Context) (io.ReadWriteCloser, error) {
	start := time.Now()
	stream, err := s.lease.Host.Connect(ctx)
	debuglog.Print("connect", slog.String("host", s.host.Ref()), slog.String("name", s.lease.Name), debuglog.Since(start), debuglog.Error(err))
	return stream, err
}

func (s *hostSession) offline() time.Duration { return s.client.Offline() }

// watchOutage counts a step's output. The function that it returns says how long
// the connection has been down since, if that may have held the step up.
func (x *rooms) watchOutage(streams *runner.Streams) (heldUp func() time.Duration) {
	before, output, printed := x.host.offline(), streams.Output, 0
	streams.Output = writerFunc(func(p []byte) {
		printed += len(p)
		_, _ = output.Write(p) // Its owner minds its errors.
	})
	return func() time.Duration {
		if streams.Model == nil && printed < wire.OfflineOutput {
			return 0
		}
		return x.host.offline() - before
	}
}
