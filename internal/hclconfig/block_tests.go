package hclconfig

import (
	"errors"
	"slices"
	"strings"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/widen"
)

const runsOnce = "with no change, the tests run once, on the commit as it is"

var testsTable = slices.Concat(table[gate.Check]{
	attr("framework", stringType(frameworkName), func(c *gate.Check) *string { return &c.Tests.Framework }, widen.OnChangeUnlessFrom(framework.JUnit),
		"`go`, `pytest`, `node`, `jest`, `vitest`, `mocha` or `cargo`. For any other runner it is `junit`, which needs `run`, `junit` and `paths`").required(),
	attr("run", scriptType, func(c *gate.Check) *string { return &c.Run }, widen.OnChange(),
		"The project's own command, such as `npm test`. gatekeeper adds the reporter itself").
		orDerived("the framework's usual command", func(_ *block, c *gate.Check) string { return usual(c.Tests).Run }),
}, checkOptions, partOf(table[gate.Tests]{
	attr("paths", globsType.notEmpty(), func(t *gate.Tests) *[]string { return &t.Paths }, widen.OnFewerPaths(),
		"The pinned files: the tests are run with these as the commit has them").
		orDerived("the framework's usual test, fixture and runner-config files", func(_ *block, t *gate.Tests) []string { return usual(t).Paths }),
	attr("may_change", globsType, func(t *gate.Tests) *[]string { return &t.MayChange }, widen.OnMorePaths(glob.New),
		"Pinned files that are taken from the patch after all, for a task that changes expected behaviour").needsChange(runsOnce),
	attr("hidden", globsType, func(t *gate.Tests) *[]string { return &t.Hidden }, widen.OnFewerPaths(),
		"Files of the commit that the agent never gets. They are pinned").needsChange(runsOnce),
	// A new diff widens too, because it could overwrite the pinned tests.
	attr("hidden_patch", stringType(diffText), func(t *gate.Tests) *string { return &t.HiddenPatch }, widen.OnChange(),
		"The text of a diff of tests, as in `file(\"x.diff\")`. It is applied only where tests are judged. The gate file and all that it reads are then hidden too").
		neverShown().needsChange(runsOnce),
	attr("must_pass", stringsType(notBlank), func(t *gate.Tests) *[]string { return &t.MustPass }, widen.OnLostItem(),
		"Patterns of test ids that must run and pass"),
	// A new pattern widens too, because it excuses a test that had to pass.
	attr("must_fail", stringsType(notBlank), func(t *gate.Tests) *[]string { return &t.MustFail }, widen.OnOtherItems(),
		"Patterns of test ids that must run and fail, before and after the change"),
	attr("ignore_old_failures", boolType, func(t *gate.Tests) *bool { return &t.IgnoreOldFailures }, widen.WhenTurnedOn(),
		"A test that fails on the untouched commit may keep failing, unless `must_pass` names it").or(false).needsChange(runsOnce),
}, func(c *gate.Check) *gate.Tests { return c.Tests }))

// frameworkName asks for the names when it is called, since frameworks register themselves at the start.
func frameworkName(s string) error { return oneOf(framework.Names()...)(s) }

// usual returns the defaults of the block's framework. The framework junit has none.
func usual(t *gate.Tests) framework.Usual {
	if f, ok := framework.For(t.Framework); ok {
		return f.Usual()
	}
	return framework.Usual{}
}

func decodeTests(b *block, c *gate.Check) {
	t := &gate.Tests{}
	c.Tests = t
	testsTable.decode(b, c)
	for _, needed := range []struct{ name, hint string }{
		{"run", `add the command that runs the tests, such as run = "make test"`},
		{"junit", `add the report that the command writes, such as junit = "build/report.xml"`},
		{"paths", `add the test files that the change may not touch, such as paths = ["tests/"]`},
	} {
		if t.Framework == framework.JUnit && !b.has(needed.name) {
			b.missing(`framework = "junit" needs %s`, needed.name).hint("%s", needed.hint)
		}
	}
	if b.gate.Source.History != 0 && t.HasHidden() {
		name := "hidden"
		if len(t.Hidden) == 0 {
			name = "hidden_patch"
		}
		b.errorf(name, "%s cannot go with the source block's history", name).hint(withHistory)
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
