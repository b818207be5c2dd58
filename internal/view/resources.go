package view

import (
	"fmt"
	"strings"

	"gatekeeper/internal/gate"
)

// roomLimits ends the plan's line of limits.
func roomLimits(r gate.Resources) string {
	var parts []string
	if r.Memory > 0 {
		parts = append(parts, r.Memory.String()+" of memory")
	}
	if r.CPUs == 1 {
		parts = append(parts, "1 CPU")
	} else if r.CPUs > 0 {
		parts = append(parts, fmt.Sprint(r.CPUs, " CPUs"))
	}
	if r.Processes > 0 {
		parts = append(parts, fmt.Sprint(r.Processes, " processes"))
	}
	if len(parts) == 0 {
		return ""
	}
	return "; for each room " + strings.Join(parts, ", ")
}
