package egress

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/redact"
)

// maxErrorPage is how much is passed on of an error that came through the operator's proxy.
const maxErrorPage = 1 << 20

// forward serves a request for an http:// URL.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	address := net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80"))
	host, port, _ := splitAddress(address) // dial refuses a bad one
	upstream := p.network.Upstream.proxyFor(host, port, true)
	// A connection a request, so that each is checked and logged.
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return p.dial(ctx, address, true) }
	forwarder := &httputil.ReverseProxy{
		Rewrite:       func(pr *httputil.ProxyRequest) { pr.Out.URL.RawQuery = pr.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorHandler:  fail,
		ErrorLog:      quiet,
	}
	// Most proxies give no tunnel to port 80, so the request itself is passed on.
	if upstream != nil {
		if r.Method == http.MethodTrace {
			fail(w, r, refusal{why: "the answer to TRACE would show the password of the host's proxy"})
			return
		}
		r.Header.Del("Accept-Encoding")                                                                     // A compressed error page could not be searched.
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: upstream.Host, User: upstream.User}) // dial adds any TLS
		forwarder.ModifyResponse = func(response *http.Response) error { return p.screen(response, upstream, host, port) }
	}
	forwarder.ServeHTTP(w, r)
}

// screen looks at an error that may be the upstream proxy's own. It reports one
// that means an outage, and takes the password out of the page.
func (p *Proxy) screen(response *http.Response, upstream *url.URL, host string, port int) error {
	status := response.StatusCode
	if status == http.StatusProxyAuthRequired || status >= 500 {
		attempt := gate.Connection{Time: time.Now().UTC(), Phase: p.current().name, Host: host, Port: port, Allowed: true, Why: answered(status).Error()}
		p.beginDial(attempt)(attempt)
		p.report(attempt)
	}
	if status < 400 || upstream.User == nil {
		return nil
	}
	defer response.Body.Close()
	page, err := io.ReadAll(io.LimitReader(response.Body, maxErrorPage))
	password, _ := upstream.User.Password()
	page = []byte(redact.New(loginOf(upstream), password).String(string(page)))
	response.Body = io.NopCloser(bytes.NewReader(page))
	response.Header.Set("Content-Length", strconv.Itoa(len(page)))
	return err
}
