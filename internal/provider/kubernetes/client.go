package kubernetes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"

	"gatekeeper/internal/debuglog"
)

const (
	callTimeout = 30 * time.Second
	maxReply    = 64 << 20
	// callsPerSecond paces the calls to one namespace, except for deletions.
	callsPerSecond = 100

	hintKubectl = `see that "kubectl get pods" works for you, with the same context and namespace`
)

var apiLog = debuglog.API{Name: "kubernetes"}

// client calls one API server. It repeats no call.
type client struct {
	config *rest.Config
	server string // its URL, without a trailing slash
	http   *http.Client
	pace   *rate.Limiter
}

func newClient(config *rest.Config) (*client, error) {
	debuglog.Hide(config.BearerToken, config.Password)
	config.UserAgent = "gatekeeper"
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	return &client{
		config: config, server: strings.TrimRight(server.String(), "/"), pace: rate.NewLimiter(callsPerSecond, callsPerSecond),
		// The transport would add the credentials to a redirected call too.
		http: &http.Client{Transport: apiLog.Transport(transport), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// status is an answer that is not a success, in the cluster's own words.
type status struct {
	Code    int    `json:"code"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (s *status) Error() string { return s.Message }

// hasCode reports whether err is an answer with one of these HTTP codes.
func hasCode(err error, codes ...int) bool {
	s, ok := errors.AsType[*status](err)
	return ok && slices.Contains(codes, s.Code)
}

// refused reports whether the server turned a call down, so that it had no effect.
func refused(err error) bool {
	s, ok := errors.AsType[*status](err)
	return ok && s.Code < http.StatusInternalServerError && s.Code != http.StatusRequestTimeout
}

// final reports whether a call would only be refused again.
func final(err error) bool {
	return refused(err) && !hasCode(err, http.StatusTooManyRequests, http.StatusConflict)
}

// call sends body, unless it is nil, and returns the answer.
func call[Answer any](ctx context.Context, c *client, method, path string, query url.Values, body any) (answer Answer, err error) {
	if method != http.MethodDelete {
		if err := wait(ctx, c.pace.Reserve().Delay()); err != nil {
			return answer, err
		}
	}
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return answer, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, c.server+path+"?"+query.Encode(), bytes.NewReader(sent))
	if err != nil {
		return answer, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	resp, err := c.http.Do(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	reply := json.NewDecoder(io.LimitReader(resp.Body, maxReply))
	if resp.StatusCode >= http.StatusMultipleChoices {
		s := &status{Message: resp.Status}
		_ = reply.Decode(s) // A proxy's answer need not be JSON.
		s.Code = resp.StatusCode
		return answer, s
	}
	if err := reply.Decode(&answer); err != nil {
		return answer, fmt.Errorf("read the answer to %s %s: %w", method, path, err)
	}
	return answer, nil
}

// list returns all that a query selects, page by page.
func list[Item any](ctx context.Context, c *client, path string, query url.Values) ([]Item, error) {
	type page struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Continue string `json:"continue"`
		} `json:"metadata"`
		Items []Item `json:"items"`
	}
	var items []Item
	for query.Set("limit", "500"); ; {
		p, err := call[page](ctx, c, http.MethodGet, path, query, nil)
		if err != nil {
			return nil, err
		}
		// An empty list confirms a teardown, so it must really be one.
		if !strings.HasSuffix(p.Kind, "List") {
			return nil, fmt.Errorf("the answer to GET %s is not a list", path)
		}
		items = append(items, p.Items...)
		if p.Metadata.Continue == "" {
			return items, nil
		}
		query.Set("continue", p.Metadata.Continue)
	}
}

// backoff spaces the looks at something that takes its time. Each pause is a
// third of the time waited so far, within bounds.
type backoff struct{ waited time.Duration }

func (b *backoff) pause(ctx context.Context) error {
	pause := min(max(b.waited/3, 250*time.Millisecond), 5*time.Second)
	b.waited += pause
	return wait(ctx, pause)
}

func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
