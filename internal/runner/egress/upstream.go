package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatekeeper/internal/runner/wire"
)

const (
	upstreamTimeout = 30 * time.Second
	// lookUpTimeout is short, because a network with a proxy often answers for no outside name.
	lookUpTimeout = 2 * time.Second
)

// Upstream is the operator's proxy, through which allowed connections leave the host.
type Upstream struct {
	http, https *url.URL // nil for none
	except      []string // the entries of NO_PROXY
	roots       *x509.CertPool
}

// NewUpstream takes the operator's variables, with URLs that the controller has
// checked. A proxy that speaks TLS is checked against roots.
func NewUpstream(settings wire.Upstream, roots *x509.CertPool) (*Upstream, error) {
	u := &Upstream{roots: roots, except: strings.Fields(strings.ToLower(strings.ReplaceAll(settings.NoProxy, ",", " ")))}
	var httpErr, httpsErr error
	if settings.HTTP != "" {
		u.http, httpErr = url.Parse(settings.HTTP)
	}
	if settings.HTTPS != "" {
		u.https, httpsErr = url.Parse(settings.HTTPS)
	}
	if httpErr != nil || httpsErr != nil {
		return nil, errors.New("the proxy's address is not a URL") // Their text would show the password.
	}
	return u, nil
}

// proxyFor returns the proxy for a connection, or nil if it goes directly.
func (u *Upstream) proxyFor(host string, port int, plainHTTP bool) *url.URL {
	switch {
	case u == nil || slices.ContainsFunc(u.except, func(entry string) bool { return excepts(entry, host, port) }):
		return nil
	case plainHTTP || port == 80:
		return u.http
	}
	return u.https
}

// excepts reports whether an entry of NO_PROXY covers a host. As with curl,
// loopback is no exception unless it is listed.
func excepts(entry, host string, port int) bool {
	addr, notAddress := netip.ParseAddr(host)
	if network, err := netip.ParsePrefix(entry); err == nil {
		return network.Contains(addr)
	}
	if name, only, err := net.SplitHostPort(entry); err == nil {
		return only == strconv.Itoa(port) && excepts(name, host, port)
	}
	if entry == "*" {
		return true
	}
	if notAddress == nil {
		listed, _ := netip.ParseAddr(strings.Trim(entry, "[]"))
		return listed == addr
	}
	domain := strings.Trim(entry, "*.")
	return host == domain || strings.HasSuffix(host, "."+domain)
}

// checkForUpstream refuses what a direct connection would refuse, as far as the
// host can tell. The proxy does its own look-up, and may pick any of the addresses.
func (n Network) checkForUpstream(ctx context.Context, host string, named bool) error {
	addr, err := netip.ParseAddr(host)
	addrs := []netip.Addr{addr}
	if err != nil {
		last := host[strings.LastIndex(host, ".")+1:]
		if strings.IndexAny(last, "0123456789") == 0 { // such as 127.1, which the proxy may take for an address
			return refusal{host + " is neither a name nor an address in its usual form", false}
		}
		if !named && (last == host || last == "localhost") {
			return refusal{host + " is a local name, which no wildcard reaches", true}
		}
		ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
		defer cancel()
		addrs, _ = n.Resolve(ctx, host) // Often only the proxy can.
	}
	for _, addr := range addrs {
		if err := n.refuse(addr.Unmap(), named); err != nil {
			return err
		}
	}
	return nil
}

// dial connects to the proxy. With an address, it asks for a tunnel to that.
func (u *Upstream) dial(ctx context.Context, proxy *url.URL, tunnelTo string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, upstreamTimeout)
	defer cancel()
	dial, port := new(net.Dialer).DialContext, "80"
	if proxy.Scheme == "https" {
		dial = (&tls.Dialer{Config: &tls.Config{RootCAs: u.roots}}).DialContext
		port = "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("the host's proxy cannot be reached: %w", err)
	}
	if tunnelTo == "" {
		return conn, nil
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = askForTunnel(conn, proxy, tunnelTo)
	if !stop() {
		err = errors.New("the host's proxy did not answer")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func askForTunnel(conn net.Conn, proxy *url.URL, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if login := loginOf(proxy); login != "" {
		request.Header.Set("Proxy-Authorization", "Basic "+login)
	}
	err := request.Write(conn)
	// One byte at a time, because what follows the header belongs to the tunnel.
	var header []byte
	for next := make([]byte, 1); err == nil && len(header) < 64<<10 && !bytes.HasSuffix(header, []byte("\n\r\n")); {
		_, err = io.ReadFull(conn, next)
		header = append(header, next[0])
	}
	if err != nil {
		return fmt.Errorf("the host's proxy broke off: %w", err)
	}
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(header)), request)
	if err != nil {
		return errors.New("the host's proxy did not answer in HTTP")
	}
	if response.StatusCode/100 != 2 {
		return answered(response.StatusCode)
	}
	return nil
}

// answered holds none of the proxy's own words, which may repeat the request and its password.
func answered(status int) error {
	return fmt.Errorf("the host's proxy answered %d %s", status, http.StatusText(status))
}

// loginOf returns a proxy's user and password as Basic authentication writes them.
func loginOf(proxy *url.URL) string {
	if proxy.User == nil {
		return ""
	}
	password, _ := proxy.User.Password()
	return base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
}
