package lifecycle

import (
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
)

// secretNames returns all that must be masked in a gate's output: its secrets
// and its model's key.
func secretNames(g *gate.Gate) []string {
	names := g.Secrets()
	if g.Model != nil && g.Model.KeyEnv != "" {
		names = append(names, g.Model.KeyEnv)
	}
	return names
}

// secretValues returns the values of those, which must be set.
func (r *run) secretValues(g *gate.Gate) ([]string, error) {
	var values, unset []string
	for _, name := range secretNames(g) {
		if value := r.getenv(name); value != "" { // CI systems set a missing secret to ""
			values = append(values, value)
		} else {
			unset = append(unset, name)
		}
	}
	debuglog.Hide(values...)
	if len(unset) == 0 {
		return values, nil
	}
	if g.Model != nil && unset[0] == g.Model.KeyEnv {
		return nil, gate.Reasonf(gate.BadModel, "the model's key is not set, or empty: %s", unset[0]).
			WithHint(`export it before apply; if the endpoint needs none, write key_env = "" in the model block`)
	}
	return nil, gate.Reasonf(gate.BadConfig, "not set, or empty: %s", strings.Join(unset, ", ")).
		WithHint("export each before apply; gatekeeper reads secrets from its environment only")
}

// passed returns NAME=value for each of the operator's variables that is set.
func (r *run) passed(names []string) (env []string) {
	for _, name := range names {
		if value, ok := r.LookupEnv(name); ok && !catalog.NeverPassed(name) {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// roomEnv returns the gate's env block.
func (r *run) roomEnv(g *gate.Gate) []string {
	env := r.passed(g.Env.Allow)
	for _, name := range slices.Sorted(maps.Keys(g.Env.Set)) {
		env = append(env, name+"="+g.Env.Set[name])
	}
	return env
}
