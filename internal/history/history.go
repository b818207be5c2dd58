// Package history sums up the receipts of past runs. It verifies nothing.
package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// History is what the receipts say. Its JSON form is what "history --json" prints.
type History struct {
	Gates   []Gate    `json:"gates"` // by name
	Flips   []Flip    `json:"flips"` // the most failures first
	Skipped []Skipped `json:"skipped"`
}

// Skipped names evidence that could not be read.
type Skipped struct {
	Evidence string `json:"evidence"`
	Why      string `json:"why"`
}

// Gate is the past of one gate. Its trials count as its runs.
type Gate struct {
	Name string `json:"gate"`
	Totals
	Runs []*Run `json:"runs"` // oldest first
}

// Run is one receipt.
type Run struct {
	ID       string       `json:"run"`
	Trial    int          `json:"trial,omitempty"`
	Verdict  gate.Verdict `json:"verdict"`
	Reasons  []gate.Code  `json:"reasons"`
	Started  time.Time    `json:"started"`
	Seconds  float64      `json:"seconds"` // zero if it never ended
	SHA      string       `json:"sha"`
	Cost     Costs        `json:"cost"`
	Evidence string       `json:"evidence"`

	ended  time.Time
	inputs digest // of all that the gate was given, but the change
	tree   string
	checks []check
}

// Totals sum up some runs.
type Totals struct {
	Passed        int     `json:"passed"`
	Failed        int     `json:"failed"`
	Blocked       int     `json:"blocked"`
	MedianSeconds float64 `json:"median_seconds"` // of the runs that ended
	Cost          Costs   `json:"cost"`
}

// Count returns the number of runs.
func (t Totals) Count() int { return t.Passed + t.Failed + t.Blocked }

// Sum returns the totals of runs.
func Sum(runs []*Run) Totals {
	t := Totals{Cost: Costs{}}
	var times []float64
	for _, r := range runs {
		switch r.Verdict {
		case gate.Pass:
			t.Passed++
		case gate.Fail:
			t.Failed++
		default:
			t.Blocked++
		}
		if r.Seconds > 0 {
			times = append(times, r.Seconds)
		}
		for _, c := range r.Cost {
			t.Cost.add(c)
		}
	}
	if slices.Sort(times); len(times) > 0 {
		t.MedianSeconds = (times[(len(times)-1)/2] + times[len(times)/2]) / 2
	}
	return t
}

// Cost is an amount of money. Only amounts of one kind are added up.
type Cost struct {
	CostKind
	Amount float64 `json:"amount"`
}

// CostKind says what was paid for, and in what. A model's prices name no currency.
type CostKind struct {
	Of       string `json:"of"` // "model" or "host"
	Currency string `json:"currency,omitempty"`
}

// Costs holds one amount of each kind that is known, the model's first.
type Costs []Cost

func (all *Costs) add(c Cost) {
	i, found := slices.BinarySearchFunc(*all, c, func(a, b Cost) int {
		return cmp.Or(strings.Compare(b.Of, a.Of), strings.Compare(a.Currency, b.Currency))
	})
	if !found {
		*all = slices.Insert(*all, i, Cost{CostKind: c.CostKind})
	}
	(*all)[i].Amount = math.Round(((*all)[i].Amount+c.Amount)*1e9) / 1e9 // rid of binary fractions
}

// Of returns the amount of one kind.
func (all Costs) Of(kind CostKind) float64 {
	if i := slices.IndexFunc(all, func(c Cost) bool { return c.CostKind == kind }); i >= 0 {
		return all[i].Amount
	}
	return 0
}

func costsOf(c receipt.Cost) Costs {
	all := Costs{}
	if c.Model != nil {
		all = append(all, Cost{CostKind{Of: "model"}, c.Model.Amount})
	}
	if c.Host != nil {
		all = append(all, Cost{CostKind{Of: "host", Currency: c.Host.Currency}, c.Host.Amount})
	}
	return all
}

// Read sums up the evidence below dirs. If there are patterns, it keeps only
// the gates that one of them selects.
func Read(dirs, patterns []string) *History {
	h := &History{Gates: []Gate{}, Flips: []Flip{}, Skipped: []Skipped{}}
	type identity struct{ run, gate string }
	found := map[identity]*Run{}
	for _, root := range dirs {
		evidence.Walk(root, func(dir string, b *evidence.Brief, err error) {
			if err != nil {
				h.skip(dir, err)
				return
			}
			if b.ReplayOf != "" || !selected(patterns, b.Gate) {
				return
			}
			// Copies count once. Of a gate that was resumed, the later end counts.
			id := identity{cmp.Or(b.Resumed.Run, b.Run), b.Gate}
			if other := found[id]; other == nil || b.Ended.After(other.ended) {
				found[id] = newRun(dir, b)
			}
		})
	}
	byGate := map[string][]*Run{}
	for id, r := range found {
		name, _ := gate.SplitTrial(id.gate)
		byGate[name] = append(byGate[name], r)
	}
	for _, name := range slices.Sorted(maps.Keys(byGate)) {
		runs := byGate[name]
		slices.SortFunc(runs, func(a, b *Run) int {
			return cmp.Or(a.Started.Compare(b.Started), strings.Compare(a.Evidence, b.Evidence))
		})
		h.Gates = append(h.Gates, Gate{Name: name, Totals: Sum(runs), Runs: runs})
		h.findFlips(name, runs)
	}
	slices.SortStableFunc(h.Flips, func(a, b Flip) int { return b.Failed - a.Failed })
	slices.SortFunc(h.Skipped, func(a, b Skipped) int {
		return cmp.Or(strings.Compare(a.Evidence, b.Evidence), strings.Compare(a.Why, b.Why))
	})
	h.Skipped = slices.Compact(h.Skipped)
	return h
}

func (h *History) skip(dir string, err error) {
	h.Skipped = append(h.Skipped, Skipped{Evidence: dir, Why: err.Error()})
}

func selected(patterns []string, name string) bool {
	withoutTrial, _ := gate.SplitTrial(name)
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return gate.Selects(p, withoutTrial) || p == name })
}

func newRun(dir string, b *evidence.Brief) *Run {
	r := &Run{
		ID: b.Run, Verdict: *b.Verdict, Reasons: []gate.Code{}, Started: b.Started.UTC(), SHA: b.Inputs.SHA, Cost: costsOf(b.Cost), Evidence: dir,
		Seconds: max(b.Ended.Sub(b.Started).Round(time.Millisecond).Seconds(), 0),
		ended:   b.Ended, inputs: inputsOf(b), tree: b.Proved.Tree,
	}
	_, r.Trial = gate.SplitTrial(b.Gate)
	for _, reason := range b.Reasons {
		if !slices.Contains(r.Reasons, reason.Code) {
			r.Reasons = append(r.Reasons, reason.Code)
		}
	}
	for _, c := range b.Checks {
		if c.Outcome == receipt.CheckPassed || c.Outcome == receipt.CheckFailed || c.Outcome == receipt.CheckFlaky {
			r.checks = append(r.checks, newCheck(c))
		}
	}
	return r
}
