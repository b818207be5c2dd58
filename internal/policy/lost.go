package policy

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// tally counts the tests of one name: several may share it.
type tally struct{ listed, ran int }

func (t tally) with(test test) tally {
	t.listed++
	if !test.skipped {
		t.ran++
	}
	return t
}

// lost names the tests of the red runs that r lacks or skips, or returns "".
// One that was already skipped may stay so.
func (r report) lost(before []report) string {
	now, groups := map[string]tally{}, map[string]tally{}
	for _, t := range r.tests {
		now[t.id()] = now[t.id()].with(t)
		for _, group := range t.groups() {
			groups[group] = groups[group].with(t)
		}
	}
	absent, skipped := map[string]bool{}, map[string]bool{}
	compare := func(id string, was, is tally) {
		if is.listed < was.listed {
			absent[id] = true
		} else if is.ran < was.ran {
			skipped[id] = true
		}
	}
	for _, red := range before {
		was := map[string]tally{}
		for _, t := range red.tests {
			if group, ok := t.standsFor(); !ok || now[t.id()].listed > 0 {
				was[t.id()] = was[t.id()].with(t)
			} else if group != "" {
				compare(group, tally{}.with(t), groups[group])
			}
		}
		for id, count := range was {
			compare(id, count, now[id])
		}
	}
	var parts []string
	if len(absent) > 0 {
		parts = append(parts, "now absent: "+some(slices.Sorted(maps.Keys(absent))))
	}
	if len(skipped) > 0 {
		parts = append(parts, "now skipped: "+some(slices.Sorted(maps.Keys(skipped))))
	}
	if len(parts) == 0 {
		return ""
	}
	return "tests of the red run are " + strings.Join(parts, "; and ")
}

// groups returns the suite, the class and each module above it.
func (t test) groups() []string {
	groups := []string{t.suite, t.class}
	for i, c := range t.class {
		if c == '.' {
			groups = append(groups, t.class[:i])
		}
	}
	return groups
}

// standsFor recognises what a test runner reports in place of the tests of a
// file or package that it could not load. Once that is mended the entry is
// gone, and the group that it stood for must have tests instead. The group is
// empty where the report does not name it.
func (t test) standsFor() (group string, ok bool) {
	switch {
	case t.message == "collection failure" || t.message == "collection skipped": // pytest
		return strings.Trim(t.class+"."+t.name, "."), true
	case !t.failed:
		return "", false
	case t.name == "TestMain", t.name == "[build failed]", t.name == "[setup failed]": // gotestsum, go-junit-report
		return t.suite, true
	case strings.HasSuffix(t.class, "loader._FailedTest"), strings.Contains(t.id(), "Test suite failed to run"): // unittest, Jest
		return "", true
	case among(".js .mjs .cjs .jsx .ts .mts .cts .tsx", path.Ext(t.name)) && t.class == t.name && t.suite == t.name: // Vitest
		return t.class, true
	case among(".js .mjs .cjs .ts .mts .cts", path.Ext(t.name)) && t.class == "test" && t.message == "test failed": // node --test
		return "", true
	}
	return "", false
}
