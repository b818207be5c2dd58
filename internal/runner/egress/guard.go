// Package egress is a room's only way out: an HTTP proxy that checks a name,
// resolves it, checks the address, and dials that address from the host.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatekeeper/internal/gate"
)

// Network is the host's side of the proxy.
type Network struct {
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	Own     func() []netip.Addr // the host's own addresses

	Upstream *Upstream // nil when connections leave directly
}

// HostNetwork is the network of this process.
func HostNetwork() Network {
	return Network{
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", to.String())
		},
		Own: func() (own []netip.Addr) {
			addrs, _ := net.InterfaceAddrs()
			for _, addr := range addrs {
				if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
					own = append(own, prefix.Addr())
				}
			}
			return own
		},
	}
}

// refusal is a connection that the rules forbid, as opposed to one that failed.
type refusal struct {
	why     string
	fixable bool // naming the host would allow it
}

func (r refusal) Error() string { return r.why }

// connect dials host if the patterns admit it. For plainHTTP through an upstream
// proxy, the connection is to that proxy itself.
func (n Network) connect(ctx context.Context, patterns []gate.HostPattern, host string, port int, plainHTTP bool) (net.Conn, error) {
	admitted, named := false, false
	for _, p := range patterns {
		if p.Admits(host, port) {
			admitted, named = true, named || !p.Wildcard
		}
	}
	literal, err := netip.ParseAddr(host)
	addrs := []netip.Addr{literal}
	switch proxy := n.Upstream.proxyFor(host, port, plainHTTP); {
	case err == nil && forbidden(literal):
	case !admitted: // before any look-up, which would itself carry the name out
		return nil, refusal{"it is not in the allowlist", true}
	case proxy != nil:
		if err := n.checkForUpstream(ctx, host, named); err != nil {
			return nil, err
		}
		if plainHTTP {
			return n.Upstream.dial(ctx, proxy, "")
		}
		return n.Upstream.dial(ctx, proxy, net.JoinHostPort(host, strconv.Itoa(port)))
	case err != nil:
		if addrs, err = n.Resolve(ctx, host); err != nil {
			return nil, err
		}
	}
	// IPv4 first: a host with no route for IPv6 may time out instead of refusing.
	slices.SortStableFunc(addrs, func(a, b netip.Addr) int { return a.Unmap().BitLen() - b.Unmap().BitLen() })
	var refused, failed error
	for _, addr := range addrs {
		if err := n.refuse(addr.Unmap(), named); err != nil {
			refused = err
			continue
		}
		conn, err := n.Dial(ctx, netip.AddrPortFrom(addr.Unmap(), uint16(port)))
		if err == nil {
			return conn, nil
		}
		failed = errors.Join(failed, err)
	}
	switch {
	case failed != nil:
		return nil, errors.New(strings.ReplaceAll(failed.Error(), "\n", "; "))
	case refused != nil:
		return nil, refused
	}
	return nil, fmt.Errorf("%s has no address", host)
}

// refuse says why an address may not be reached, if so. named means that the allowlist has its host by name.
func (n Network) refuse(addr netip.Addr, named bool) error {
	switch {
	case forbidden(addr):
		return refusal{addr.String() + " is a link-local or reserved address, which nothing may reach", false}
	case !named && (internal(addr) || slices.Contains(n.Own(), addr)):
		return refusal{addr.String() + " is a private address or the host's own, which no wildcard reaches", true}
	}
	return nil
}

var (
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	sharedSpace = netip.MustParsePrefix("100.64.0.0/10") // carriers' NAT, and many VPNs
	siteLocal   = netip.MustParsePrefix("fec0::/10")
	nat64       = netip.MustParsePrefix("64:ff9b::/96")
)

// plain returns the IPv4 address that an IPv6 one stands for, if any.
func plain(addr netip.Addr) netip.Addr {
	if addr = addr.WithZone(""); nat64.Contains(addr) {
		b := addr.As16()
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return addr.Unmap()
}

func forbidden(addr netip.Addr) bool {
	addr = plain(addr)
	return thisNetwork.Contains(addr) || !addr.IsGlobalUnicast() && !addr.IsLoopback()
}

func internal(addr netip.Addr) bool {
	addr = plain(addr)
	return addr.IsLoopback() || addr.IsPrivate() || sharedSpace.Contains(addr) || siteLocal.Contains(addr)
}
