package lifecycle

import (
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
)

// secretValues returns all that must be masked in a gate's output: its secrets,
// which must be set, and its model's key.
func (r *run) secretValues(g *gate.Gate) ([]string, error) {
	names := g.Secrets()
	if g.Model != nil && g.Model.KeyEnv != "" {
		names = append(names, g.Model.KeyEnv)
	}
	var values, unset []string
	for _, name := range names {
		if value := r.getenv(name); value != "" { // CI systems set a missing secret to ""
			values = append(values, value)
		} else {
			unset = append(unset, name)
		}
	}
	if len(unset) == 0 {
		return values, nil
	}
	code := gate.BadConfig
	if g.Model != nil && unset[0] == g.Model.KeyEnv {
		code = gate.BadModel
	}
	return nil, gate.Reasonf(code, "not set, or empty: %s", strings.Join(unset, ", ")).
		WithHint("export each before apply; gatekeeper reads secrets from its environment only")
}

// passed returns NAME=value for each of the operator's variables that is set.
func (r *run) passed(names []string) (env []string) {
	for _, name := range names {
		if value, ok := r.LookupEnv(name); ok && !gate.NeverPassed(name) {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// roomEnv returns the gate's env block.
func (j *job) roomEnv() []string {
	env := j.shared.passed(j.gate.Env.Allow)
	for _, name := range slices.Sorted(maps.Keys(j.gate.Env.Set)) {
		env = append(env, name+"="+j.gate.Env.Set[name])
	}
	return env
}
