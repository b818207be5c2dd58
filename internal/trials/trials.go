// Package trials works out pass rates from the receipts of a run with --trials.
// A trial that is BLOCKED says nothing about the agent, so it is counted apart.
package trials

import (
	"cmp"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Rates are the pass rates of a run. Their JSON form is public.
type Rates struct {
	Trials int    `json:"trials"` // of each gate
	Gates  []Gate `json:"gates"`
	Groups []Rate `json:"groups"` // one for each for_each
}

// Rate sums up the trials of one gate, or of a group of gates.
type Rate struct {
	Name    string `json:"name"`
	Passed  int    `json:"passed"` // these three count trials
	Failed  int    `json:"failed"`
	Blocked int    `json:"blocked"`
	// PassRate is the share of the trials that passed, of those that passed or failed. It is nil if none did either.
	PassRate *float64 `json:"pass_rate"`
	PassAtN  Tally    `json:"pass_at_n"` // a trial passed
	AllN     Tally    `json:"all_n"`     // every trial passed
}

// Tally counts gates by whether something holds of them. It is unknown if a blocked trial would decide it.
type Tally struct {
	Yes     int `json:"yes"`
	No      int `json:"no"`
	Unknown int `json:"unknown"`
}

// Gate is the rate of one gate.
type Gate struct {
	Rate
	Group   string            `json:"group,omitempty"`
	Key     string            `json:"key,omitempty"` // of its for_each
	Results []*receipt.Result `json:"-"`             // in the order of the trials
}

// Of returns the rates of the results that are trials, or nil if none is.
func Of(results []*receipt.Result) *Rates {
	byGate := map[string][]*receipt.Result{}
	var names []string
	rates := &Rates{Groups: []Rate{}}
	for _, r := range results {
		name, n := gate.SplitTrial(r.Gate)
		if n == 0 {
			continue
		}
		if byGate[name] == nil {
			names = append(names, name)
		}
		byGate[name] = append(byGate[name], r)
		rates.Trials = max(rates.Trials, n)
	}
	if len(names) == 0 {
		return nil
	}
	groups := map[string]int{}
	for _, name := range names {
		g := newGate(name, byGate[name], rates.Trials)
		rates.Gates = append(rates.Gates, g)
		if g.Group == "" {
			continue
		}
		if _, seen := groups[g.Group]; !seen {
			groups[g.Group] = len(rates.Groups)
			rates.Groups = append(rates.Groups, Rate{Name: g.Group})
		}
		rates.Groups[groups[g.Group]].add(g.Rate)
	}
	return rates
}

func newGate(name string, results []*receipt.Result, trials int) Gate {
	slices.SortFunc(results, func(a, b *receipt.Result) int {
		_, first := gate.SplitTrial(a.Gate)
		_, second := gate.SplitTrial(b.Gate)
		return cmp.Compare(first, second)
	})
	g := Gate{Rate: Rate{Name: name}, Group: results[0].Group, Results: results}
	if before, after, ok := strings.Cut(g.Group, "*"); ok {
		g.Key = strings.TrimSuffix(strings.TrimPrefix(name, before), after)
	}
	var own Rate
	for _, r := range results {
		switch r.Verdict {
		case gate.Pass:
			own.Passed++
		case gate.Fail:
			own.Failed++
		default:
			own.Blocked++
		}
	}
	own.PassAtN = tally(own.Passed > 0, own.Failed == trials)
	own.AllN = tally(own.Passed == trials, own.Failed > 0)
	g.add(own)
	return g
}

func tally(yes, no bool) Tally {
	switch {
	case yes:
		return Tally{Yes: 1}
	case no:
		return Tally{No: 1}
	}
	return Tally{Unknown: 1}
}

func (t Tally) plus(other Tally) Tally {
	return Tally{t.Yes + other.Yes, t.No + other.No, t.Unknown + other.Unknown}
}

func (r *Rate) add(other Rate) {
	r.Passed += other.Passed
	r.Failed += other.Failed
	r.Blocked += other.Blocked
	r.PassAtN = r.PassAtN.plus(other.PassAtN)
	r.AllN = r.AllN.plus(other.AllN)
	if judged := r.Passed + r.Failed; judged > 0 {
		r.PassRate = new(float64(r.Passed) / float64(judged))
	}
}
