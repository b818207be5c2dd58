package gate

// Plan is what apply would do with a gate.
type Plan struct {
	Gate     *Gate
	Host     HostFacts
	SHA, Dir string // empty when the source could not be resolved
	Files    []string
	Patch    *PatchSummary
	Warnings []Reason
	Problems []Reason // what would stop the gate before it starts
}
