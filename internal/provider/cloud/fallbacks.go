package cloud

import (
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
)

// unusedFallbacks is a warning that names the host's types and locations that
// are in no offer. It is the zero value if there are none.
func unusedFallbacks(host gate.Host, offers []Offer) gate.Reason {
	var unused []string
	for _, name := range host.Types {
		if !slices.ContainsFunc(offers, func(o Offer) bool { return o.Type == name }) {
			unused = append(unused, "the type "+strconv.Quote(name))
		}
	}
	for _, name := range host.Locations {
		if !slices.ContainsFunc(offers, func(o Offer) bool { return o.Location == name }) {
			unused = append(unused, "the location "+strconv.Quote(name))
		}
	}
	if len(unused) == 0 {
		return gate.Reason{}
	}
	return gate.Reasonf(gate.UnusedFallback, "host %s will not try %s, because %s has no such server on offer", host.Ref(), strings.Join(unused, " or "), host.Provider).
		WithHint("check the spelling, and that each type is sold in one of the locations")
}
