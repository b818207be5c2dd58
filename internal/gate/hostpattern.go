package gate

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// HostPattern is an entry of a network list: name, *.name or *, each with an
// optional port.
type HostPattern struct {
	Name     string // lower case; for a wildcard the part after "*.", empty for "*"
	Wildcard bool
	Port     int // zero stands for 80 and 443
}

var hostName = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_-]*)(\.[a-z0-9_][a-z0-9_-]*)*$`)

// CanonicalHost returns the one spelling of a host name or address, and false
// if it is neither.
func CanonicalHost(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String(), addr.Zone() == ""
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return host, len(host) <= 253 && hostName.MatchString(host)
}

// ParseHostPattern reads an entry of a network list.
func ParseHostPattern(text string) (HostPattern, error) {
	var p HostPattern
	if strings.Contains(text, "/") {
		return p, fmt.Errorf("%q is not a host: write the name alone, with no scheme or path", text)
	}
	name := text
	if host, port, err := net.SplitHostPort(text); err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return p, fmt.Errorf("%q has no valid port: use 1 to 65535", text)
		}
		name, p.Port = host, int(n)
	}
	if name == "*" {
		p.Wildcard = true
		return p, nil
	}
	name, p.Wildcard = strings.CutPrefix(name, "*.")
	var ok bool
	if p.Name, ok = CanonicalHost(name); !ok {
		return p, fmt.Errorf("%q is not a host: write name, *.name, name:port or *", text)
	}
	return p, nil
}

// Ports returns the ports that the pattern admits.
func (p HostPattern) Ports() []int {
	if p.Port == 0 {
		return []int{80, 443}
	}
	return []int{p.Port}
}

// Admits reports whether the pattern covers a canonical host and a port.
// "*.name" does not cover name itself.
func (p HostPattern) Admits(host string, port int) bool {
	switch {
	case !slices.Contains(p.Ports(), port):
		return false
	case !p.Wildcard:
		return host == p.Name
	}
	return p.Name == "" || strings.HasSuffix(host, "."+p.Name)
}
