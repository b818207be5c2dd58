package verdict

import (
	"fmt"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// red returns nil when every run before the change was properly red: the
// command was found, ran to its own end and failed.
func (j *judge) red(c gate.Check, runs []record.Step) *gate.Reason {
	var green []record.Step
	for _, s := range runs {
		failed := s.ExitCode != 0 || reportsFailure(s.Report)
		if reason := j.notItsOwnEnd(c, s, failed); reason != nil {
			return reason
		}
		switch {
		case s.ReportProblem != "":
			return about(c, s, gate.NotRed, "left a report before the change that cannot be read: "+s.ReportProblem,
				"without the whole report, a test that the change deletes could not be missed")
		case c.Tests != nil && s.Report == nil:
			return about(c, s, gate.NotRed, "gave no test results on the commit with the patch's tests", resultsHint(c))
		case !failed || c.Tests != nil && !reportsFailure(s.Report):
			green = append(green, s)
		case s.Report != nil && len(s.Report.Tests) == 0:
			return about(c, s, gate.NotRed, "ran no test before the change, which does not count as red",
				"commit the failing test, or name the files that bring it in red_with")
		}
	}
	switch {
	case len(green) == 0:
		return nil
	case len(green) < len(runs):
		return about(c, green[0], gate.Flaky, fmt.Sprintf("is flaky: it passed %d of %d runs before the change", len(green), len(runs)), flakyHint)
	case j.gate.Agent != nil && len(c.RedWith) > 0:
		return j.noRegressionTest(c, green[0])
	}
	return about(c, green[0], gate.NotRed, "already passes before the change, so passing after it would prove nothing",
		"commit a test that fails without the change (for a patch's own tests, use red_with), or remove red_before")
}

// noRegressionTest says that the change's own tests do not show its effect. That
// is an agent's fault. For a given patch it may be the gate's.
func (j *judge) noRegressionTest(c gate.Check, s record.Step) *gate.Reason {
	const what = "has no test among the patch's own that fails without the rest of the patch and passes with it"
	if j.gate.Agent != nil {
		return about(c, s, gate.NoRegressionTest, what, "ask in the task for a test that fails without the fix")
	}
	return about(c, s, gate.NotRed, what, "check that red_with names the patch's tests, and only those")
}

func reportsFailure(r *testreport.Report) bool {
	return r != nil && (r.Faulty || slices.ContainsFunc(r.Tests, func(t testreport.Test) bool { return t.Failed }))
}

// fault is why one run in the proof room failed. The zero fault is a pass.
type fault struct{ why, hint string }

// check weighs a check's runs in the proof room. Its outcome is passed only when
// it passed as often as it is to be repeated.
func (j *judge) check(c gate.Check, room *record.Room) (receipt.CheckResult, *gate.Reason) {
	if c.Tests != nil {
		return j.newTests(c).result()
	}
	red := j.redRuns(c)
	result, reason := j.weigh(c, room, gate.KindCheck, func(s record.Step) fault { return checkFault(c, red, s) })
	if result.Outcome == receipt.CheckPassed && plan.HasRedRun(c) && j.redSawItAll(c) {
		return unexplained(c, result)
	}
	return result, reason
}

func (j *judge) weigh(c gate.Check, room *record.Room, kind gate.Kind, faultOf func(record.Step) fault) (receipt.CheckResult, *gate.Reason) {
	result := NotRun(c)
	var shown record.Step
	var first fault
	var outside *gate.Reason
	var passed, failed int
	for _, s := range room.Steps {
		if s.Kind != kind || s.Name != c.Name {
			continue
		}
		result.Seconds += s.Seconds
		if failed == 0 {
			shown = s
			result.ExitCode = s.ExitCode
			result.Log = s.Log
		}
		if !s.Finished {
			continue
		}
		f := faultOf(s)
		if s.PassedLimit != "" {
			f = fault{why: "it " + j.passedLimit(s)}
		}
		if f.why == "" {
			passed++
			continue
		}
		if failed++; failed == 1 {
			first = f
			outside = j.outsideCause(s)
		}
	}
	switch {
	case failed > 0 && passed > 0 && outside == nil:
		result.Outcome = receipt.CheckFlaky
		result.Detail = fmt.Sprintf("it passed %d of %d runs; the first to fail: %s", passed, passed+failed, first.why)
		return result, about(c, shown, gate.Flaky, "is flaky: "+result.Detail, flakyHint)
	case failed > 0:
		return j.failure(c, result, shown, gate.CheckFailed, first)
	case passed == plan.Repeats(c):
		result.Outcome = receipt.CheckPassed
		result.Detail = ""
	case shown.TimedOut: // the run's errors hold the reason
		result.Outcome = receipt.CheckFailed
		result.Detail = "the wall clock ran out"
	}
	return result, nil
}

// failure fails a check on one of its runs. It blames the change, unless
// something outside broke that run.
func (j *judge) failure(c gate.Check, result receipt.CheckResult, s record.Step, code gate.Code, f fault) (receipt.CheckResult, *gate.Reason) {
	result.Outcome = receipt.CheckFailed
	result.Detail = f.why
	result.Log = s.Log
	if outside := j.outsideCause(s); outside != nil {
		return result, outside
	}
	return result, about(c, s, code, "failed: "+f.why, f.hint)
}

// redSawItAll reports whether a check's red run already had the whole change.
func (j *judge) redSawItAll(c gate.Check) bool {
	with := glob.New(c.RedWith)
	return !slices.ContainsFunc(j.record.Changed(), func(path string) bool { return !with.Admits(path) })
}

// unexplained takes back the pass of a check that was red on the very same files.
func unexplained(c gate.Check, result receipt.CheckResult) (receipt.CheckResult, *gate.Reason) {
	result.Outcome = receipt.CheckFlaky
	result.Detail = "it went from red to green on the very same files"
	return result, &gate.Reason{
		Code: gate.Flaky, Message: block(c) + " is flaky: " + result.Detail, Log: result.Log,
		Hint: "the change is empty, or holds only tests: look for what else the check depends on, such as time or its folder",
	}
}

// endFault is the fault of a run that was not allowed to end, or never began.
func endFault(c gate.Check, s record.Step) fault {
	switch {
	case s.TimedOut:
		return fault{fmt.Sprintf("timed out after %s", c.Timeout), "if it is only slow, raise its timeout or limits.command_timeout"}
	case notFound(s):
		return fault{fmt.Sprintf("exit %d, its command could not start", s.ExitCode), notStartedHint(c.Command, s)}
	case s.Stopped || s.ExitCode < 0:
		return fault{why: "it was stopped"}
	}
	return fault{}
}

func checkFault(c gate.Check, red []record.Step, s record.Step) fault {
	if f := endFault(c, s); f.why != "" {
		return f
	}
	var failures []string
	if s.Report != nil {
		failures = s.Report.Failed()
	}
	switch {
	case s.ExitCode != 0 && len(failures) > 0:
		return fault{why: fmt.Sprintf("exit %d, with failures in %s", s.ExitCode, text.Some(failures))}
	case s.ExitCode != 0:
		return fault{why: fmt.Sprintf("exit %d", s.ExitCode)}
	case c.JUnit == "":
		return fault{}
	case s.ReportProblem != "":
		return fault{why: s.ReportProblem}
	case s.Report == nil:
		return fault{"it wrote no report to " + c.JUnit, "junit is relative to the folder where commands start"}
	case len(failures) > 0:
		return fault{why: fmt.Sprintf("it exited 0, but %s holds failures in %s", c.JUnit, text.Some(failures))}
	case s.Report.Faulty:
		return fault{why: fmt.Sprintf("it exited 0, but %s reports failures or errors", c.JUnit)}
	}
	if lost := s.Report.Lost(reportsOf(red)); lost != "" {
		return fault{lost, "every test of the red run must still run: a change may not delete, rename or skip one"}
	}
	if !slices.ContainsFunc(s.Report.Tests, ran) {
		return fault{fmt.Sprintf("it exited 0, but %s shows that no test ran", c.JUnit), "check that the command selects some tests"}
	}
	return fault{}
}

func reportsOf(runs []record.Step) (reports []testreport.Report) {
	for _, s := range runs {
		if s.Report != nil {
			reports = append(reports, *s.Report)
		}
	}
	return reports
}

// ran reports whether an entry of a report is a test that was run.
func ran(t testreport.Test) bool { return !t.LoadFailure && (t.Failed || !t.Skipped) }

func passed(t testreport.Test) bool { return ran(t) && !t.Failed }
