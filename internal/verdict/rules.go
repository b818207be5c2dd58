package verdict

import (
	"io"
	"io/fs"

	"gatekeeper/internal/fingerprint"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/policy"
	"gatekeeper/internal/receipt"
)

// rules applies the policy to as much as is known. Assertions and the
// fingerprint are judged only when every check has a result.
func (j *judge) rules(evidence fs.FS, checked bool) {
	if j.record.Source == nil {
		return
	}
	facts := j.facts(evidence)
	j.Rules = keep(policy.Rules(j.gate, facts), j.applies)
	if plan.NeedsFingerprint(j.gate) {
		checked = j.need(facts.Fingerprint != nil, "the proof room's fingerprint") && checked
	}
	checked = j.need(checked, "every check") && j.record.Network != nil
	if checked {
		j.Rules = append(j.Rules, policy.Asserts(j.gate, facts)...)
	}
	for _, rule := range j.Rules {
		// The trace's rules may have stopped the agent already.
		reported := (rule.Code == gate.BannedCommand || rule.Code == gate.NoTrace) && j.has(rule.Code)
		if !rule.Passed && !reported {
			j.add(gate.Reason{Code: rule.Code, Message: rule.Message, Hint: rule.Hint})
		}
	}
	if !checked {
		return
	}
	drift, reasons, warnings := fingerprint.Judge(j.gate, facts.Fingerprint, facts.Patch.Paths)
	j.Drift = drift
	j.Reasons = append(j.Reasons, reasons...)
	j.Warnings = append(j.Warnings, warnings...)
}

// applies reports whether the run got far enough for a rule to mean anything.
// An agent that was blocked is not blamed for what it had no chance to do, but
// what it did do stands.
func (j *judge) applies(rule receipt.Rule) bool {
	patch, agentRan := j.record.Patch, j.record.Agent != nil
	switch rule.Code {
	case gate.NoTrace:
		return agentRan && (rule.Passed || !j.agentBlocked)
	case gate.BannedCommand, gate.ServerLeft:
		return agentRan
	case gate.NoChange:
		return patch != nil && (rule.Passed || !j.agentBlocked && len(patch.Unportable) == 0)
	case gate.SandboxPath:
		return patch != nil && patch.Saved
	}
	return patch != nil
}

func (j *judge) facts(evidence fs.FS) *gate.Facts {
	rec := j.record
	f := &gate.Facts{Protected: rec.Source.Protected, Fingerprint: j.recorded(plan.Proof).Fingerprint, Evidence: evidence}
	if p := rec.Patch; p != nil {
		f.Patch = gate.PatchFacts{PatchSummary: p.PatchSummary, Written: p.Written}
		if p.Saved && len(p.Paths) > 0 {
			f.Patch.Open = func() (io.ReadCloser, error) { return evidence.Open(receipt.FilePatch) }
		}
	}
	if rec.Agent != nil {
		f.Trace = rec.Agent.Trace
		f.Listeners = rec.Agent.Listeners
	}
	if rec.Network != nil {
		f.Allowed = rec.Network.Allowed
		f.Denied = rec.Network.Denied
	}
	for _, c := range j.Checks {
		check := gate.CheckFacts{
			Name: c.Name, ExitCode: c.ExitCode, Seconds: c.Seconds, Log: c.Log,
			Ran:    c.Outcome != receipt.CheckSkipped && c.Outcome != receipt.CheckNotRun,
			Passed: c.Outcome == receipt.CheckPassed,
		}
		if c.Tests != nil {
			check.Tests = c.Tests.TestChanges
		}
		f.Checks = append(f.Checks, check)
	}
	return f
}
