package lifecycle

import (
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/redact"
)

// shortestCredential is the length below which a value may hold a secret by chance, as "test-run" holds "test".
const shortestCredential = 8

// commandEnv returns the variables that only this command gets.
func (r *run) commandEnv(c gate.Command) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		env = append(env, name+"="+c.Env[name])
	}
	return append(env, r.passed(c.Secrets)...)
}

// secretIn returns the name of the secret or the cloud's token that a value holds, or "".
func (cfg Config) secretIn(g *gate.Gate, value string) string {
	for _, name := range append(secretNames(g), catalog.Credentials()...) {
		secret, _ := cfg.LookupEnv(name)
		if secret = strings.TrimSpace(secret); len(secret) >= shortestCredential && strings.Contains(value, secret) {
			return name
		}
	}
	return ""
}

// commandsOf returns a gate's setups and checks.
func commandsOf(g *gate.Gate) (commands []*gate.Command) {
	for i := range g.Setups {
		commands = append(commands, &g.Setups[i])
	}
	for i := range g.Checks {
		commands = append(commands, &g.Checks[i].Command)
	}
	return commands
}

// checkCommandEnvs refuses a command's env that holds a secret or a cloud's token.
// An input variable could otherwise carry one past the rules for secrets.
func (cfg Config) checkCommandEnvs(g *gate.Gate) error {
	for _, c := range commandsOf(g) {
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			if secret := cfg.secretIn(g, c.Env[name]); secret != "" {
				return gate.Reasonf(gate.BadConfig, "%s in the env of %q holds the value of %s", name, c.Name, secret).
					WithHint("name a secret in the command's secrets instead; a cloud's token and the model's key never reach a room")
			}
		}
	}
	return nil
}

// maskCommandEnvs keeps what checkCommandEnvs refuses out of a copy of the gate.
func (cfg Config) maskCommandEnvs(copied *gate.Gate) {
	copied.Setups = slices.Clone(copied.Setups)
	copied.Checks = slices.Clone(copied.Checks)
	for _, c := range commandsOf(copied) {
		c.Env = maps.Clone(c.Env)
		for name, value := range c.Env {
			if cfg.secretIn(copied, value) != "" {
				c.Env[name] = redact.Mask
			}
		}
	}
}
