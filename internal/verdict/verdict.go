// Package verdict judges the record of a run. It is pure: it runs nothing, and
// reads only the evidence that it is given.
//
// A gate passes only when the record holds proof of every planned step. It fails
// only when the change is at fault. In every other case it is blocked.
package verdict

import (
	"fmt"
	"io/fs"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
)

// Result is the judgement of a run. Its texts are not masked.
type Result struct {
	Verdict  gate.Verdict
	Reasons  []gate.Reason
	Warnings []gate.Reason
	Proof    []receipt.Proof
	Checks   []receipt.CheckResult
	Tests    []receipt.TestResults
	Rules    []receipt.Rule
	Drift    []receipt.Drift
}

// judge holds a judgement while it is made.
type judge struct {
	gate   *gate.Gate
	record *record.Record
	rooms  []plan.Room
	Result

	missing      []string // what the plan needs and the record lacks
	agentBlocked bool     // the agent ended for a cause that is not its own
	control      Control  // what the judgement waits for
}

func newJudge(g *gate.Gate, rec *record.Record) *judge {
	j := &judge{gate: g, record: rec, rooms: plan.Rooms(g, rec.RunFrozen)}
	for _, c := range g.Checks {
		j.Checks = append(j.Checks, NotRun(c))
	}
	return j
}

// NotRun is the result of a check that the run did not get to.
func NotRun(c gate.Check) receipt.CheckResult {
	return receipt.CheckResult{Name: c.Name, Outcome: receipt.CheckNotRun, Detail: "the run ended first", ExitCode: -1}
}

// Judge gives a run its verdict. evidence holds the run's patch and logs.
func Judge(g *gate.Gate, rec *record.Record, evidence fs.FS) Result {
	j := newJudge(g, rec)
	j.beforeProof()
	checked := j.proofRoom()
	j.limits()
	j.errors()
	j.rules(evidence, checked)
	j.stepWarnings()
	j.lineage()

	j.need(rec.Source != nil, "the commit")
	j.need(rec.Network != nil, "the rooms' connections")
	for _, room := range rec.Rooms {
		j.need(room.Closed, "the end of every room")
	}
	if len(j.Reasons) == 0 && len(j.missing) > 0 {
		j.add(gate.Reasonf(gate.Unfinished, "the run ended with no proof of %s", j.missing[0]))
	}
	j.Verdict = gate.VerdictOf(j.Reasons)
	if j.Verdict == gate.Pass {
		j.strength()
	}
	return j.Result
}

// MayGoOn reports whether a run that has not reached its proof room has any use
// for further steps.
func MayGoOn(g *gate.Gate, rec *record.Record) bool {
	j := newJudge(g, rec)
	j.beforeProof()
	j.limits()
	return len(j.Reasons)+len(rec.Errors) == 0
}

// need notes that the record lacks a piece of proof, unless it has it.
func (j *judge) need(has bool, format string, args ...any) bool {
	if !has {
		j.missing = append(j.missing, fmt.Sprintf(format, args...))
	}
	return has
}

// add records why the gate does not pass. A cause that ends the run is met by
// everything that was running, and counts once.
func (j *judge) add(r gate.Reason) {
	endsRun := r.Code == gate.Interrupted || r.Code == gate.ConnectionLost || r.Code == gate.WallClock
	if !slices.ContainsFunc(j.Reasons, func(old gate.Reason) bool { return old == r || endsRun && old.Code == r.Code }) {
		j.Reasons = append(j.Reasons, r)
	}
}

func (j *judge) warn(w gate.Reason) {
	if !slices.Contains(j.Warnings, w) {
		j.Warnings = append(j.Warnings, w)
	}
}

func (j *judge) has(code gate.Code) bool {
	return slices.ContainsFunc(j.Reasons, func(r gate.Reason) bool { return r.Code == code })
}

// recorded returns what happened in the gate's first room with this role.
func (j *judge) recorded(role plan.Role) *record.Room {
	return j.record.Room(plan.Room{Role: role}.ID())
}

// redRuns returns a check's runs that had to fail.
func (j *judge) redRuns(c gate.Check) []record.Step {
	if j.gate.Agent != nil && len(c.RedWith) == 0 {
		return j.recorded(plan.Work).Runs(gate.KindRed, c.Name)
	}
	return j.record.Room(plan.Room{Role: plan.Red, With: c.RedWith}.ID()).Runs(gate.KindRed, c.Name)
}

// strength says what a PASS rests on: what held in every tests block that ran.
func (j *judge) strength() {
	j.Proof = receipt.Proofs()
	tested := false
	for _, c := range j.Checks {
		if c.Tests != nil {
			tested = true
			j.Proof = slices.DeleteFunc(j.Proof, func(p receipt.Proof) bool { return !slices.Contains(c.Tests.Proof, p) })
		}
	}
	if tested {
		return
	}
	j.Proof = []receipt.Proof{receipt.ProofExitCode}
	if !j.gate.Cold() {
		j.warn(exitCodeOnly(j.gate))
	}
}
