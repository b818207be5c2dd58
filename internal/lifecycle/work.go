package lifecycle

import (
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/policy"
)

// redChecks returns the checks that must fail before the change.
func (j *job) redChecks() []gate.Check {
	return slices.DeleteFunc(slices.Clone(j.gate.Checks), func(c gate.Check) bool { return !c.RedBefore })
}

// showRed runs checks that must fail, all of them, and stops the gate unless they all do.
func (j *job) showRed(r room, checks []gate.Check) (stopped error) {
	if j.red == nil {
		j.red = map[string][]policy.Attempt{}
	}
	for _, c := range checks {
		attempts, err := j.attempts(r, gate.KindRed, c)
		if err != nil {
			return err
		}
		j.red[c.Name] = attempts
		if reason := policy.JudgeRed(c, attempts); reason != nil {
			j.addReason(*reason)
			stopped = errStopped
		}
	}
	return stopped
}

// workWithAgent is the work room of an agent gate: setup, the red checks, the
// agent, and the patch, which is kept however the agent ends.
func (j *job) workWithAgent() error {
	r, err := j.open(gate.WorkRoom)
	if err != nil {
		return err
	}
	err = j.setUp(r)
	fingerprint := j.takeFingerprint(r)
	if err != nil {
		return err
	}
	if err := j.showRed(r, j.redChecks()); err != nil {
		return err
	}
	var stopped error
	if err := j.runAgent(r); err != nil {
		j.guard(func() error { return err })
		stopped, j.cutShort = errStopped, gate.VerdictOf(j.reasons()) == gate.Blocked
	}
	if !j.agentRan {
		return stopped
	}
	fingerprint()
	if err := j.collect(r); err != nil {
		return err
	}
	j.aside.Go(func() { _ = r.Close(j.linger) }) // closeRooms asks again
	if stopped != nil {
		return stopped
	}
	return j.excuseIdleAgent()
}

// workWithPatch shows the red checks of an existing change to be red. Setup may
// build the tests, so each red_with has a room of its own, patched before setup.
func (j *job) workWithPatch() error {
	for checks := j.redChecks(); len(checks) > 0; {
		with := checks[0].RedWith
		same := func(c gate.Check) bool { return slices.Equal(c.RedWith, with) }
		group := slices.DeleteFunc(slices.Clone(checks), func(c gate.Check) bool { return !same(c) })
		if err := j.redRoom(with, group); err != nil {
			return err
		}
		checks = slices.DeleteFunc(checks, same)
	}
	return nil
}

func (j *job) redRoom(with []string, checks []gate.Check) error {
	r, err := j.open(gate.WorkRoom)
	if err != nil {
		return err
	}
	if len(with) > 0 {
		tests, err := j.patch.Subset(j.wall, with)
		if err != nil {
			return gate.ReasonOf(err, gate.BadSource)
		}
		defer tests.Close()
		if len(tests.Facts.Paths) == 0 {
			// The check would be red for want of its tests, which proves nothing.
			return gate.Reasonf(gate.NotRed, "red_with of check %q matches nothing in the patch: %s", checks[0].Name, strings.Join(with, ", ")).
				WithHint("name the tests that the patch adds, or drop red_with if they are in the commit already")
		}
		if err := r.Apply(j.wall, tests.File, false); err != nil {
			return err
		}
	}
	err = j.setUp(r)
	fingerprint := j.takeFingerprint(r)
	if err == nil {
		err = j.showRed(r, checks)
	}
	fingerprint()
	if err != nil {
		return err
	}
	return r.Close(j.linger)
}
