package verdict

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// testsBlock judges one tests block, test by test.
type testsBlock struct {
	*judge
	check  gate.Check
	spec   *gate.Tests
	hidden record.Hidden
	pinned plan.Pinned
	room   *record.Room // the proof room

	before       []testreport.Report // of each run on the untouched commit
	failedBefore map[string]bool     // by the test's key
	released     files               // the patch's files that may_change covers
	newHidden    files               // the files that hidden_patch adds
}

func (j *judge) newTests(c gate.Check) *testsBlock {
	t := &testsBlock{judge: j, check: c, spec: c.Tests, room: j.recorded(plan.Proof), failedBefore: map[string]bool{}}
	if j.record.Source != nil {
		t.hidden = j.record.Source.Hidden[c.Name]
	}
	t.pinned = plan.NewPinned(c.Tests, j.gate.Source.Dir, t.hidden.Patched)
	t.released = newFiles(t.pinned.Released(j.record.Changed()))
	t.newHidden = newFiles(t.hidden.Added)
	t.before = reportsOf(j.recorded(plan.Baseline).Runs(gate.KindBefore, c.Name))
	for _, report := range t.before {
		for _, test := range report.Tests {
			if test.Failed {
				t.failedBefore[test.Key()] = true
			}
		}
	}
	return t
}

// result judges the block's runs in the proof room.
func (t *testsBlock) result() (receipt.CheckResult, *gate.Reason) {
	result, reason := t.testRuns()
	proof := []receipt.Proof{receipt.ProofTests}
	if result.Outcome == receipt.CheckPassed && !t.gate.Cold() {
		var seen bool
		if result, reason, seen = t.canary(result); seen {
			proof = append(proof, receipt.ProofCanary)
		}
	}
	result.Tests = t.summarize()
	if result.Outcome == receipt.CheckPassed {
		if !reportsFailure(t.report(gate.KindCheck)) && !reportsFailure(t.report(gate.KindMerged)) {
			proof = slices.Insert(proof, 0, receipt.ProofExitCode)
		}
		t.warnUnpinned()
		if t.spec.HasHidden() && !t.gate.Cold() && t.hiddenPassed() {
			proof = append(proof, receipt.ProofHidden)
		}
		result.Tests.Proof = proof
	}
	return result, reason
}

// testRuns judges all but the canary: the pinned runs, and the run on the patch as it is.
func (t *testsBlock) testRuns() (receipt.CheckResult, *gate.Reason) {
	c := t.check
	result, reason := t.weigh(c, t.room, gate.KindCheck, t.pinnedFault)
	if result.Outcome == receipt.CheckNotRun {
		return result, reason
	}
	if step, f, known := t.rewrite(); !known {
		return notRun(result), reason
	} else if f.why != "" {
		return t.failure(c, result, step, gate.TestsTampered, f)
	}
	if reason := t.replacedChange(); reason != nil {
		return notRun(result), reason
	}
	if result.Outcome != receipt.CheckPassed {
		return result, reason
	}
	if !t.gate.Cold() && len(t.before) != plan.Repeats(c) {
		return notRun(result), nil
	}
	last := t.run(gate.KindCheck)
	if !t.hiddenRan(*last.Report) {
		return notRun(result), t.noHiddenTest(last)
	}
	if t.touchesPinned() {
		last = t.run(gate.KindMerged)
		if merged, reason := t.weigh(c, t.room, gate.KindMerged, t.mergedFault); merged.Outcome == receipt.CheckNotRun {
			return notRun(result), nil
		} else if merged.Outcome != receipt.CheckPassed {
			return merged, reason
		}
	}
	if reason := t.editedUnpinnedTests(last); reason != nil {
		return notRun(result), reason
	}
	switch {
	case t.gate.Cold():
	case len(c.RedWith) > 0 && len(reportsOf(t.redRuns(c))) != plan.Repeats(c):
		return notRun(result), nil
	case len(c.RedWith) > 0 && len(t.ownTestsFixed()) == 0:
		result.Outcome = receipt.CheckFailed
		result.Detail = "none of the patch's own tests went from red to green"
		return result, t.noRegressionTest(c, last)
	case len(c.RedWith) > 0 && t.redSawItAll(c):
		return unexplained(c, result)
	case len(c.RedWith) == 0 && c.RedBefore && len(t.pinned.Among(t.record.Changed())) == len(t.record.Changed()):
		return unexplained(c, result)
	}
	return result, nil
}

// notRun takes back a result whose proof is incomplete.
func notRun(result receipt.CheckResult) receipt.CheckResult {
	result.Outcome = receipt.CheckNotRun
	result.Detail = "its proof is incomplete"
	return result
}

// run returns the block's last finished run of this kind in the proof room.
func (t *testsBlock) run(kind gate.Kind) record.Step {
	runs := t.room.Runs(kind, t.check.Name)
	if len(runs) == 0 {
		return record.Step{}
	}
	return runs[len(runs)-1]
}

func (t *testsBlock) report(kind gate.Kind) *testreport.Report { return t.run(kind).Report }

func (t *testsBlock) touchesPinned() bool {
	return slices.ContainsFunc(t.record.Changed(), t.pinned.Has)
}

// pinnedFault judges a run on the change with the pinned files as the commit has them.
func (t *testsBlock) pinnedFault(s record.Step) fault {
	f := t.reportFault(s)
	if f.why == "" {
		f = t.comparisonFault(s)
	}
	if f.why == "" {
		f = t.exitFault(s)
	}
	if f.why != "" && t.touchesPinned() {
		edits := fmt.Sprintf("the tests ran without the patch's edits to %s; if the task changes what they expect, name them in may_change",
			text.Some(t.pinned.Among(t.record.Changed())))
		f.hint = strings.TrimPrefix(f.hint+"; also, "+edits, "; also, ")
	}
	return f
}

// mergedFault judges the run on the patch as it is.
func (t *testsBlock) mergedFault(s record.Step) fault {
	f := t.reportFault(s)
	if f.why == "" {
		f = t.exitFault(s)
	}
	if f.why != "" {
		f.why = "with the patch's own test files, " + f.why
	}
	return f
}

// reportFault demands a whole report, with no failure but the expected ones.
func (t *testsBlock) reportFault(s record.Step) fault {
	if f := endFault(t.check, s); f.why != "" {
		return f
	}
	switch {
	case s.ReportProblem != "":
		return fault{why: fmt.Sprintf("its results cannot be read (exit %d): %s", s.ExitCode, s.ReportProblem)}
	case s.Report == nil && t.gate.Cold():
		return fault{fmt.Sprintf("it gave no test results (exit %d)", s.ExitCode), resultsHint(t.check)}
	case s.Report == nil:
		return fault{why: fmt.Sprintf("it gave no test results (exit %d), although it does on the untouched commit", s.ExitCode)}
	}
	if failing := keep(s.Report.Tests, t.unexpected); len(failing) > 0 {
		return fault{"these tests fail: " + text.Some(ids(failing)), t.oldFailureHint(failing, *s.Report)}
	}
	if failing := t.failMoreOften(*s.Report); len(failing) > 0 {
		return fault{why: "several tests share these ids, and more of them fail than before: " + text.Some(ids(failing))}
	}
	return fault{}
}

// failMoreOften finds the new failures that share their id with an old one.
func (t *testsBlock) failMoreOften(after testreport.Report) []testreport.Test {
	if !t.spec.IgnoreOldFailures {
		return nil
	}
	allowed := map[string]int{}
	for _, before := range t.before {
		failures := map[string]int{}
		for _, test := range before.Tests {
			if test.Failed {
				failures[test.Key()]++
				allowed[test.Key()] = max(allowed[test.Key()], failures[test.Key()])
			}
		}
	}
	return keep(after.Tests, func(test testreport.Test) bool {
		if !test.Failed || matchesAny(t.spec.MustFail, test) {
			return false
		}
		allowed[test.Key()]--
		return allowed[test.Key()] < 0
	})
}

// oldFailureHint points to ignore_old_failures when the change broke nothing.
// It is silent while the tests that red_before asks for are still red.
func (t *testsBlock) oldFailureHint(failing []testreport.Test, after testreport.Report) string {
	isNew := func(test testreport.Test) bool {
		return !t.failedBefore[test.Key()] || t.newHidden.hold(test) || matchesAny(t.spec.MustPass, test)
	}
	if slices.ContainsFunc(failing, isNew) || t.check.RedBefore && len(t.check.RedWith) == 0 && len(fixedIn(t.before, after)) == 0 {
		return ""
	}
	return "they also fail before the change; if it is not meant to fix them, set ignore_old_failures = true, and name the tests that it must fix in must_pass"
}

// unexpected reports whether a test failed that may not.
func (t *testsBlock) unexpected(test testreport.Test) bool {
	if !test.Failed || !test.LoadFailure && matchesAny(t.spec.MustFail, test) {
		return false
	}
	// A file that hidden_patch adds is not in the commit, so none of its failures is old.
	old := t.failedBefore[test.Key()] && !t.newHidden.hold(test)
	return !t.spec.IgnoreOldFailures || !old || matchesAny(t.spec.MustPass, test)
}

// exitFault demands an exit code that the report explains. While an expected
// failure is there, every exit code is explained.
func (t *testsBlock) exitFault(s record.Step) fault {
	switch {
	case slices.ContainsFunc(s.Report.Tests, func(test testreport.Test) bool { return test.Failed }) && s.ExitCode != exitKilled:
	case s.Kind == gate.KindCheck && len(s.Report.Tests) == 0 && t.bringsFirstTest():
	case s.ExitCode != 0 && len(s.Report.Tests) == 0:
		return fault{why: fmt.Sprintf("no test ran (exit %d)", s.ExitCode)}
	case s.ExitCode != 0:
		return fault{fmt.Sprintf("it exited %d, and no failed test explains that", s.ExitCode), "see its log: another part of the command failed, or the test runner crashed"}
	case s.Report.Faulty:
		return fault{why: "it exited 0, but its report counts failures or errors outside any test"}
	}
	return fault{}
}

// bringsFirstTest reports whether the commit has no test, and the patch must bring one.
func (t *testsBlock) bringsFirstTest() bool {
	return len(t.check.RedWith) > 0 && !slices.ContainsFunc(t.before, func(r testreport.Report) bool { return len(r.Tests) > 0 })
}

// comparisonFault sets a pinned run against the runs before the change, and
// against must_pass and must_fail.
func (t *testsBlock) comparisonFault(s record.Step) fault {
	after := *s.Report
	stays := func(test testreport.Test) bool { return !t.released.hold(test) }
	for _, before := range slices.Concat(t.before, []testreport.Report{{Tests: s.Declared}}) {
		d := testreport.Compare(before, after)
		if absent := keep(d.Absent, stays); len(absent) > 0 {
			return fault{why: "these tests no longer run: " + text.Some(ids(absent))}
		}
		if skipped := keep(d.Skipped, stays); len(skipped) > 0 {
			return fault{why: "these tests are now skipped: " + text.Some(ids(skipped))}
		}
	}
	if f := patternFault("must_pass", t.spec.MustPass, after, "pass", passed); f.why != "" {
		return f
	}
	failed := func(test testreport.Test) bool { return test.Failed && !test.LoadFailure }
	if f := patternFault("must_fail", t.spec.MustFail, after, "fail", failed); f.why != "" {
		return f
	}
	switch {
	case !slices.ContainsFunc(after.Tests, passed) && !t.bringsFirstTest():
		return fault{"no test ran and passed", "check that the command selects some tests"}
	case t.check.RedBefore && len(t.check.RedWith) == 0 && !t.gate.Cold() && len(fixedIn(t.before, after)) == 0:
		return fault{why: "no test that failed before the change passes now"}
	}
	return fault{}
}

func patternFault(attribute string, patterns []string, r testreport.Report, verb string, holds func(testreport.Test) bool) fault {
	for _, pattern := range patterns {
		named := keep(r.Tests, func(test testreport.Test) bool { return testreport.Match(pattern, test) })
		if len(named) == 0 {
			return fault{fmt.Sprintf("%s names %q, and no such test ran", attribute, pattern), patternHint(pattern, r)}
		}
		if wrong := keep(named, func(test testreport.Test) bool { return !holds(test) }); len(wrong) > 0 {
			return fault{why: fmt.Sprintf("these tests must %s, and did not: %s", verb, text.Some(ids(wrong)))}
		}
	}
	return fault{}
}

// patternHint helps with a pattern that names no test. It is often a part of an
// id, such as a file alone, or a path that does not start at the repository's root.
func patternHint(pattern string, r testreport.Report) string {
	wider := "*" + strings.Trim(pattern, "*") + "*"
	if near := keep(r.Tests, func(test testreport.Test) bool { return testreport.Match(wider, test) }); len(near) > 0 {
		return fmt.Sprintf("a pattern must match a whole id; %q would name %s", wider, text.Some(ids(near)))
	}
	return "the ids of the tests are in the evidence, in the folder " + receipt.DirTests
}

// fixedIn returns the tests of after that were red in every one of the earlier runs.
func fixedIn(earlier []testreport.Report, after testreport.Report) (fixed []testreport.Test) {
	for i, before := range earlier {
		now := testreport.Compare(before, after).Fixed
		if i > 0 {
			always := keys(fixed)
			now = keep(now, func(test testreport.Test) bool { return always[test.Key()] })
		}
		fixed = now
	}
	return fixed
}

// ownTestsFixed returns the tests that fail on the commit with the files of
// red_with, and pass as merged. A failure that was there anyway, in a file that
// the patch leaves alone, is not the patch's own test.
func (t *testsBlock) ownTestsFixed() []testreport.Test {
	merged := t.report(gate.KindCheck)
	if t.touchesPinned() {
		merged = t.report(gate.KindMerged)
	}
	if merged == nil {
		return nil
	}
	own := newFiles(t.record.Room(plan.Room{Role: plan.Red, With: t.check.RedWith}.ID()).Applied)
	return keep(fixedIn(reportsOf(t.redRuns(t.check)), *merged), func(test testreport.Test) bool {
		return !t.failedBefore[test.Key()] || own.hold(test)
	})
}

// hiddenRan reports whether a test ran from the hidden files, and from those of
// hidden_patch, as far as the block has them.
func (t *testsBlock) hiddenRan(r testreport.Report) bool {
	ranFrom := func(paths []string) bool {
		hidden := newFiles(paths)
		return slices.ContainsFunc(r.Tests, func(test testreport.Test) bool { return ran(test) && hidden.hold(test) })
	}
	return (len(t.spec.Hidden) == 0 || ranFrom(t.hidden.Files)) && (t.spec.HiddenPatch == "" || ranFrom(t.hidden.Patched))
}

// hiddenPassed reports whether the hidden tests prove something, and warns if
// not. The tests that a change should fix also fail before it, so only must_pass
// can tell them from the failures that ignore_old_failures is meant for.
func (t *testsBlock) hiddenPassed() bool {
	hidden := newFiles(slices.Concat(t.hidden.Files, t.hidden.Patched))
	tests := keep(t.report(gate.KindCheck).Tests, hidden.hold)
	failing := keep(tests, func(test testreport.Test) bool { return test.Failed && !matchesAny(t.spec.MustFail, test) })
	if len(failing) == 0 || slices.ContainsFunc(tests, func(test testreport.Test) bool { return matchesAny(t.spec.MustPass, test) }) {
		return true
	}
	t.warn(gate.Reasonf(gate.HiddenFailures, "%s has hidden tests that still fail, which ignore_old_failures allows: %s", block(t.check), text.Some(ids(failing))).
		WithHint("name the hidden tests that the change must fix in must_pass"))
	return false
}

func (t *testsBlock) noHiddenTest(s record.Step) *gate.Reason {
	hint := "make run select them, and build them too if they need building"
	if dir := path.Clean(t.gate.Source.Dir); dir != "." {
		hint += fmt.Sprintf("; their paths count from the repository's root, and run starts in %q", dir)
	}
	return about(t.check, s, gate.BadConfig, "ran no test from its hidden files: "+text.Some(slices.Concat(t.hidden.Files, t.hidden.Patched)), hint)
}

func matchesAny(patterns []string, test testreport.Test) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return testreport.Match(pattern, test) })
}

// ids returns the ids of tests, sorted.
func ids(tests []testreport.Test) []string {
	list := make([]string, len(tests))
	for i, test := range tests {
		list[i] = test.ID()
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func keys(tests []testreport.Test) map[string]bool {
	set := make(map[string]bool, len(tests))
	for _, test := range tests {
		set[test.Key()] = true
	}
	return set
}
