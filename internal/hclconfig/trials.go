package hclconfig

import "gatekeeper/internal/gate"

// Trials returns n copies of each selected gate, named as its trials.
func (f *File) Trials(gates []*gate.Gate, n int) (trials []*gate.Gate, _ error) {
	if most := maxGates / len(gates); n < 1 || n > most {
		return nil, gate.Reasonf(gate.BadConfig, "--trials must be from 1 to %d, because a run has at most %d gates", most, maxGates)
	}
	for _, g := range gates {
		for i := range n {
			trial := *g
			trial.Name = gate.TrialName(g.Name, i+1)
			trials = append(trials, &trial)
		}
	}
	f.FitLifetimes(trials)
	return trials, nil
}

// FitLifetimes works out the hosts' default lifetimes again, for other gates than those that were selected.
func (f *File) FitLifetimes(gates []*gate.Gate) {
	declared := map[string]gate.Duration{}
	for _, h := range f.Hosts {
		declared[h.Ref()] = h.MaxLifetime
	}
	for _, g := range gates {
		if lifetime, ok := declared[g.Host.Ref()]; ok {
			g.Host.MaxLifetime = lifetime
		}
	}
	fillLifetimes(gates)
}
