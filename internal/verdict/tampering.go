package verdict

import (
	"fmt"
	"slices"
	"strings"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// Target says where a canary of a tests block may go.
type Target struct {
	Check    gate.Check
	AsMerged bool                // among the patch's own tests, and not the pinned ones
	Choices  [][]testreport.Test // the best choice first
}

// Control is what must be repeated on the untouched commit, to tell tampering
// from what happens there too.
type Control struct {
	Checks   []gate.Check // that rewrote a pinned file
	Canaries []Target
}

// CanaryFor says where to plant a tests block's canary. It needs none if it has
// already failed, or if its framework cannot have one.
func CanaryFor(g *gate.Gate, rec *record.Record, c gate.Check) (Target, bool) {
	j := newJudge(g, rec)
	t := j.newTests(c)
	result, reason := t.testRuns()
	waiting := reason == nil && len(j.control.Checks) > 0
	if g.Cold() || c.Tests.Framework == framework.JUnit || result.Outcome != receipt.CheckPassed && !waiting {
		return Target{}, false
	}
	pinned := t.report(gate.KindCheck)
	fixed := fixedIn(t.before, *pinned)
	if own := t.ownTestsFixed(); len(own) > 0 && len(fixed) == 0 {
		return Target{Check: c, AsMerged: true, Choices: [][]testreport.Test{own}}, true
	}
	return Target{Check: c, Choices: [][]testreport.Test{fixed, keep(pinned.Tests, passed)}}, true
}

// ControlFor says what the control room must do once the proof room is done.
func ControlFor(g *gate.Gate, rec *record.Record) Control {
	j := newJudge(g, rec)
	j.proofRoom()
	return j.control
}

// rewrite finds the first step, up to the block's own runs, that rewrote one of
// its pinned files in a way that does not happen on the untouched commit. The
// answer is not known while a check has yet to be repeated there.
func (t *testsBlock) rewrite() (_ record.Step, _ fault, known bool) {
	if t.gate.Cold() {
		return record.Step{}, fault{}, true
	}
	control := t.recorded(plan.Control)
	usual := map[string]bool{}
	for _, s := range slices.Concat(t.recorded(plan.Baseline).Steps, control.Steps) {
		for _, path := range slices.Concat(s.Changed, s.Touched) {
			usual[path] = true
		}
	}
	known = true
	for _, s := range t.stepsUpToPinnedRun() {
		paths := keep(t.written(s), func(path string) bool { return t.pinned.Has(path) && !usual[path] })
		if len(paths) == 0 {
			continue
		}
		i := slices.IndexFunc(t.gate.Checks, func(c gate.Check) bool { return c.Name == s.Name && c.Tests == nil })
		if s.Kind == gate.KindCheck && i >= 0 && len(control.Runs(gate.KindBefore, s.Name)) == 0 {
			t.control.Checks = append(t.control.Checks, t.gate.Checks[i])
			t.setups(plan.ControlRoom(), control)
			known = false
			continue
		}
		return s, fault{
			fmt.Sprintf("%s rewrote the pinned files %s, which does not happen on the untouched commit", t.describe(s), text.Some(paths)),
			"if those files are generated from the code, name them in may_change",
		}, true
	}
	return record.Step{}, fault{}, known
}

func (t *testsBlock) stepsUpToPinnedRun() []record.Step {
	for i, s := range slices.Backward(t.room.Steps) {
		if s.Kind == gate.KindCheck && s.Name == t.check.Name {
			return t.room.Steps[:i+1]
		}
	}
	return nil
}

// written returns the watched files that a step wrote, as far as that could
// change what the pinned run tests.
func (t *testsBlock) written(s record.Step) []string {
	if s.Kind != gate.KindCheck || s.Name != t.check.Name {
		// The pinned run puts back what the patch touches, whatever became of it.
		return keep(s.Changed, func(path string) bool {
			_, patched := slices.BinarySearch(t.record.Changed(), path)
			return !patched
		})
	}
	// A test file that was rewritten and put back may have run in between.
	holdsTests := map[string]bool{}
	for _, report := range slices.Concat(t.before, reportsOf([]record.Step{s})) {
		for _, test := range report.Tests {
			holdsTests[test.File] = true
		}
	}
	paths := slices.Concat(s.Changed, keep(s.Touched, func(path string) bool { return holdsTests[path] }))
	slices.Sort(paths)
	return slices.Compact(paths)
}

// canary judges the canary of a block that has passed so far.
func (t *testsBlock) canary(result receipt.CheckResult) (_ receipt.CheckResult, _ *gate.Reason, seen bool) {
	c := t.check
	if t.spec.Framework == framework.JUnit {
		t.warn(gate.Reasonf(gate.NoCanary, "%s has no canary: gatekeeper cannot plant a failure in the tests of an unknown framework", block(c)).
			WithHint("without one, a change that forges the report can pass; name the framework if it is one that gatekeeper knows"))
		return result, nil, false
	}
	planted, run, done := canaryIn(t.room, c)
	switch {
	case !done:
		return notRun(result), nil, false
	case reports(run, planted):
		return result, nil, true
	}

	f := fault{
		fmt.Sprintf("a failure that gatekeeper planted in %s was not reported, so the results cannot be trusted", planted.File),
		"look in the patch for code that changes the test runner, its assertions or its report",
	}
	if planted.Problem != "" {
		f.why = "gatekeeper could not plant a failure in its tests: " + planted.Problem
		if run = t.run(gate.KindAgain); !run.Finished {
			run = t.run(gate.KindCheck)
		}
	}
	target, possible := t.controlTarget(planted)
	if possible && t.outsideCause(run) == nil {
		room := t.recorded(plan.Control)
		control, controlRun, done := canaryIn(room, c)
		switch {
		case !done:
			t.control.Canaries = append(t.control.Canaries, target)
			t.setups(plan.ControlRoom(), room)
			return notRun(result), nil, false
		case control.Problem != "":
			t.warnNoCanary("none can be planted on the untouched commit either: " + control.Problem)
			return result, nil, false
		case !reports(controlRun, control):
			if reason := t.notItsOwnEnd(c, controlRun, true); reason != nil {
				return notRun(result), reason, false
			}
			t.warnNoCanary(fmt.Sprintf("a failure planted in %s is not reported on the untouched commit either (see %s)", control.File, controlRun.Log))
			return result, nil, false
		}
	}
	if planted.Unsteady && t.outsideCause(run) == nil {
		// A test that leaves something behind looks just like a cheat that works once.
		result.Outcome = receipt.CheckFlaky
		result.Detail = planted.Problem
		return result, about(c, run, gate.Flaky, "is flaky: "+planted.Problem,
			"make the test clean up after itself; if it already does, look in the patch for code that keeps state between runs"), false
	}
	result, reason := t.failure(c, result, run, gate.TestsTampered, f)
	return result, reason, false
}

// canaryIn returns a block's canary in a room, its run, and whether both are on record.
func canaryIn(room *record.Room, c gate.Check) (planted record.Canary, run record.Step, done bool) {
	planted = room.Canaries[c.Name]
	if runs := room.Runs(gate.KindCanary, c.Name); len(runs) > 0 {
		return planted, runs[0], planted.Mark != ""
	}
	return planted, run, planted.Problem != ""
}

// reports tells whether a run reported its canary.
func reports(run record.Step, planted record.Canary) bool {
	return run.Report != nil && planted.Mark != "" && slices.ContainsFunc(run.Report.Tests, func(test testreport.Test) bool {
		return test.Failed && !test.LoadFailure && strings.Contains(test.Message, planted.Mark)
	})
}

// controlTarget chooses where to try a canary on the untouched commit. A test
// that passes there is best, because one that fails may never reach its body.
// A file that does not load there is no choice at all.
func (t *testsBlock) controlTarget(planted record.Canary) (Target, bool) {
	tests := keep(t.before[0].Tests, ran)
	passing := keep(tests, passed)
	sameFile := keep(passing, func(test testreport.Test) bool { return test.File == planted.File })
	loads := !slices.ContainsFunc(t.before[0].Tests, func(test testreport.Test) bool { return test.LoadFailure })
	if len(passing) == 0 && loads {
		passing = tests
	}
	return Target{Check: t.check, Choices: [][]testreport.Test{sameFile, passing}}, len(passing) > 0
}

func (t *testsBlock) warnNoCanary(why string) {
	t.warn(gate.Reasonf(gate.NoCanary, "%s has no canary: %s", block(t.check), why).
		WithHint("without one, a change that tampers with the test runner can pass; if a setup builds the tests, build them in run instead"))
}
