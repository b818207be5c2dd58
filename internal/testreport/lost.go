package testreport

import (
	"maps"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/text"
)

// tally counts the tests of one name: several may share it.
type tally struct{ listed, ran int }

func (t tally) with(test Test) tally {
	t.listed++
	if !test.Skipped {
		t.ran++
	}
	return t
}

// Lost names the tests of the red runs that r lacks or skips, or returns "".
// One that was already skipped may stay so.
func (r Report) Lost(before []Report) string {
	now, groups := map[string]tally{}, map[string]tally{}
	for _, t := range r.Tests {
		now[t.ID()] = now[t.ID()].with(t)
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
		for _, t := range red.Tests {
			if group, ok := t.standsFor(); !ok || now[t.ID()].listed > 0 {
				was[t.ID()] = was[t.ID()].with(t)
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
		parts = append(parts, "now absent: "+text.Some(slices.Sorted(maps.Keys(absent))))
	}
	if len(skipped) > 0 {
		parts = append(parts, "now skipped: "+text.Some(slices.Sorted(maps.Keys(skipped))))
	}
	if len(parts) == 0 {
		return ""
	}
	return "tests of the red run are " + strings.Join(parts, "; and ")
}

// groups returns the suite, the class and each module above it.
func (t Test) groups() []string {
	groups := []string{t.Suite, t.Class}
	for i, c := range t.Class {
		if c == '.' {
			groups = append(groups, t.Class[:i])
		}
	}
	return groups
}

// standsFor recognises what a test runner reports in place of the tests of a
// file or package that it could not load. Once that is mended the entry is
// gone, and the group that it stood for must have tests instead. The group is
// empty where the report does not name it.
func (t Test) standsFor() (group string, ok bool) {
	switch {
	case t.Message == "collection failure" || t.Message == "collection skipped": // pytest
		return strings.Trim(t.Class+"."+t.Name, "."), true
	case !t.Failed:
		return "", false
	case t.Name == "TestMain", t.Name == "[build failed]", t.Name == "[setup failed]": // gotestsum, go-junit-report
		return t.Suite, true
	case strings.HasSuffix(t.Class, "loader._FailedTest"), strings.Contains(t.ID(), "Test suite failed to run"): // unittest, Jest
		return "", true
	case among(".js .mjs .cjs .jsx .ts .mts .cts .tsx", path.Ext(t.Name)) && t.Class == t.Name && t.Suite == t.Name: // Vitest
		return t.Class, true
	case among(".js .mjs .cjs .ts .mts .cts", path.Ext(t.Name)) && t.Class == "test" && t.Message == "test failed": // node --test
		return "", true
	}
	return "", false
}

func among(list, name string) bool { return slices.Contains(strings.Fields(list), name) }
