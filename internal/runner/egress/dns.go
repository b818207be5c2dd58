package egress

import (
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"gatekeeper/internal/gate"
)

// ServeDNS answers every look-up with "no such host" until conn is closed.
// Nothing is forwarded. It exists so that a tool which bypasses the proxy
// fails at once, and so that the summary can name the host that it wanted.
func (p *Proxy) ServeDNS(conn net.PacketConn) {
	buffer := make([]byte, 1500)
	for {
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		if q := query.Questions[0]; q.Type == dnsmessage.TypeA {
			p.reportDirect(q.Name.String())
		}
		answer := dnsmessage.Message{
			Header:    dnsmessage.Header{ID: query.ID, Response: true, RecursionAvailable: true, RCode: dnsmessage.RCodeNameError},
			Questions: query.Questions,
		}
		if packed, err := answer.Pack(); err == nil {
			_, _ = conn.WriteTo(packed, from) // the asker may have gone
		}
	}
}

func (p *Proxy) reportDirect(name string) {
	host, valid := gate.CanonicalHost(name)
	ph := p.current()
	// Resolvers try a name again under the room's own domain.
	if !valid || ph.name == "" || strings.HasSuffix(host, ".localdomain") {
		return
	}
	attempt := gate.Connection{Time: time.Now().UTC(), Phase: ph.name, Host: host, Direct: true}
	if slices.ContainsFunc(ph.patterns, func(p gate.HostPattern) bool { return p.Admits(host, p.Ports()[0]) }) {
		attempt.Why = "the tool ignored HTTPS_PROXY and dialled directly, which a room cannot"
	} else {
		attempt.Why, attempt.Fix = "it is not in the allowlist", ph.fix(host, 0)
	}
	p.report(attempt)
}
