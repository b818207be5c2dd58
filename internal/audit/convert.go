package audit

import (
	"slices"
	"strings"

	"gatekeeper/internal/hclconfig"
)

// convertChecks finds each check that has become a tests block of the same name.
// It returns the old gate with those blocks renamed, so that the settings which
// both kinds have are compared as usual, and a change for each conversion.
func convertChecks(before, after Section) (Section, []Change) {
	var changes []Change
	before.blocks = slices.Clone(before.blocks)
	before.Settings = slices.Clone(before.Settings)
	for i, old := range before.blocks {
		converted := hclconfig.Block{Kind: "tests", Name: "tests" + strings.TrimPrefix(old.Name, "check")}
		if old.Kind != "check" || !slices.Contains(after.blocks, converted) {
			continue
		}
		before.blocks[i] = converted
		for j, s := range before.Settings {
			if s.block == old.Name {
				before.Settings[j].block = converted.Name
				before.Settings[j].Name = converted.Name + strings.TrimPrefix(s.Name, old.Name)
			}
		}
		isNew := func(s Setting) bool { return s.block == converted.Name && before.setting(s.Name).Name == "" }
		change := Change{Effect: Narrowed, Setting: converted.Name, Why: "it was a check", After: after.lines(isNew)}
		for _, s := range after.Settings {
			if isNew(s) && (s.Open || excusesFailures(s)) {
				change.Effect = Widened
				change.Why = "it was a check, and " + s.Name + " may pass what that refused"
			}
		}
		changes = append(changes, change)
	}
	return before, changes
}

// excusesFailures reports whether a setting of a tests block can pass a change
// for which the command, run as a check, would fail.
func excusesFailures(s Setting) bool {
	switch strings.TrimPrefix(s.Name, s.block+".") {
	case "must_fail", "hidden_patch":
		return len(s.Values) > 0
	case "ignore_old_failures":
		return slices.Contains(s.Values, "true")
	}
	return false
}
