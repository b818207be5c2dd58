package testreport

import (
	"slices"
	"strings"

	"gatekeeper/internal/text"
)

// Difference is what changed between two runs. Each list is in its report's order.
type Difference struct {
	// Absent holds the tests of the first run that had to run again, and did not.
	Absent []Test
	// Skipped holds the entries of the second run that were not skipped before.
	Skipped []Test
	// Fixed holds the tests that pass now, and that failed before or belong to
	// something that failed to load or to set up.
	Fixed []Test
	// Added holds the tests that only the second run has, for no such reason.
	Added []Test
}

// Compare says what became of the tests of one run in a later one.
func Compare(before, after Report) Difference { return compare(before, after, true) }

// Lost names the tests of the red runs that r lacks or skips, or returns "".
// One that was already skipped may stay so.
func (r Report) Lost(before []Report) string {
	var absent, skipped []string
	for _, red := range before {
		d := compare(red, r, false)
		for _, t := range d.Absent {
			name := t.ID()
			if group, _ := t.unloaded(); group != "" {
				name = group
			}
			absent = append(absent, name)
		}
		for _, t := range d.Skipped {
			skipped = append(skipped, t.ID())
		}
	}
	var parts []string
	list := func(what string, ids []string) {
		if len(ids) > 0 {
			slices.Sort(ids)
			parts = append(parts, what+text.Some(slices.Compact(ids)))
		}
	}
	list("now absent: ", absent)
	list("now skipped: ", skipped)
	if len(parts) == 0 {
		return ""
	}
	return "tests of the red run are " + strings.Join(parts, "; and ")
}

// comparison is the state of one call of [Compare].
type comparison struct {
	before, after []Test
	// pinned says that the change could not edit the tests. If it could, a Go
	// subtest that is gone is most likely a deleted row of a table.
	pinned bool

	gone    []bool // for each entry of before: after has none for it
	earlier []int  // for each entry of after: its index in before, or unpaired

	was, now    map[string]tally // the tests in each group
	passes      map[string]bool  // the keys of the tests that pass now and did not before
	fixedGroups map[string]bool  // the groups whose stand-ins are gone; "" is the whole run
}

const unpaired = -1

type tally struct{ passed, failed, skipped int }

func compare(before, after Report, pinned bool) Difference {
	c := comparison{before: before.Tests, after: after.Tests, pinned: pinned, fixedGroups: map[string]bool{}}
	c.pairByKey()
	c.pairCases()
	var d Difference
	for i, t := range c.before {
		if c.gone[i] && !c.excuse(t) {
			d.Absent = append(d.Absent, t)
		}
	}
	fixed := c.fixed()
	for i, t := range c.after {
		switch was := c.earlier[i]; {
		case fixed[i]:
			d.Fixed = append(d.Fixed, t)
		case was == unpaired && !t.LoadFailure && !c.inNamedFixedGroup(t):
			d.Added = append(d.Added, t)
		case was != unpaired && isSkipped(t) && !isSkipped(c.before[was]):
			d.Skipped = append(d.Skipped, t)
		}
	}
	return d
}

func isSkipped(t Test) bool { return t.Skipped && !t.Failed }

// pairByKey pairs the entries that have the same key. Where several do, their
// order may differ between runs, so those with the same outcome are paired
// first, and then those that ran.
func (c *comparison) pairByKey() {
	c.gone = slices.Repeat([]bool{true}, len(c.before))
	c.earlier = slices.Repeat([]int{unpaired}, len(c.after))
	sameOutcome := func(t Test) string {
		switch {
		case t.Failed:
			return "failed " + t.Key()
		case t.Skipped:
			return "skipped " + t.Key()
		}
		return "passed " + t.Key()
	}
	ran := func(t Test) string {
		if isSkipped(t) {
			return ""
		}
		return "ran " + t.Key()
	}
	listed := func(t Test) string { return "listed " + t.Key() }
	c.pair(sameOutcome, sameOutcome)
	c.pair(ran, ran)
	c.pair(listed, listed)
}

// pairCases pairs the cases of parametrised tests whose ids changed. A case that
// passed needs a new one that passes, and a case that failed is never replaced.
func (c *comparison) pairCases() {
	familyIf := func(wanted func(Test) bool) func(Test) string {
		return func(t Test) string {
			if !wanted(t) {
				return ""
			}
			return t.family()
		}
	}
	c.pair(familyIf(Test.Passed), familyIf(Test.Passed))
	c.pair(familyIf(isSkipped), familyIf(func(t Test) bool { return !t.Failed }))
}

// pair pairs the entries that are still single and get the same label. An empty
// label pairs with nothing.
func (c *comparison) pair(labelBefore, labelAfter func(Test) string) {
	waiting := map[string][]int{}
	for i, t := range c.before {
		if !c.gone[i] {
			continue
		}
		if label := labelBefore(t); label != "" {
			waiting[label] = append(waiting[label], i)
		}
	}
	for i, t := range c.after {
		if c.earlier[i] != unpaired || len(waiting) == 0 {
			continue
		}
		label := labelAfter(t)
		if queue := waiting[label]; len(queue) > 0 {
			c.earlier[i] = queue[0]
			c.gone[queue[0]] = false
			waiting[label] = queue[1:]
		}
	}
}

// excuse reports whether an entry of the first run may be absent from the
// second. If it stood for a group, that group is noted as fixed.
func (c *comparison) excuse(t Test) bool {
	if t.Todo {
		return true
	}
	groups, standsIn := t.standsFor()
	if !standsIn && !t.Failed {
		return false
	}
	c.index()
	if !standsIn {
		if c.passes[t.parent()] && (c.pinned || !t.isGoSubtest()) {
			c.fixedGroups[t.parent()] = true
			return true
		}
		// Vitest and Node list a suite as a test only while it fails by itself.
		switch {
		case c.now[t.ID()].passed > 0:
			groups = []string{t.ID()}
		case c.now[t.Name].passed > 0 && c.was[t.Name] == tally{}:
			groups = []string{t.Name}
		default:
			return false
		}
	}
	if len(groups) == 0 {
		c.fixedGroups[""] = c.fixedGroups[""] || t.Failed
		return true
	}
	_, isHook := t.hook()
	excused := false
	for _, group := range groups {
		now := c.now[group]
		if now.passed > 0 || !isHook && now.failed > 0 || isSkipped(t) && now.skipped > 0 {
			c.fixedGroups[group] = c.fixedGroups[group] || t.Failed
			excused = true
		}
	}
	return excused
}

// index fills the maps that only a run with a vanished failure needs.
func (c *comparison) index() {
	if c.now != nil {
		return
	}
	c.was = countGroups(c.before)
	c.now = countGroups(c.after)
	c.passes = map[string]bool{}
	for i, t := range c.after {
		if was := c.earlier[i]; t.Passed() && (was == unpaired || !c.before[was].Passed()) {
			c.passes[t.Key()] = true
		}
	}
	delete(c.passes, "")
}

func countGroups(tests []Test) map[string]tally {
	counts := map[string]tally{}
	for _, t := range tests {
		if t.LoadFailure {
			continue
		}
		for _, group := range t.groups() {
			n := counts[group]
			switch {
			case t.Failed:
				n.failed++
			case t.Skipped:
				n.skipped++
			default:
				n.passed++
			}
			counts[group] = n
		}
	}
	return counts
}

// fixed says of each entry of the second run whether it was fixed.
func (c *comparison) fixed() []bool {
	// What a test did not get to before it failed runs now.
	for i, t := range c.after {
		if was := c.earlier[i]; was != unpaired && c.before[was].Failed && t.Passed() {
			c.fixedGroups[t.ID()] = true
		}
	}
	fixed := make([]bool, len(c.after))
	for i, t := range c.after {
		was := c.earlier[i]
		switch {
		case !t.Passed():
		case was == unpaired:
			fixed[i] = c.fixedGroups[""] || c.inNamedFixedGroup(t)
		case !c.before[was].Passed():
			fixed[i] = c.before[was].Failed || c.inNamedFixedGroup(t)
		}
	}
	if !slices.Contains(fixed, true) {
		// A hook that runs after the tests was fixed, so they passed all along.
		for i, t := range c.after {
			fixed[i] = t.Passed() && c.inNamedFixedGroup(t)
		}
	}
	return fixed
}

func (c *comparison) inNamedFixedGroup(t Test) bool {
	if len(c.fixedGroups) == 0 {
		return false
	}
	for _, group := range t.groups() {
		if group != "" && c.fixedGroups[group] {
			return true
		}
	}
	return c.fixedGroups[t.Key()]
}
