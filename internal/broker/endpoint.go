package broker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/redact"
)

// endpoint is the model's side of the broker.
type endpoint struct {
	model  gate.Model
	key    string
	mask   *redact.Masker
	client *http.Client
}

func newEndpoint(model gate.Model, key string) *endpoint {
	key = strings.TrimSpace(key) // a key read from a file often ends in a newline
	return &endpoint{model: model, key: key, mask: redact.New(key), client: &http.Client{
		Transport: debuglog.API{Name: "model", NoPath: true}.Transport(&http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
			TLSHandshakeTimeout: 15 * time.Second,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			MaxIdleConnsPerHost: maxInFlight,
			IdleConnTimeout:     time.Minute,
		}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// post sends a request with the real key. Of the agent's headers it passes only
// those that choose features: others could choose an account, a project or,
// at a gateway, another endpoint.
func (e *endpoint) post(ctx context.Context, path string, agents http.Header, body []byte) (*http.Response, error) {
	target, err := url.Parse(e.model.BaseURL)
	if err != nil {
		return nil, err
	}
	path, query, _ := strings.Cut(path, "?")
	target.Path = strings.TrimRight(target.Path, "/") + path
	target.RawPath = ""
	target.RawQuery = strings.Trim(target.RawQuery+"&"+query, "&")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "gatekeeper")
	if e.model.API == gate.Anthropic {
		req.Header.Set("Anthropic-Version", "2023-06-01")
	}
	for name, values := range agents {
		if hasPrefix(name, "Anthropic-Version", "Anthropic-Beta", "Openai-Beta", "User-Agent", "X-App", "Originator",
			"X-Goog-Api-Client", "X-Codex-", "X-Openai-Internal-Codex-") {
			req.Header[name] = values
		}
	}
	for name, value := range e.model.Headers {
		// The agent's own calls depend on the features that it has chosen.
		if chosen := req.Header.Values(name); len(chosen) > 0 && strings.HasSuffix(strings.ToLower(name), "-beta") {
			value = strings.Join(append(slices.Clone(chosen), value), ",")
		}
		req.Header.Set(name, value)
	}
	switch {
	case e.key == "":
	case e.sendsBearer():
		req.Header.Set("Authorization", "Bearer "+e.key)
	case e.model.API == gate.Anthropic:
		req.Header.Set("X-Api-Key", e.key)
	case e.model.API == gate.Gemini:
		req.Header.Set("X-Goog-Api-Key", e.key)
	}
	resp, err := e.client.Do(req)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // callers name the endpoint themselves
	}
	return resp, err
}

func (e *endpoint) sendsBearer() bool {
	return e.model.Auth == gate.BearerAuth || e.model.API == gate.OpenAI
}

// copyHeaders passes on the headers of a reply that clients act on.
func (e *endpoint) copyHeaders(to, from http.Header) {
	for _, name := range []string{"Content-Type", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "Request-Id", "X-Request-Id", "X-Codex-Turn-State"} {
		if value := from.Get(name); value != "" {
			to.Set(name, string(e.scrub([]byte(value))))
		}
	}
}

// scrub masks the key in a reply that is not an error. Local servers are given
// keys such as "none", and masking those would change what the model said.
func (e *endpoint) scrub(data []byte) []byte {
	if len(e.key) < 12 {
		return data
	}
	return []byte(e.mask.String(string(data)))
}

// readAll reads a reply that is not a stream.
func readAll(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxReply+1))
	if len(data) > maxReply {
		return nil, errTooLong
	}
	return data, err
}

// readWhole reads a reply that is not a stream into rep.
func readWhole(body io.Reader, f *format, rep *reply) ([]byte, error) {
	data, err := readAll(body)
	if err != nil {
		return nil, err
	}
	if err := f.whole(rep, data); err != nil {
		return nil, unreadable(err)
	}
	if !rep.recognised {
		return nil, unreadable(errOtherFormat)
	}
	return data, nil
}
