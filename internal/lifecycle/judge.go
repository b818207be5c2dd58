package lifecycle

import (
	"slices"

	"gatekeeper/internal/fingerprint"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/policy"
	"gatekeeper/internal/receipt"
)

// judge applies the rules to as much as is known, and the assertions to a run
// that came to its end.
func (j *job) judge() error {
	if j.snapshot == nil {
		return nil
	}
	if j.patch != nil {
		defer j.patch.Close()
	}
	f := &j.facts
	for _, c := range j.result.Checks {
		ran := c.Outcome != receipt.CheckSkipped && c.Outcome != receipt.CheckNotRun
		f.Checks = append(f.Checks, gate.CheckFacts{Name: c.Name, Ran: ran, Passed: c.Outcome == receipt.CheckPassed, ExitCode: c.ExitCode, Seconds: c.Seconds, Log: c.Log})
	}
	f.Protected, f.Evidence = j.snapshot.Protected, j.evidence.FS()
	f.Allowed, f.Denied = j.network.hosts()

	rules := slices.DeleteFunc(policy.Rules(j.gate, f), func(rule receipt.Rule) bool { return !j.judgeable(rule) })
	if j.proved {
		rules = append(rules, policy.Asserts(j.gate, f)...)
	}
	for _, rule := range rules {
		reason := j.masked(gate.Reason{Code: rule.Code, Message: rule.Message, Hint: rule.Hint})
		rule.Message, rule.Hint = reason.Message, reason.Hint
		j.result.Rules = append(j.result.Rules, rule)
		// The trace's rules may have stopped the agent already.
		if !rule.Passed && (rule.Code != gate.BannedCommand && rule.Code != gate.NoTrace || !j.has(rule.Code)) {
			j.addReason(reason)
		}
	}
	if !j.proved {
		return nil
	}
	drift, reasons, warnings := fingerprint.Judge(j.gate, f.Fingerprint, f.Patch.Paths)
	j.result.Drift = drift
	for _, reason := range reasons {
		j.addReason(reason)
	}
	for _, warning := range warnings {
		j.warn(warning)
	}
	if !slices.ContainsFunc(j.result.Checks, func(c receipt.CheckResult) bool { return c.Outcome != receipt.CheckSkipped }) {
		return gate.Reasonf(gate.NoChecks, "every check was skipped, so nothing was proved").
			WithHint("keep one check without when_changed or frozen, or pass --run-frozen")
	}
	return nil
}

// judgeable reports whether the run got far enough for a rule to mean anything.
// An agent that was blocked is not blamed for what it had no chance to do, but
// what it did do stands.
func (j *job) judgeable(rule receipt.Rule) bool {
	switch rule.Code {
	case gate.NoTrace:
		return j.agentRan && (rule.Passed || !j.cutShort)
	case gate.BannedCommand, gate.ServerLeft:
		return j.agentRan
	case gate.NoChange:
		return j.patch != nil && (rule.Passed || !j.cutShort && len(j.patch.Unportable) == 0)
	}
	return j.patch != nil
}

func (j *job) has(code gate.Code) bool {
	return slices.ContainsFunc(j.result.Reasons, func(r gate.Reason) bool { return r.Code == code })
}
