package cloud

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
)

const (
	callTimeout   = 10 * time.Second
	createTimeout = 30 * time.Second
	maxReply      = 32 << 20
	// When the API says that fewer calls than this are left in the hour, the
	// rest are spent more slowly than they come back, and kept for deletions.
	reserve = 200
)

// Access says where a vendor's token and endpoint come from.
type Access struct {
	TokenVariables   []string // the first that is set counts
	EndpointVariable string
	DefaultEndpoint  string
	// Pace is the vendor's short-term limit, less room for urgent deletions.
	Pace *rate.Limiter
}

// Client authorises and paces the calls to one API. It repeats none.
type Client struct {
	Endpoint      string // without a trailing slash
	token         string
	tokenVariable string
	transport     http.RoundTripper

	pace, scarcePace *rate.Limiter
	scarce           atomic.Bool
	door             chan struct{} // lets one ordinary call at a time queue with the prompt ones
}

// NewClient reads the token and the endpoint from the environment.
func NewClient(access Access, getenv func(string) string) (*Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 16
	c := &Client{
		Endpoint:  strings.TrimRight(cmp.Or(strings.TrimSpace(getenv(access.EndpointVariable)), access.DefaultEndpoint), "/"),
		transport: debuglog.API{Name: "cloud"}.Transport(transport), door: make(chan struct{}, 1),
		pace: access.Pace, scarcePace: rate.NewLimiter(rate.Every(1100*time.Millisecond), 1),
	}
	for _, name := range access.TokenVariables {
		if c.token == "" {
			c.token, c.tokenVariable = strings.TrimSpace(getenv(name)), name
		}
	}
	debuglog.Hide(c.token)
	if c.token == "" {
		return nil, provider.Mark(gate.Reasonf(gate.BadHost, "%s is not set", access.TokenVariables[0]).
			WithHint("export a token that may read, create and delete"), provider.ErrNoCredentials)
	}
	if strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, gate.Reasonf(gate.BadHost, "%s holds a space or a character that no token has", c.tokenVariable).
			WithHint("set it to the token alone")
	}
	if !safeEndpoint(c.Endpoint) {
		return nil, gate.Reasonf(gate.BadHost, "%s is not a plain https URL, so the token is not sent there", access.EndpointVariable).
			WithHint("unset it to use %s; http is for loopback only", access.DefaultEndpoint)
	}
	return c, nil
}

func safeEndpoint(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return false
	}
	loopback := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	return u.Scheme == "https" || u.Scheme == "http" && loopback
}

func (c *Client) account() provider.Account {
	sum := sha256.Sum256([]byte("gatekeeper account\x00" + c.token))
	return provider.Account{Endpoint: c.Endpoint, TokenHash: hex.EncodeToString(sum[:16])}
}

// HTTP returns the client to hand to an SDK.
func (c *Client) HTTP() *http.Client { return &http.Client{Transport: c} }

// priority says how a call waits for the rate limit.
type priority int

const (
	ordinary priority = iota
	prompt            // goes ahead of ordinary calls: teardown and shared polls
	urgent            // counts, but never waits: a server's first DELETE
	paid              // has had its turn already
)

type priorityKey struct{}

func withPriority(ctx context.Context, p priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, p)
}

// turn waits until a call may be sent.
func (c *Client) turn(ctx context.Context) error {
	switch p, _ := ctx.Value(priorityKey{}).(priority); p {
	case paid:
		return nil
	case urgent:
		c.pace.Reserve()
		return nil
	case ordinary:
		select {
		case c.door <- struct{}{}:
			defer func() { <-c.door }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if c.scarce.Load() {
		if err := c.scarcePace.Wait(ctx); err != nil {
			return err
		}
	}
	return c.pace.Wait(ctx)
}

// RoundTrip implements [http.RoundTripper].
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := c.turn(req.Context()); err != nil {
		return nil, fmt.Errorf("wait for the rate limit: %w", err)
	}
	timeout := callTimeout
	if req.Method == http.MethodPost {
		timeout = createTimeout
	}
	ctx, cancel := context.WithTimeoutCause(req.Context(), timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	req = req.Clone(ctx)
	req.Header.Set("Authorization", "Bearer "+c.token)
	reply, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 == 3 {
		// To follow it would take the token along, and an SDK may read it as an empty listing.
		return nil, Errorf(Refused, "the endpoint redirects (HTTP %d), which is never followed", reply.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, reply.Body, maxReply))
	if err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}
	if left, err := strconv.Atoi(reply.Header.Get("RateLimit-Remaining")); err == nil {
		c.scarce.Store(left < reserve)
	}
	if reply.StatusCode >= http.StatusBadRequest {
		// A gateway's error page may quote the request.
		body = bytes.ReplaceAll(body, []byte(c.token), []byte("***"))
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	return reply, nil
}
