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
