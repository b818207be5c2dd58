package debuglog

import (
	"log/slog"
	"net/http"
	"time"
)

// API logs the calls to one HTTP API. A call is logged when it is sent and again
// when it is answered, so that one which hangs can be seen.
type API struct {
	Name string
	// NoPath leaves the paths out, for an API whose address may itself be a secret.
	NoPath bool
}

// Request logs a call that is about to be sent.
func (a API) Request(req *http.Request) { Print("api call", a.describe(req)...) }

// Reply logs an answer.
func (a API) Reply(reply *http.Response) {
	Print("api reply", append(a.describe(reply.Request), slog.Int("status", reply.StatusCode))...)
}

func (a API) describe(req *http.Request) []slog.Attr {
	attrs := []slog.Attr{slog.String("api", a.Name)}
	if req == nil {
		return attrs
	}
	attrs = append(attrs, slog.String("method", req.Method), slog.String("host", req.URL.Host))
	if !a.NoPath {
		attrs = append(attrs, slog.String("path", req.URL.Path))
	}
	return attrs
}

// Transport returns next, with its calls logged.
func (a API) Transport(next http.RoundTripper) http.RoundTripper {
	if logger.Load() == nil {
		return next
	}
	return transport{a, next}
}

type transport struct {
	api  API
	next http.RoundTripper
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.api.Request(req)
	start := time.Now()
	reply, err := t.next.RoundTrip(req)
	outcome := Error(err)
	if err == nil {
		outcome = slog.Int("status", reply.StatusCode)
	}
	Print("api reply", append(t.api.describe(req), outcome, Since(start))...)
	return reply, err
}

// CloseIdleConnections is what [http.Client] looks for in its transport.
func (t transport) CloseIdleConnections() { (&http.Client{Transport: t.next}).CloseIdleConnections() }

// Since describes how long something took.
func Since(start time.Time) slog.Attr {
	return slog.Duration("took", time.Since(start).Round(100*time.Microsecond))
}
