// Package widen has the rules by which a change to a setting is judged to let a
// gate reach, run or pass more than before.
package widen

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// Rule is how one attribute widens. It compares values as audit lists them.
type Rule struct {
	// Within reports whether after is provably no wider than before.
	Within func(before, after []string) bool
	// When ends the sentence "It widens when", for the reference.
	When string
	// Itemwise is set for a list whose items each permit something, whatever
	// else is in it.
	Itemwise bool
	Harmless bool
	// Schedules is set for what decides where and when a check runs.
	Schedules bool
}

// Scheduling marks a rule for what decides where and when a check runs.
func (r Rule) Scheduling() Rule {
	r.Schedules = true
	return r
}

// Described gives a rule other words in the reference.
func (r Rule) Described(when string) Rule {
	r.When = when
	return r
}

// OrRemoval is for a restriction that is lifted by leaving it out. Adding one is narrower.
func (r Rule) OrRemoval() Rule {
	return Rule{When: r.When + " or is removed", Within: func(before, after []string) bool {
		return len(before) == 0 || len(after) > 0 && r.Within(before, after)
	}}
}

// UnlessRemoved is for something that permits more by being there. Leaving it out is narrower.
func (r Rule) UnlessRemoved() Rule {
	return Rule{When: r.When + ", unless it is removed", Within: func(before, after []string) bool { return len(after) == 0 || r.Within(before, after) }}
}

// Never is for what permits nothing, such as a description.
func Never() Rule {
	return Rule{When: "never", Harmless: true, Within: func(_, _ []string) bool { return true }}
}

// OnChange is for what has no order of width, such as a command.
func OnChange() Rule { return Rule{When: "it changes", Within: slices.Equal[[]string]} }

// OnChangeUnlessFrom is OnChange where one value is wider than all the others.
func OnChangeUnlessFrom(widest string) Rule {
	return Rule{When: "it changes, except from `" + widest + "`", Within: func(before, after []string) bool {
		return slices.Equal(before, after) || slices.Contains(before, widest) && len(after) > 0
	}}
}

// OnNewItem is for an allowlist.
func OnNewItem() Rule { return permits(equal).Described("it gains an item") }

// OnLostItem is for a list of things refused or demanded.
func OnLostItem() Rule { return keepsAll(equal).Described("it loses an item") }

// OnOtherItems is for a list whose order does not matter.
func OnOtherItems() Rule { return bothWays(OnNewItem()).Described("it gains or loses an item") }

// OnMoreAddresses is for an allowlist of CIDRs.
func OnMoreAddresses() Rule { return permits(networkCovers).Described("it admits a new address") }

// OnFewerBans is for a list of banned commands.
func OnFewerBans() Rule { return keepsAll(banCovers).Described("it may cover less") }

// OnMorePaths is for globs that permit. They are matched as compile has them.
func OnMorePaths(compile func([]string) glob.List) Rule {
	return Rule{When: "it may cover more", Within: func(before, after []string) bool { return compile(before).Covers(compile(after)) }}
}

// OnFewerPaths is for globs that refuse or protect.
func OnFewerPaths() Rule {
	return Rule{When: "it may cover less", Within: func(before, after []string) bool { return glob.New(after).Covers(glob.New(before)) }}
}

// OnOtherPaths is for globs that widen either way.
func OnOtherPaths() Rule { return bothWays(OnFewerPaths()).Described("it may cover more or less") }

// OnFewerTriggers is for the paths that make a check run. With none it always runs.
func OnFewerTriggers() Rule {
	return Rule{When: "it is added, or may cover less", Within: func(before, after []string) bool {
		return len(after) == 0 || len(before) > 0 && OnFewerPaths().Within(before, after)
	}}
}

// WhenSet is for an attribute that permits something by having any value.
func WhenSet() Rule { return permits(func(_, _ string) bool { return true }).Described("it is added") }

// WhenTurnedOn is for a bool that permits something.
func WhenTurnedOn() Rule { return whenIs("true").Described("it is turned on") }

// WhenTurnedOff is for a bool that demands something.
func WhenTurnedOff() Rule { return whenIs("false").Described("it is turned off") }

// OnRise is for a number, a size or a duration that is a limit.
func OnRise() Rule {
	return Rule{When: "it rises", Within: func(before, after []string) bool {
		if len(before) == 0 || len(after) == 0 {
			return len(before) == len(after)
		}
		return magnitude(after[0]) <= magnitude(before[0])
	}}
}

// OnFall is for a number that is a demand.
func OnFall() Rule {
	return Rule{When: "it falls", Within: func(before, after []string) bool { return OnRise().Within(after, before) }}
}

func bothWays(r Rule) Rule {
	return Rule{Within: func(before, after []string) bool { return r.Within(before, after) && r.Within(after, before) }}
}

func equal(a, b string) bool { return a == b }

func coversAll(outer, inner []string, covers func(outer, inner string) bool) bool {
	return !slices.ContainsFunc(inner, func(item string) bool {
		return !slices.ContainsFunc(outer, func(candidate string) bool { return covers(candidate, item) })
	})
}

func permits(covers func(outer, inner string) bool) Rule {
	return Rule{Itemwise: true, Within: func(before, after []string) bool { return coversAll(before, after, covers) }}
}

func keepsAll(covers func(outer, inner string) bool) Rule {
	return Rule{Within: func(before, after []string) bool { return coversAll(after, before, covers) }}
}

func whenIs(wide string) Rule {
	return Rule{Within: func(before, after []string) bool {
		return slices.Contains(before, wide) || !slices.Contains(after, wide)
	}}
}

func magnitude(value string) float64 {
	if d, err := time.ParseDuration(value); err == nil {
		return float64(d)
	}
	if n, err := strconv.ParseFloat(value, 64); err == nil {
		return n
	}
	size, _ := units.RAMInBytes(value) // gatekeeper wrote it
	return float64(size)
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

// OnMoreHosts is for an allowlist of host patterns.
func OnMoreHosts() Rule {
	return Rule{When: "it admits a new host or port", Itemwise: true, Within: func(before, after []string) bool {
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
