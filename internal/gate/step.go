package gate

import "slices"

// StepName names one of a gate's checks, or one of its setups, or nothing.
type StepName struct{ Check, Setup string }

// Step returns the named check or setup. A setup is returned as a check with
// only its command. No name, or one that the gate lacks, gives an empty check.
func (g *Gate) Step(name StepName) Check {
	if i := slices.IndexFunc(g.Checks, func(c Check) bool { return c.Name == name.Check }); i >= 0 {
		return g.Checks[i]
	}
	if i := slices.IndexFunc(g.Setups, func(s Command) bool { return s.Name == name.Setup }); i >= 0 {
		return Check{Command: g.Setups[i]}
	}
	return Check{}
}
