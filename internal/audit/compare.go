package audit

import (
	"slices"
	"strings"

	"gatekeeper/internal/hclconfig"
)

// Comparison is what changed since a git ref.
type Comparison struct {
	Ref     string   `json:"ref"`
	Commit  string   `json:"commit"`
	Widened bool     `json:"widened"`
	Changes []Change `json:"changes"`
}

// Effect is what a change does to what may be reached, run or passed.
type Effect string

// The effects.
const (
	Widened  Effect = "widened" // not provably as narrow
	Narrowed Effect = "narrowed"
	Changed  Effect = "changed" // neither
)

// Change is one difference in meaning.
type Change struct {
	Effect  Effect   `json:"effect"`
	Kind    string   `json:"kind"` // gate, host, variable or file
	Name    string   `json:"name"`
	Setting string   `json:"setting,omitempty"` // or a block; empty for the whole
	Why     string   `json:"why,omitempty"`
	Before  []string `json:"before"`
	After   []string `json:"after"`
}

// Changes lists what differs between two audits.
func Changes(before, after *Report) []Change {
	changes := slices.Concat(
		// A gate that is gone takes its checks with it.
		compareSections("gate", before.Gates, after.Gates, Widened, Widened),
		compareSections("host", before.Hosts, after.Hosts, Widened, Narrowed),
		// A variable counts where it is used.
		compareSections("variable", before.Variables, after.Variables, Changed, Changed),
	)
	for _, path := range without(after.Reads, before.Reads) {
		changes = append(changes, Change{Effect: Widened, Kind: "file", Name: path, Why: "now read"})
	}
	for _, path := range without(before.Reads, after.Reads) {
		changes = append(changes, Change{Effect: Changed, Kind: "file", Name: path, Why: "no longer read"})
	}
	for i, c := range changes { // lists, never null
		changes[i].Before, changes[i].After = append([]string{}, c.Before...), append([]string{}, c.After...)
	}
	return append([]Change{}, changes...)
}

func without[T comparable](items, unwanted []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(unwanted, item) })
}

func compareSections(kind string, before, after []Section, added, removed Effect) []Change {
	var changes []Change
	unmatched := map[string]Section{}
	for _, s := range before {
		unmatched[s.Name] = s
	}
	for _, s := range after {
		found := []Change{{Effect: added, Why: "new", After: s.lines(func(Setting) bool { return true })}}
		if old, ok := unmatched[s.Name]; ok {
			delete(unmatched, s.Name)
			old, converted := convertChecks(old, s)
			found = slices.Concat(converted, compareBlocks(old, s), compareSettings(old, s))
		}
		for _, c := range found {
			c.Kind, c.Name = kind, s.Name
			changes = append(changes, c)
		}
	}
	for _, s := range before {
		if _, ok := unmatched[s.Name]; ok {
			changes = append(changes, Change{Effect: removed, Kind: kind, Name: s.Name, Why: "removed"})
		}
	}
	return changes
}

// lines describes the settings that are wanted and have something to say.
func (s Section) lines(wanted func(Setting) bool) []string {
	var lines []string
	for _, setting := range s.Settings {
		if wanted(setting) && !setting.unremarkable() {
			lines = append(lines, setting.Name+": "+strings.Join(setting.described(), ", "))
		}
	}
	return lines
}

func compareBlocks(before, after Section) []Change {
	var changes []Change
	inside := func(b hclconfig.Block) func(Setting) bool { return func(s Setting) bool { return s.block == b.Name } }
	for _, b := range without(after.blocks, before.blocks) {
		effect, why := judgeNewBlock(b, before, after)
		changes = append(changes, Change{Effect: effect, Setting: b.Name, Why: why, After: after.lines(inside(b))})
	}
	for _, b := range without(before.blocks, after.blocks) {
		c := Change{Effect: Widened, Setting: b.Name, Why: "removed", Before: before.lines(inside(b))}
		if b.Kind == "model" {
			c.Effect = Narrowed
		}
		changes = append(changes, c)
	}
	// A command can change what the next one finds, so their order is meaning.
	for _, kind := range []string{"setup", "check"} {
		was, is := before.named(kind), after.named(kind)
		was, is = without(was, without(was, is)), without(is, without(is, was))
		if !slices.Equal(was, is) {
			changes = append(changes, Change{Effect: Widened, Setting: kind, Why: "they run in another order", Before: was, After: is})
		}
	}
	return changes
}

// named returns the blocks of a kind, in order. A tests block counts as a check.
func (s Section) named(kind string) []string {
	var names []string
	for _, b := range s.blocks {
		if b.Kind == kind || b.Kind == "tests" && kind == "check" {
			names = append(names, b.Name)
		}
	}
	return names
}

func judgeNewBlock(b hclconfig.Block, before, after Section) (Effect, string) {
	switch b.Kind {
	case "assert", "fingerprint":
		return Narrowed, "new"
	case "check", "tests":
	default:
		return Widened, "new"
	}
	checks := after.named("check")
	later := checks[slices.Index(checks, b.Name)+1:]
	alwaysRuns := func(check string) bool {
		return before.setting(check+".frozen").isEmpty() && before.setting(check+".when_changed").isEmpty()
	}
	switch {
	case !after.setting(b.Name + ".secrets").isEmpty():
		return Widened, "new, with secrets"
	case b.Kind == "check" && len(after.named("agent")) > 0 && slices.Contains(after.setting(b.Name+".red_before").Values, "true"):
		return Widened, "new, and runs in the agent's room before the agent, as a setup does"
	case slices.ContainsFunc(after.Settings, func(s Setting) bool {
		return s.block == b.Name && s.Open && s.Name != b.Name+".timeout"
	}):
		return Widened, "new, and open"
	case !after.setting(b.Name+".hidden").isEmpty() || !after.setting(b.Name+".hidden_patch").isEmpty():
		return Widened, "new, and hides files, which the other checks may need"
	case len(without(later, before.named("check"))) < len(later):
		return Widened, "new, and runs before an existing check, whose result it could change"
	case !slices.ContainsFunc(before.named("check"), alwaysRuns):
		return Widened, "new, and could pass the gate alone when the others are skipped"
	}
	return Narrowed, "new"
}

func (s Setting) isEmpty() bool { return len(s.Values) == 0 && !s.Open }

func compareSettings(before, after Section) []Change {
	var changes []Change
	for _, is := range after.Settings {
		was := before.setting(is.Name)
		if was.Name == "" {
			continue // its block is new
		}
		c := Change{Setting: is.Name, Before: was.described(), After: is.described()}
		switch {
		case !within(was, is):
			c.Effect = Widened
			if is.Open && !was.Open {
				c.Why = "now open: a variable sets it"
			}
		case !within(is, was):
			c.Effect = Narrowed
			if is.rule.Schedules && !after.setting(is.block+".secrets").isEmpty() {
				c.Effect, c.Why = Widened, "its secrets now go where, or when, they did not"
			}
		case is.rule.Harmless && !slices.Equal(c.Before, c.After):
			c.Effect = Changed
		default:
			continue
		}
		changes = append(changes, c)
	}
	return changes
}

// within reports whether a setting is provably no wider than it was: with the
// variables as they are now, and with whatever they could be set to.
func within(before, after Setting) bool {
	r, was, is := after.rule, before.origin, after.origin
	switch {
	case r.Harmless:
		return true
	case after.Open && !before.Open:
		return false
	case after.Open && was.Formula != is.Formula:
		if !r.Itemwise || len(without(is.Parts, was.Parts)) > 0 || !r.Within(was.Fixed, is.Fixed) {
			return false
		}
	case !after.Open && before.Open && was.Unknown && !r.Itemwise:
		return false
	}
	return r.Within(before.Values, after.Values)
}
