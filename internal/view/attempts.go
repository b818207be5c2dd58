package view

import (
	"fmt"
	"strings"

	"gatekeeper/internal/gate"
)

// plannedAttempts says how often and how long the agent may try. It is empty for the defaults.
func plannedAttempts(g *gate.Gate) string {
	if g.Agent == nil {
		return ""
	}
	var parts []string
	if g.Attempts > 1 {
		parts = append(parts, fmt.Sprintf("up to %d attempts", g.Attempts))
	}
	if g.Agent.Timeout > 0 {
		parts = append(parts, fmt.Sprintf("at most %s for an attempt", g.Agent.Timeout))
	}
	if g.Agent.MayStopEarly() {
		parts = append(parts, "its patch is proved even if it does not finish")
	}
	return strings.Join(parts, "; ")
}
