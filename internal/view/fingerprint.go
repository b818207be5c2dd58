package view

import (
	"io"
	"strings"

	"gatekeeper/internal/fingerprint"
)

// Fingerprints prints how two fingerprints compare, and reports whether they
// differ on a required key.
func Fingerprints(w io.Writer, local, agent fingerprint.Fingerprint, require []string) (drifted bool) {
	for _, c := range fingerprint.Compare(local, agent, require) {
		switch {
		case c.Same && c.Required:
			Sayf(w, "OK %s=%s", c.Key, c.Baseline)
		case c.Required:
			Sayf(w, "DRIFT %s: local=%s agent=%s", c.Key, c.Baseline, c.Room)
			drifted = true
		case !c.Same:
			Sayf(w, "NOTE %s: local=%s agent=%s", c.Key, c.Baseline, c.Room)
		}
	}
	if names := agent.OnlyEnvKeys(local); len(names) > 0 {
		Sayf(w, "AGENT_ONLY_ENV_KEYS %s", strings.Join(names, ","))
	}
	if names := local.OnlyEnvKeys(agent); len(names) > 0 {
		Sayf(w, "LOCAL_ONLY_ENV_KEYS %s", strings.Join(names, ","))
	}
	return drifted
}
