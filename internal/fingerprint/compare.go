package fingerprint

import (
	"maps"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Comparison is how two fingerprints stand on one key.
type Comparison struct {
	receipt.Drift
	Same bool
}

// Compare sets a room against a baseline, on the required keys and then on the
// others that describe both machines. A nil require is the default set.
func Compare(baseline, room Fingerprint, require []string) []Comparison {
	return compare(baseline, room, require, func(string) bool { return false })
}

// compare leaves the lock files that are patched out of the default set.
func compare(baseline, room Fingerprint, require []string, patched func(file string) bool) []Comparison {
	keys := slices.Concat(slices.Collect(maps.Keys(baseline)), slices.Collect(maps.Keys(room)))
	slices.Sort(keys)
	named := require != nil
	if !named {
		require = []string{"arch", "python", "node", "uname"}
		for _, key := range keys {
			if file, isLock := strings.CutPrefix(key, lockPrefix); isLock && !patched(file) {
				require = append(require, key)
			}
		}
	}
	var all []Comparison
	seen := map[string]bool{}
	for i, key := range slices.Concat(require, keys) {
		_, inBaseline := baseline[key]
		_, inRoom := room[key]
		required := i < len(require)
		shared := inBaseline && inRoom || strings.HasPrefix(key, lockPrefix)
		if seen[key] || !required && (!shared || incidental(key)) {
			continue
		}
		seen[key] = true
		// A key that was asked for by name and that neither side has is a slip,
		// and must not pass as agreement.
		known := !named || inBaseline || inRoom
		all = append(all, Comparison{
			Drift: receipt.Drift{Key: key, Baseline: baseline.value(key), Room: room.value(key), Required: required},
			Same:  known && baseline.canonical(key) == room.canonical(key),
		})
	}
	return all
}

// incidental keys differ between any two machines or moments.
func incidental(key string) bool {
	return slices.Contains([]string{"role", "date_utc", "pwd", "user", "uid", envKeys}, key)
}

// Judge applies the gate's fingerprint block, if it has one, to the proof
// room. changed holds the patch's paths, from the repository's root.
func Judge(g *gate.Gate, room Fingerprint, changed []string) (drift []receipt.Drift, reasons, warnings []gate.Reason) {
	rule := g.Fingerprint
	if rule == nil {
		return nil, nil, nil
	}
	const record = "record it where the project is known to work: gatekeeper fingerprint > %s"
	baseline, err := Parse(rule.BaselineText)
	switch {
	case rule.BaselineText == nil:
		reason := gate.Reasonf(gate.Drifted, "the baseline fingerprint %s is missing", rule.Baseline)
		return nil, []gate.Reason{reason.WithHint(record, rule.Baseline)}, nil
	case err != nil:
		reason := gate.Reasonf(gate.Drifted, "cannot read the baseline fingerprint %s: %v", rule.Baseline, err)
		return nil, []gate.Reason{reason.WithHint(record, rule.Baseline)}, nil
	case len(room) == 0:
		return nil, []gate.Reason{gate.Reasonf(gate.Drifted, "the proof room gave no fingerprint to compare with the baseline")}, nil
	}

	patched := func(file string) bool { return slices.Contains(changed, path.Join(g.Source.Dir, file)) }
	var others []string
	for _, c := range compare(baseline, room, rule.Require, patched) {
		if c.Same {
			continue
		}
		drift = append(drift, c.Drift)
		switch {
		case !c.Required:
			others = append(others, c.Key)
		case c.Baseline == c.Room:
			reasons = append(reasons, gate.Reasonf(gate.Drifted, "neither fingerprint has the required key %q", c.Key).
				WithHint("check its spelling in fingerprint.require"))
		default:
			reasons = append(reasons, gate.Reasonf(gate.Drifted, "%s is %s in the proof room and %s in the baseline", c.Key, c.Room, c.Baseline).
				WithHint("make the host match (on local, name your own toolchain in tools), take this run's %s as the baseline, or leave %q out of fingerprint.require",
					receipt.FileProofFingerprint, c.Key))
		}
	}
	if len(others) > 0 {
		warnings = append(warnings, gate.Reasonf(gate.Drifted,
			"the proof room differs from the baseline on keys that are not required: %s", strings.Join(others, ", ")))
	}
	return drift, append(reasons, judgeVariables(g, baseline)...), warnings
}

// judgeVariables finds the gate's variables that a newcomer to the project
// could not know of.
func judgeVariables(g *gate.Gate, baseline Fingerprint) []gate.Reason {
	rule := g.Fingerprint
	if rule.EnvTemplate == "" {
		return nil
	}
	if rule.TemplateText == nil {
		return []gate.Reason{gate.Reasonf(gate.Drifted, "the env_template %s is missing", rule.EnvTemplate).
			WithHint("write it, with a NAME= line for each variable that the project needs")}
	}
	known := baseline.EnvKeys()
	for _, line := range lines(rule.TemplateText) {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		known = append(known, strings.TrimSpace(name))
	}
	unknown := without(slices.Concat(g.Env.Allow, slices.Collect(maps.Keys(g.Env.Set)), g.Secrets()), known)
	if len(unknown) == 0 {
		return nil
	}
	return []gate.Reason{gate.Reasonf(gate.Drifted, "the gate uses %s, which neither the baseline nor %s names",
		strings.Join(unknown, ", "), path.Base(rule.EnvTemplate)).
		WithHint("add a line such as %s= to %s", unknown[0], rule.EnvTemplate)}
}

// OnlyEnvKeys returns the names of the variables that f has and other lacks.
func (f Fingerprint) OnlyEnvKeys(other Fingerprint) []string {
	return without(f.EnvKeys(), other.EnvKeys())
}

// without returns the names that are not known, sorted. It reorders both lists.
func without(names, known []string) []string {
	slices.Sort(names)
	slices.Sort(known)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		_, found := slices.BinarySearch(known, name)
		return found
	})
}
