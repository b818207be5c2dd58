package audit

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// rule is how one attribute widens.
type rule struct {
	// within reports whether after is provably no wider than before.
	within func(before, after []string) bool
	// itemwise is set for a list whose items each permit something, whatever
	// else is in it.
	itemwise bool
	harmless bool
	// schedules is set for what decides where and when a check runs.
	schedules bool
}

func scheduling(r rule) rule {
	r.schedules = true
	return r
}

func harmless() rule {
	return rule{within: func(_, _ []string) bool { return true }, harmless: true}
}

// same is for what has no order of width, such as a command.
func same() rule { return rule{within: slices.Equal[[]string]} }

func sameSet() rule { return bothWays(permits(equal)) }

func samePaths() rule { return bothWays(refusesPaths()) }

func bothWays(r rule) rule {
	return rule{within: func(before, after []string) bool { return r.within(before, after) && r.within(after, before) }}
}

// emptyIsAll is for a restriction that is lifted by leaving it out.
func emptyIsAll(r rule) rule {
	return rule{within: func(before, after []string) bool {
		return len(before) == 0 || len(after) > 0 && r.within(before, after)
	}}
}

func equal(a, b string) bool { return a == b }

func coversAll(outer, inner []string, covers func(outer, inner string) bool) bool {
	return !slices.ContainsFunc(inner, func(item string) bool {
		return !slices.ContainsFunc(outer, func(candidate string) bool { return covers(candidate, item) })
	})
}

// permits is for an allowlist.
func permits(covers func(outer, inner string) bool) rule {
	return rule{itemwise: true, within: func(before, after []string) bool { return coversAll(before, after, covers) }}
}

// keepsAll is for a list of things refused or demanded.
func keepsAll(covers func(outer, inner string) bool) rule {
	return rule{within: func(before, after []string) bool { return coversAll(after, before, covers) }}
}

func permitsPaths(compile func([]string) glob.List) rule {
	return rule{within: func(before, after []string) bool { return compile(before).Covers(compile(after)) }}
}

func refusesPaths() rule {
	return rule{within: func(before, after []string) bool { return glob.New(after).Covers(glob.New(before)) }}
}

// triggers is for the paths that make a check run. With none it always runs.
func triggers() rule {
	return rule{within: func(before, after []string) bool {
		return len(after) == 0 || len(before) > 0 && refusesPaths().within(before, after)
	}}
}

func widerWhen(wide bool) rule {
	isWide := func(values []string) bool { return slices.Contains(values, strconv.FormatBool(wide)) }
	return rule{within: func(before, after []string) bool { return isWide(before) || !isWide(after) }}
}

// atMost is for a number or a duration.
func atMost() rule {
	return rule{within: func(before, after []string) bool {
		if len(before) == 0 || len(after) == 0 {
			return len(before) == len(after)
		}
		return magnitude(after[0]) <= magnitude(before[0])
	}}
}

func atLeast() rule {
	return rule{within: func(before, after []string) bool { return atMost().within(after, before) }}
}

func magnitude(value string) int64 {
	if d, err := time.ParseDuration(value); err == nil {
		return int64(d)
	}
	n, _ := strconv.ParseInt(value, 10, 64) // this package wrote it
	return n
}

func networkCovers(outer, inner string) bool {
	o, i := netip.MustParsePrefix(outer), netip.MustParsePrefix(inner)
	return o.Bits() <= i.Bits() && o.Contains(i.Addr())
}

// banCovers holds when the one ban is the other's first words: "aws" bans all
// that "aws sts" does.
func banCovers(outer, inner string) bool {
	o, i := strings.Fields(outer), strings.Fields(inner)
	return len(o) <= len(i) && slices.Equal(o, i[:len(o)])
}

func permitsHosts() rule {
	return rule{itemwise: true, within: func(before, after []string) bool {
		for _, text := range after {
			inner, err := gate.ParseHostPattern(text)
			if err != nil {
				return false
			}
			for _, port := range inner.Ports() {
				if !slices.ContainsFunc(before, func(outer string) bool { return hostCovers(outer, inner, port) }) {
					return false
				}
			}
		}
		return true
	}}
}

func hostCovers(text string, inner gate.HostPattern, port int) bool {
	outer, err := gate.ParseHostPattern(text)
	switch {
	case err != nil:
		return false
	case inner.Wildcard:
		return outer.Wildcard && outer.Admits("x."+inner.Name, port)
	}
	return outer.Admits(inner.Name, port) && (!outer.Wildcard || !plainlyPrivate(inner.Name))
}

// plainlyPrivate reports whether a host is one that no wildcard reaches, as far
// as that can be told without resolving it.
func plainlyPrivate(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return !addr.IsGlobalUnicast() || addr.IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(addr)
	}
	last := host[strings.LastIndex(host, ".")+1:]
	numeric := strings.IndexAny(last, "0123456789") == 0 // an address in another spelling, such as 127.1
	return last == host || numeric || slices.Contains([]string{"localhost", "localdomain", "local", "internal", "lan", "home", "corp", "arpa"}, last)
}
