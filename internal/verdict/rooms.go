package verdict

import (
	"fmt"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/text"
)

// beforeProof judges the patch itself, and every room but the proof room.
func (j *judge) beforeProof() {
	for _, planned := range j.rooms[:len(j.rooms)-1] {
		room := j.record.Room(planned.ID())
		if planned.Role == plan.Red && !j.redRoomIsPatched(planned, room) {
			continue
		}
		if !j.setups(planned, room) {
			continue
		}
		for _, c := range planned.Checks {
			kind, judgeRuns := gate.KindRed, j.red
			if planned.Role == plan.Baseline {
				kind, judgeRuns = gate.KindBefore, j.baseline
			}
			runs := room.Runs(kind, c.Name)
			if !j.need(len(runs) == plan.Repeats(c), "the run of %s before the change", block(c)) {
				continue
			}
			if reason := judgeRuns(c, runs); reason != nil {
				j.add(*reason)
			}
		}
		if planned.Role == plan.Work {
			j.agent(room)
		}
	}
	if !j.gate.Cold() && j.need(j.record.Patch != nil, "the patch") {
		j.patch(j.record.Patch)
	}
}

func (j *judge) patch(p *record.Patch) {
	j.need(p.Saved, "the patch in the evidence")
	if len(p.Unportable) > 0 {
		j.add(gate.Reasonf(gate.UnportableChange, "a patch cannot carry the change to %s", text.List(p.Unportable)).
			WithHint("submodules and excluded paths must stay as they are"))
	}
	if !p.Withheld {
		return
	}
	reason := gate.Reasonf(gate.SecretInPatch, "the patch holds the value of a secret (%s), so it is withheld", text.List(p.Secrets)).
		WithHint("have the code read it from the environment, and rotate it if the change went anywhere else")
	if m := j.gate.Model; m != nil && slices.Contains(p.Secrets, m.KeyEnv) {
		reason = reason.WithHint(`if the endpoint needs no key and that is a placeholder, write key_env = "" in the model block`)
	}
	j.add(reason)
}

// redRoomIsPatched demands the files that red_with names. Without them a check
// would be red for want of its tests, which proves nothing.
func (j *judge) redRoomIsPatched(planned plan.Room, room *record.Room) bool {
	if len(planned.With) == 0 {
		return true
	}
	c := planned.Checks[0]
	changed := j.record.Changed()
	if j.record.Patch == nil || len(j.Reasons) > 0 || j.agentBlocked || slices.ContainsFunc(changed, glob.New(planned.With).Admits) {
		return j.need(len(room.Applied) > 0, "the files that red_with of %s names", block(c))
	}
	with := strings.Join(planned.With, ", ")
	if j.gate.Agent != nil {
		j.add(gate.Reasonf(gate.NoRegressionTest, "the agent added no test for %s: its patch has nothing in %s", block(c), with).
			WithHint("ask in the task for a test that fails without the fix, and say where it goes"))
	} else {
		j.add(gate.Reasonf(gate.NotRed, "red_with of %s matches nothing in the patch: %s", block(c), with).
			WithHint("name the tests that the patch adds, or drop red_with if they are in the commit already"))
	}
	return false
}

// setups reports whether every setup of a room succeeded.
func (j *judge) setups(planned plan.Room, room *record.Room) (ok bool) {
	ok = true
	blocked := false
	for i, setup := range j.gate.Setups {
		runs := room.Runs(gate.KindSetup, setup.Name)
		if !j.need(len(runs) == 1, "setup %q in the %s room", setup.Name, planned.Name) {
			return false
		}
		if runs[0].Succeeded() {
			ok = j.cacheHolds(i, room, runs[0]) && ok
			continue
		}
		ok = false
		reason := j.setupFailure(planned, setup, runs[0])
		if reason.Code.Verdict() == gate.Blocked {
			blocked = true
		} else if blocked {
			continue
		}
		j.add(reason)
	}
	return ok
}

func (j *judge) setupFailure(planned plan.Room, setup gate.Command, s record.Step) gate.Reason {
	if outside := j.outsideCause(s); outside != nil {
		return *outside
	}
	reason := gate.Reason{Code: gate.SetupBlocked, Log: s.Log}
	if planned.Role == plan.Proof {
		reason.Code = gate.SetupFailed
	}
	reason.Message = fmt.Sprintf("%s exited with %d in the %s room", j.describe(s), s.ExitCode, planned.Name)
	switch {
	case s.TimedOut:
		reason.Message = fmt.Sprintf("%s timed out after %s in the %s room", j.describe(s), setup.Timeout, planned.Name)
		reason.Hint = "if it needs longer, raise its timeout"
	case s.ExitCode == 127:
		reason.Hint = missingCommandHint
	}
	return j.inCacheRoom(reason, setup, s)
}

// proofRoom judges the proof room, and reports whether every check has a result
// that says something about the change.
func (j *judge) proofRoom() (checked bool) {
	planned := j.rooms[len(j.rooms)-1]
	room := j.record.Room(planned.ID())
	if !j.need(room.ID != "", "the proof room") || !j.need(slices.Equal(room.Applied, j.record.Changed()), "the patch in the proof room") {
		return false
	}
	// A cold-clone gate goes on after a failed setup, to show all that is broken.
	if !j.setups(planned, room) && !j.gate.Cold() {
		return false
	}
	blocked := j.setupWasBlocked()
	checked = !blocked
	for i, c := range planned.Checks {
		if why := plan.Skip(c, j.record.Changed(), j.record.RunFrozen); why != "" {
			j.Checks[i] = receipt.CheckResult{Name: c.Name, Outcome: receipt.CheckSkipped, Detail: why}
			continue
		}
		result, reason := j.check(c, room)
		j.Checks[i] = result
		if reason != nil && (!blocked || reason.Code.Verdict() == gate.Blocked) {
			j.add(*reason)
		}
		j.need(result.Outcome == receipt.CheckPassed, "%s", block(c))
		if result.Outcome == receipt.CheckNotRun {
			checked = false
		}
	}
	if checked && !slices.ContainsFunc(j.Checks, func(c receipt.CheckResult) bool { return c.Outcome != receipt.CheckSkipped }) {
		j.add(gate.Reasonf(gate.NoChecks, "every check was skipped, so nothing was proved").
			WithHint("keep one check without when_changed or frozen, or pass --run-frozen"))
	}
	return checked
}
