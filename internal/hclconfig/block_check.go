package hclconfig

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

const maxRepeat = 1000

// checkOptions has what check and tests blocks share.
var checkOptions = slices.Concat(partOf(commandTable, commandOf), table[gate.Check]{
	attr("red_before", boolType, func(c *gate.Check) *bool { return &c.RedBefore }, widen.WhenTurnedOff().Scheduling(),
		"It must fail on the untouched commit").
		orDerived("`true` with `red_with`", func(b *block, _ *gate.Check) bool { return b.surely("red_with") }).
		needsChange("with no change, a check cannot be red before and green after"),
	attr("red_with", globsType.notEmpty(), func(c *gate.Check) *[]string { return &c.RedWith }, widen.OnOtherPaths(),
		"The files of the change, such as its new tests, that the red run gets. With an `agent`, the red run comes after it").
		needsChange("it names the files of the change that the red run gets"),
	attr("junit", checkoutPathType(localFile), func(c *gate.Check) *string { return &c.JUnit }, widen.OnChange().OrRemoval(),
		"The report that the command writes: a path or a glob, from where it starts. It must hold tests, no failure, and every test of the red run"),
	attr("when_changed", globsType.notEmpty(), func(c *gate.Check) *[]string { return &c.WhenChanged }, widen.OnFewerTriggers().Scheduling(),
		"It is skipped if the patch touches none of these").needsChange("with no change, the check would never run"),
	attr("repeat", countType(maxRepeat), func(c *gate.Check) *int { return &c.Repeat }, widen.OnFall(),
		"How often to run it, up to 1000. Mixed results mean flaky").or(1),
	attr("frozen", frozenType, func(c *gate.Check) *string { return &c.Frozen }, widen.WhenSet().Scheduling(),
		"A reason to skip it, unless `--run-frozen`"),
})

var checkTable = slices.Concat(partOf(requiredRun, commandOf), checkOptions)

func commandOf(c *gate.Check) *gate.Command { return &c.Command }

var frozenType = valueType[string]{name: "string", show: unlessZero[string], read: func(b *block, name, _ string) string {
	if v, ok := b.known(name); ok && (v.Type() == cty.Bool || v.RawEquals(cty.StringVal("false"))) {
		b.errorf(name, "frozen is the reason to skip a check, and not true or false").hint("give the reason, or remove the line to run the check")
		return ""
	}
	return b.str(name, notBlank)
}}

// decodeChecks reads the check and tests blocks, which share their names and their order.
func decodeChecks(g *block) {
	for _, def := range g.unique(g.blocks("check", "tests")) {
		b := g.enter(def)
		c := &gate.Check{Command: gate.Command{Name: def.Labels[0]}}
		if def.Type == "tests" {
			decodeTests(b, c)
		} else {
			checkTable.decode(b, c)
		}
		if b.surely("red_with") && !c.RedBefore {
			b.errorf("red_before", "red_before is false, but red_with asks for a red run").hint("keep one")
		}
		for _, skip := range []string{"when_changed", "frozen"} {
			if c.RedBefore && b.surely(skip) {
				b.errorf(skip, "%s cannot go with red_before", skip).hint("the check that proves the change must not be skipped")
			}
		}
		g.gate.Checks = append(g.gate.Checks, *c)
	}
	if len(g.gate.Checks) == 0 {
		g.missing("the gate has no check or tests block, so it would prove nothing").
			hint(`add tests "unit" { framework = "…" } or check "test" { run = "…" }`)
	}
}
