package hclconfig

import (
	"errors"
	"slices"
	"strings"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
)

// tests reads what a tests block has beyond a check.
func (d gateDecoder) tests(b *block, c *gate.Check) {
	t := &gate.Tests{
		Framework:         b.str("framework", oneOf(framework.Names()...)),
		Paths:             b.globs("paths"),
		MayChange:         b.globs("may_change"),
		Hidden:            b.globs("hidden"),
		HiddenPatch:       b.str("hidden_patch", diffText),
		MustPass:          b.list("must_pass", notBlank),
		MustFail:          b.list("must_fail", notBlank),
		IgnoreOldFailures: b.boolean("ignore_old_failures", false),
	}
	c.Tests = t
	b.refuseEmpty("paths")
	if f, ok := framework.For(t.Framework); ok {
		if !b.has("run") {
			c.Run = f.Usual().Run
		}
		if !b.has("paths") {
			t.Paths = f.Usual().Paths
		}
	}
	d.checkTests(b, t)
}

// checkTests refuses the settings of a tests block that cannot mean anything.
func (d gateDecoder) checkTests(b *block, t *gate.Tests) {
	if t.Framework == framework.JUnit {
		for _, needed := range []struct{ name, hint string }{
			{"run", `add the command that runs the tests, such as run = "make test"`},
			{"junit", `add the report that the command writes, such as junit = "build/report.xml"`},
			{"paths", `add the test files that the change may not touch, such as paths = ["tests/"]`},
		} {
			if !b.has(needed.name) {
				b.missing(`framework = "junit" needs %s`, needed.name).hint("%s", needed.hint)
			}
		}
	}
	for name, used := range map[string]bool{
		"may_change":          len(t.MayChange) > 0,
		"hidden":              len(t.Hidden) > 0,
		"hidden_patch":        t.HiddenPatch != "",
		"ignore_old_failures": t.IgnoreOldFailures,
	} {
		if used && d.gate.Cold() {
			b.errorf(name, "%s needs an agent or a patch", name).hint("with no change, the tests run once, on the commit as it is")
		}
	}
	for _, pattern := range t.MustFail {
		if slices.Contains(t.MustPass, pattern) {
			b.errorf("must_fail", "%q is in both must_pass and must_fail", pattern).hint("keep one")
		}
	}
	for _, pattern := range t.MayChange {
		if slices.Contains(t.Hidden, pattern) && !strings.HasPrefix(pattern, "!") {
			b.errorf("may_change", "%q is in both hidden and may_change", pattern).hint("a hidden file is always taken from the commit, so keep one")
		}
	}
}

// diffText admits the text of a diff. Its error never repeats the text, which is hidden.
func diffText(s string) error {
	for line := range strings.Lines(s) {
		if strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "diff --git ") {
			return nil
		}
	}
	return errors.New(`it must be the text of a diff, and not a path: write file("tests.diff")`)
}
