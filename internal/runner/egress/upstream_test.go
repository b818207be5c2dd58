package egress

import (
	"bufio"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
)

func TestNoProxyIsReadAsToolsReadIt(t *testing.T) {
	u, _ := NewUpstream(wire.Upstream{HTTPS: "http://proxy.example", NoProxy: "Corp.example, .lan *.wild.example,10.0.0.0/8,192.0.2.1,[::1]:8443,port.example:8443,"}, nil)
	for address, direct := range map[string]bool{
		"corp.example:443": true, "a.corp.example:443": true, "notcorp.example:443": false, "a.lan:443": true, "a.wild.example:443": true,
		"10.1.2.3:443": true, "192.0.2.1:443": true, "192.0.2.11:443": false, "[::1]:8443": true, "[::1]:443": false, "127.0.0.1:443": false,
		"port.example:8443": true, "port.example:443": false, "other.example:80": true,
	} {
		if host, port, _ := splitAddress(address); (u.proxyFor(host, port, false) == nil) != direct {
			t.Errorf("%s: want direct to be %v", address, direct)
		}
	}
}

// behind returns a network whose proxy is the given server, and where every name resolves to addrs.
func behind(proxy *httptest.Server, addrs ...string) Network {
	roots := x509.NewCertPool()
	if proxy.TLS != nil {
		roots.AddCert(proxy.Certificate())
	}
	address := strings.Replace(proxy.URL, "://", "://me:pass%2Fword@", 1)
	network := (&paper{addrs: addrs}).network()
	network.Upstream, _ = NewUpstream(wire.Upstream{HTTP: address, HTTPS: address}, roots)
	return network
}

func TestTheRulesHoldBehindAProxy(t *testing.T) {
	var asked atomic.Int32
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nthe server speaks first")
	}))
	defer proxy.Close()
	for _, c := range []struct {
		pattern, host string
		addrs         []string
		allowed       bool
	}{
		{"a.example", "a.example", nil, true},
		{"*.example", "a.example", nil, true},
		{"a.example", "a.example", []string{"10.0.0.1"}, true},
		{"a.example", "b.example", nil, false},
		{"a.example", "a.example", []string{"192.0.2.1", "169.254.0.1"}, false},
		{"*", "a.example", []string{"192.0.2.1", "10.0.0.1"}, false},
		{"*", "10.0.0.1", nil, false},
		{"*", "127.1", nil, false},
		{"*", "0x7f000001", nil, false},
		{"*", "intranet", nil, false},
		{"*", "a.localhost", nil, false},
	} {
		pattern, _ := gate.ParseHostPattern(c.pattern)
		asked.Store(0)
		conn, err := behind(proxy, c.addrs...).connect(t.Context(), []gate.HostPattern{pattern}, c.host, 443, false)
		if _, refused := errors.AsType[refusal](err); refused == c.allowed || (asked.Load() == 1) != c.allowed {
			t.Errorf("%+v: got %v, and the proxy was asked %d times", c, err, asked.Load())
		}
		if err == nil {
			if said, _ := io.ReadAll(conn); string(said) != "the server speaks first" {
				t.Errorf("the tunnel gave %q", said)
			}
			conn.Close()
		}
	}
}

func TestAProxyThatRepeatsTheRequestDoesNotShowItsPassword(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodTrace {
			w.WriteHeader(http.StatusBadGateway)
		}
		login := r.Header.Get("Proxy-Authorization")
		fmt.Fprintln(w, "you said", login, url.QueryEscape(login))
	}))
	defer proxy.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := Serve(listener, behind(proxy), func(gate.Connection) {})
	defer p.Close()
	if err := p.SetPhase(gate.PhaseSetup, []string{"a.example"}); err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]string{
		"GET http://a.example/": "you said Basic *** Basic+***", "CONNECT a.example:443": "answered 502", "TRACE http://a.example/": "is denied",
	} {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		failures := p.WatchFailures()
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: a.example\r\n\r\n", request)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), want) || strings.Contains(string(page), "bWU6") {
			t.Errorf("%s: got %q, want %q", request, page, want)
		}
		if outage := len(failures.Finish(t.Context())) == 1; outage != (response.StatusCode == http.StatusBadGateway) {
			t.Errorf("%s: an outage is %v", request, outage)
		}
	}
}
