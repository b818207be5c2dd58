package lifecycle

import (
	"log/slog"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/event"
)

// logEvent puts an event in the debug log. Output is left out, and so are the
// messages of warnings and reasons, because they can quote what a room wrote.
func logEvent(e event.Event) {
	if e.Type == event.Output {
		return
	}
	attrs := []slog.Attr{slog.String("gate", e.Gate)}
	if e.Message != "" {
		attrs = append(attrs, slog.String("message", e.Message))
	}
	if e.Warning != nil {
		attrs = append(attrs, slog.Any("code", e.Warning.Code))
	}
	if s := e.Step; s != nil {
		attrs = append(attrs, slog.Any("room", s.Room), slog.Any("kind", s.Kind), slog.String("name", s.Name))
		if e.Type == event.StepFinished {
			attrs = append(attrs, slog.Int("exit", s.ExitCode), slog.Bool("timed_out", s.TimedOut), slog.Float64("seconds", s.Seconds))
		}
	}
	if r := e.Result; r != nil {
		attrs = append(attrs, slog.String("verdict", r.Verdict.String()), slog.Bool("torn_down", r.Teardown.Confirmed))
		for _, reason := range r.Reasons {
			attrs = append(attrs, slog.Any("reason", reason.Code))
		}
	}
	debuglog.Print(string(e.Type), attrs...)
}
