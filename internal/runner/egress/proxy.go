package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
)

// Proxy serves one room. Until a phase is set it admits nothing.
type Proxy struct {
	network Network
	report  func(gate.Connection)
	server  http.Server

	mu       sync.Mutex
	phase    *phase
	watchers map[*Failures]bool
}

// phase is an allowlist. Its context ends, closing its tunnels, with the phase.
type phase struct {
	name     gate.Phase
	entries  []string
	patterns []gate.HostPattern
	ctx      context.Context
	end      context.CancelFunc
}

var quiet = log.New(io.Discard, "", 0)

// Serve starts a proxy that reports every attempt to leave the room.
func Serve(listener net.Listener, network Network, report func(gate.Connection)) *Proxy {
	p := &Proxy{network: network, report: report, phase: &phase{}, watchers: map[*Failures]bool{}}
	p.phase.ctx, p.phase.end = context.WithCancel(context.Background())
	p.server = http.Server{Handler: p, ReadHeaderTimeout: time.Minute, ErrorLog: quiet}
	go func() { _ = p.server.Serve(listener) }() // until Close
	return p
}

// SetPhase puts a phase's allowlist in force. If that is a change, it closes
// the connections of the phase before.
func (p *Proxy) SetPhase(name gate.Phase, entries []string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.phase.name == name && slices.Equal(p.phase.entries, entries) {
		return nil
	}
	next := &phase{name: name, entries: entries}
	for _, entry := range entries {
		pattern, err := gate.ParseHostPattern(entry)
		if err != nil {
			return err
		}
		next.patterns = append(next.patterns, pattern)
	}
	next.ctx, next.end = context.WithCancel(context.Background())
	p.phase.end()
	p.phase = next
	return nil
}

func (p *Proxy) current() *phase {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.phase
}

// Close stops the proxy and closes its connections.
func (p *Proxy) Close() {
	p.server.Close()
	p.current().end()
}

// fix returns the line of a network block that adds host to the phase.
func (ph *phase) fix(host string, port int) string {
	if port != 0 && port != 80 && port != 443 {
		host = net.JoinHostPort(host, strconv.Itoa(port))
	}
	var quoted []string
	for _, entry := range ph.entries {
		quoted = append(quoted, strconv.Quote(entry))
	}
	return fmt.Sprintf("network { %s = [%s] }", ph.name, strings.Join(append(quoted, strconv.Quote(host)), ", "))
}

func splitAddress(address string) (host string, port int, ok bool) {
	name, portText, _ := net.SplitHostPort(address)
	host, valid := gate.CanonicalHost(name)
	number, err := strconv.ParseUint(portText, 10, 16)
	return host, int(number), valid && err == nil && number != 0
}

// dial connects for the current phase, and reports the attempt.
func (p *Proxy) dial(ctx context.Context, address string, plainHTTP bool) (net.Conn, error) {
	host, port, ok := splitAddress(address)
	if !ok {
		return nil, refusal{why: "it is not a host and port"}
	}
	ph := p.current()
	attempt := gate.Connection{Time: time.Now().UTC(), Phase: ph.name, Host: host, Port: port}
	endDial := p.beginDial(attempt)
	conn, err := p.network.connect(ctx, ph.patterns, host, port, plainHTTP)
	refused, denied := errors.AsType[refusal](err)
	attempt.Time = time.Now().UTC()
	attempt.Allowed = !denied
	if err != nil {
		attempt.Why = err.Error()
	}
	if refused.fixable {
		attempt.Fix = ph.fix(host, port)
	}
	endDial(attempt)
	p.report(attempt)
	if err != nil {
		return nil, err
	}
	return &tunnel{Conn: conn, release: context.AfterFunc(ph.ctx, func() { conn.Close() })}, nil
}

// tunnel is a connection that its phase closes, unless it is closed first.
type tunnel struct {
	net.Conn
	release func() bool
}

func (t *tunnel) Close() error {
	t.release()
	return t.Conn.Close()
}

func (t *tunnel) CloseWrite() error {
	if half, ok := t.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return t.Close()
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		p.serveTunnel(w, r)
	case r.URL.Scheme == "http" && r.URL.Host != "":
		p.forward(w, r)
	default:
		http.Error(w, "gatekeeper: this is a proxy; use CONNECT or an http:// URL", http.StatusBadRequest)
	}
}

func (p *Proxy) serveTunnel(w http.ResponseWriter, r *http.Request) {
	// A client may close its sending half early, which would cancel r's context.
	far, err := p.dial(context.WithoutCancel(r.Context()), r.Host, false)
	if err != nil {
		fail(w, r, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	if _, err := io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	if _, err := io.CopyN(far, buffered, int64(buffered.Reader.Buffered())); err == nil {
		wire.Splice(near, far)
	}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	if _, denied := errors.AsType[refusal](err); denied {
		http.Error(w, fmt.Sprintf("gatekeeper: %s is denied: %v", r.Host, err), http.StatusForbidden)
		return
	}
	http.Error(w, fmt.Sprintf("gatekeeper: cannot reach %s: %v", r.Host, err), http.StatusBadGateway)
}
