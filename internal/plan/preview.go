package plan

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Preview is what apply would do with a gate.
type Preview struct {
	Gate     *gate.Gate
	Host     receipt.HostFacts
	SHA, Dir string // empty when the source could not be resolved
	Files    []string
	Patch    *gate.PatchSummary
	Warnings []gate.Reason
	Problems []gate.Reason // what would stop the gate before it starts
}
