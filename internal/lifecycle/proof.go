package lifecycle

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/policy"
	"gatekeeper/internal/receipt"
)

// prove is the proof room: the commit and the patch alone, setup, and every check.
func (j *job) prove(r room) error {
	j.result.WorkDir = r.Dir
	if len(j.facts.Patch.Paths) > 0 {
		if err := r.Apply(j.wall, j.patch.File, j.gate.Source.CommitPatch); err != nil {
			return err
		}
	}
	err := j.setUp(r)
	fingerprint := j.takeFingerprint(r)
	if err != nil {
		return err
	}
	if j.gate.Fingerprint != nil {
		fingerprint() // it is judged, so no check may change it first
	}
	for i, c := range j.gate.Checks {
		if why := policy.Skip(c, j.facts.Patch.Paths, j.shared.RunFrozen); why != "" {
			j.result.Checks[i] = receipt.CheckResult{Name: c.Name, Outcome: receipt.CheckSkipped, Detail: why}
			continue
		}
		attempts, err := j.attempts(r, gate.KindCheck, c)
		if err != nil {
			j.noteCutShort(&j.result.Checks[i])
			return err
		}
		result, reason := policy.JudgeCheck(c, j.red[c.Name], attempts)
		if reason == nil && c.RedBefore && policy.RedSawItAll(c, j.facts.Patch.Paths) {
			result, reason = policy.Unexplained(result)
		}
		result.Detail = j.mask.String(result.Detail)
		j.result.Checks[i] = result
		if reason != nil {
			j.addReason(*reason)
		}
	}
	j.facts.Fingerprint = fingerprint()
	if err := j.wall.Err(); err != nil {
		return err
	}
	j.proved = true
	return nil
}

// noteCutShort gives a check what is known of the run of it that was stopped.
func (j *job) noteCutShort(c *receipt.CheckResult) {
	steps := j.result.Steps
	if len(steps) == 0 {
		return
	}
	if last := steps[len(steps)-1]; last.Kind == gate.KindCheck && last.Name == c.Name {
		c.ExitCode, c.Seconds, c.Log = last.ExitCode, last.Seconds, last.Log
		if last.TimedOut {
			c.Outcome, c.Detail = receipt.CheckFailed, "the wall clock ran out"
		}
	}
}
