package hclconfig

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/widen"
)

var cacheTable = table[gate.Cache]{
	// Fewer of them let a patch go unnoticed. More of them show the setup more.
	attr("key", globsType, func(c *gate.Cache) *[]string { return &c.Key }, widen.OnOtherPaths(),
		"The files that the setup sees. It runs again when one of them changes").required(),
	attr("paths", stringsType(cachePath).notEmpty(), func(c *gate.Cache) *[]string { return &c.Paths }, widen.OnChange(),
		"Globs of what each room gets a copy of: in the checkout, or under `~/`").required(),
	attr("keep", keepType, func(c *gate.Cache) *gate.Duration { return &c.Keep }, keepRule,
		"How long a `local` or `ssh` host keeps the cache for later runs, such as `\"7d\"`"),
	attr("whole_checkout", boolType, func(c *gate.Cache) *bool { return &c.WholeCheckout }, widen.WhenTurnedOn(),
		"The setup sees the whole commit. It is only for caches that check their own inputs, such as Go's build cache"),
}

var keepRule = widen.Rule{When: "it is added or rises", Within: func(before, after []string) bool {
	return len(after) == 0 || widen.OnRise().Within(before, after)
}}

// keepType is a duration that may also be a number of days.
var keepType = valueType[gate.Duration]{name: "duration", show: unlessZero[gate.Duration], read: func(b *block, name string, _ gate.Duration) gate.Duration {
	v, ok := b.known(name)
	if !ok || v.Type() != cty.String || !regexp.MustCompile(`^\d+d$`).MatchString(v.AsString()) {
		return b.duration(name, 0)
	}
	const day = gate.Duration(24 * time.Hour)
	days, err := strconv.Atoi(strings.TrimSuffix(v.AsString(), "d"))
	if err != nil || days < 1 || days > int(maxDuration/day) {
		b.errorf(name, "%s must be from 1 to %d days", name, maxDuration/day)
		return 0
	}
	return gate.Duration(days) * day
}}

func cachePath(pattern string) error {
	selects := strings.TrimPrefix(pattern, "!")
	if rest, ok := strings.CutPrefix(selects, "~/"); ok && rest != "" {
		return glob.Validate(rest)
	}
	outside := slices.ContainsFunc([]string{"~", "$", "/home/", "/root/", "/tmp/", "/usr/", "/opt/", "/var/"}, func(prefix string) bool {
		return strings.HasPrefix(selects, prefix)
	})
	if outside {
		return fmt.Errorf(`%q must be in the checkout, or below the home folder as in "~/.cache/pip"`, pattern)
	}
	if slices.ContainsFunc(strings.Split(selects, "/"), isGitDir) {
		return fmt.Errorf("%q is in .git, which no cache may hold", pattern)
	}
	return glob.Validate(pattern)
}

// decodeCache returns nil for a setup that has no cache block.
func decodeCache(setup *block) *gate.Cache {
	b, ok := setup.child("cache")
	if !ok {
		return nil
	}
	cache := &gate.Cache{}
	cacheTable.decode(b, cache)
	return cache
}
