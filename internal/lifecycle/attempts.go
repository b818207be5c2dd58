package lifecycle

import (
	"context"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/verdict"
)

// attempts follows the plan in new rooms each time, until no other attempt is
// due. The last one is left on record, to be judged.
func (j *job) attempts(ctx, graceCtx context.Context) error {
	for {
		j.try(ctx, func() error { return j.inRooms(ctx, graceCtx, (*rooms).followPlan) })
		if j.record.Attempt() >= j.gate.Attempts {
			return nil
		}
		j.closeRooms(ctx)
		v := verdict.Judge(j.gate, j.record, j.evidence.FS())
		if j.rooms == nil || !verdict.MayRetry(j.gate, j.record, v) || time.Now().After(j.rooms.deadline) {
			return nil
		}
		if err := j.nextAttempt(v); err != nil {
			return err
		}
	}
}

// nextAttempt sets the evidence of a failed attempt aside, and starts a new record and receipt.
func (j *job) nextAttempt(v verdict.Result) error {
	j.accept(v)
	v.Reasons = j.result.Reasons // these are masked
	feedback := j.mask.String(verdict.Feedback(j.gate, j.record, v, j.inputs.agentCommit.Files(), j.evidence.FS()))

	failed := *j.result
	failed.Ended = time.Now().UTC()
	failed.Teardown = receipt.Teardown{Confirmed: true, Actions: []receipt.Action{{What: "close rooms", OK: true, Detail: "the host stays for the next attempt"}}}
	if failed.Attempt > 1 && len(failed.Steps) > 0 {
		failed.Started = failed.Steps[0].Started
	}
	if err := j.evidence.SetAside(j.run.forEvidence(j.gate), &failed); err != nil {
		return err
	}

	earlier := append(slices.Clone(j.record.Earlier), receipt.FailedAttempt{Attempt: failed.Attempt, Reasons: failed.Reasons, Usage: j.record.Agent.Usage})
	j.record = &record.Record{RunFrozen: j.record.RunFrozen, Source: j.record.Source, Earlier: earlier, Spent: j.record.Spent, SharesClock: true, Offline: j.record.Offline}
	j.feedback = feedback
	j.inputs.dropPatch()
	j.shared = j.rooms.shared
	j.rooms = nil
	j.clearAttempt()
	j.progress("attempt %d failed [%s]; starting attempt %d of %d", failed.Attempt, failed.Reasons[0].Code, j.result.Attempt, j.gate.Attempts)
	if err := j.write(receipt.FileFeedback, strings.NewReader(feedback)); err != nil {
		return err
	}
	j.checkpoint()
	return nil
}

// clearAttempt takes from the receipt all that is about one attempt.
func (j *job) clearAttempt() {
	r := j.result
	r.Attempt = j.record.Attempt()
	r.FailedAttempts = j.record.Earlier
	r.Verdict = gate.Blocked
	r.Reasons = nil
	r.Warnings = slices.Clone(j.lasting)
	r.Proved = nil
	r.Steps = nil
	r.Checks = notRun(j.gate)
	r.Rules = nil
	r.Patch = nil
	r.Trace = nil
	r.Denied = nil
	r.Drift = nil
	if r.Resumed != nil {
		r.Resumed = &receipt.Resumed{Run: r.Resumed.Run}
	}
}
