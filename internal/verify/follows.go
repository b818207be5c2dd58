package verify

import (
	"fmt"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/verdict"
)

// contradiction says why a receipt's verdict does not follow from the rest of
// it. It returns "" when the verdict does follow.
func contradiction(g *gate.Gate, r *receipt.Result) string {
	implied := gate.VerdictOf(r.Reasons)
	// A code of a newer gatekeeper may blame the change, but no reason allows a pass.
	newerCode := slices.ContainsFunc(r.Reasons, func(reason gate.Reason) bool { return !reason.Code.Known() })
	switch {
	case r.Verdict == gate.Fail && newerCode:
	case r.Verdict != implied && len(r.Reasons) == 0:
		return "it gives no reason"
	case r.Verdict != implied:
		return fmt.Sprintf("its reasons make it %s", implied)
	}
	if r.Verdict == gate.Pass {
		return unprovedPass(g, r)
	}
	if len(r.Proof) > 0 {
		return "it lists a proof, which only a pass has"
	}
	return ""
}

func unprovedPass(g *gate.Gate, r *receipt.Result) string {
	if !slices.EqualFunc(g.Checks, r.Checks, func(a gate.Check, b receipt.CheckResult) bool { return a.Name == b.Name }) {
		return "its checks are not those of " + receipt.FileGate
	}
	if r.Attempt > max(g.Attempts, 1) || len(r.FailedAttempts) != max(r.Attempt-1, 0) {
		return fmt.Sprintf("it is attempt %d after %d that failed, and the gate allows %d", r.Attempt, len(r.FailedAttempts), g.Attempts)
	}
	for _, failed := range r.FailedAttempts {
		if !verdict.AllowsAnother(failed.Reasons) {
			return fmt.Sprintf("no attempt may follow attempt %d", failed.Attempt)
		}
	}
	for _, rule := range r.Rules {
		if !rule.Passed {
			return fmt.Sprintf("rule %q did not pass", rule.Name)
		}
	}
	ran := map[string]bool{}
	failed := map[string]bool{}
	for _, s := range r.Steps {
		if s.Kind == gate.KindCheck {
			ran[s.Name] = true
			failed[s.Name] = failed[s.Name] || s.ExitCode != 0 || s.TimedOut
		}
	}
	var passed int
	var blocks []*receipt.TestSummary
	for i, c := range r.Checks {
		declared := g.Checks[i]
		switch {
		case c.Outcome == receipt.CheckSkipped && (declared.Frozen != "" || len(declared.WhenChanged) > 0):
			continue
		case c.Outcome != receipt.CheckPassed:
			return fmt.Sprintf("check %q has the outcome %q", c.Name, c.Outcome)
		case !ran[c.Name]:
			return fmt.Sprintf("no step ran check %q", c.Name)
		// In a tests block, an expected failure explains an exit code.
		case declared.Tests == nil && (c.ExitCode != 0 || failed[c.Name]):
			return fmt.Sprintf("the command of check %q failed", c.Name)
		case declared.Tests != nil && c.Tests == nil:
			return fmt.Sprintf("tests %q has no results", c.Name)
		case declared.Tests != nil:
			blocks = append(blocks, c.Tests)
		}
		passed++
	}
	if passed == 0 {
		return "no check passed"
	}
	for _, proof := range r.Proof {
		lacks := func(t *receipt.TestSummary) bool { return !slices.Contains(t.Proof, proof) }
		if proof != receipt.ProofExitCode && (len(blocks) == 0 || slices.ContainsFunc(blocks, lacks)) {
			return fmt.Sprintf("its checks do not show the proof %q", proof)
		}
	}
	return ""
}
