package cloud

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
)

// Expiry is the value of a claim's expiry mark.
func Expiry(claim provider.Claim) string { return strconv.FormatInt(claim.Expires.Unix(), 10) }

// ParseExpiry reads the value of an expiry mark.
func ParseExpiry(value string) (time.Time, bool) {
	seconds, err := strconv.ParseUint(value, 10, 36)
	return time.Unix(int64(seconds), 0).UTC(), err == nil && seconds > 0
}

// Marked describes a resource if it is gatekeeper's: its name has the prefix,
// and it carries both marks.
func Marked(kind, id, name, run, expiry string) (provider.Resource, bool) {
	expires, ok := ParseExpiry(expiry)
	return provider.Resource{Kind: kind, ID: id, Name: name, Run: run, Expires: expires},
		ok && run != "" && strings.HasPrefix(name, provider.NamePrefix)
}

// MarkedName is a name that holds both of a claim's marks.
func MarkedName(claim provider.Claim) string { return claim.Name + "-expires-" + Expiry(claim) }

var markedName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^` + provider.NamePrefix + `([a-z0-9-]+)-\d+-expires-(\d+)$`)
})

// MarkedByName is [Marked] for a name that [MarkedName] may have made.
func MarkedByName(kind, id, name string) (provider.Resource, bool) {
	parts := markedName().FindStringSubmatch(name)
	if parts == nil {
		return provider.Resource{}, false
	}
	return Marked(kind, id, name, parts[1], parts[2])
}

// Claimed describes a resource that was made for a claim.
func Claimed(claim provider.Claim, kind, id, name string) provider.Resource {
	return provider.Resource{Kind: kind, ID: id, Name: name, Run: claim.Run, Expires: time.Unix(claim.Expires.Unix(), 0).UTC()}
}

func belongs(r provider.Resource, claim provider.Claim) bool {
	return r.Run == claim.Run && (r.Name == claim.Name || r.Name == MarkedName(claim))
}

func same(a, b provider.Resource) bool { return a.Kind == b.Kind && a.ID == b.ID }

// Unreserved refuses a label or tag of the user's that could pass for a mark.
func Unreserved(what, name string) error {
	if strings.HasPrefix(strings.ToLower(name), provider.NamePrefix) {
		return gate.Reasonf(gate.BadHost, "the %s %q starts with %q, as gatekeeper's own marks do", what, name, provider.NamePrefix).
			WithHint("give it another name")
	}
	return nil
}

// Networks parses ssh_from.
func Networks(cidrs []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, cidr := range cidrs {
		network, err := netip.ParsePrefix(cidr)
		if err != nil {
			return nil, gate.Reasonf(gate.BadHost, "ssh_from holds %q, which is not a network", cidr).
				WithHint(`write it as "203.0.113.7/32"`)
		}
		networks = append(networks, network.Masked())
	}
	return networks, nil
}

// Number returns an id as the SDKs take it. What is not a number is 0, the id of nothing.
func Number(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}

func describe(r provider.Resource) string { return fmt.Sprintf("%s %s", r.Kind, r.Name) }
