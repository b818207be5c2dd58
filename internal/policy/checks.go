package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// Attempt is one run of a check.
type Attempt struct {
	Step      receipt.Step
	Report    []byte // its junit file
	ReportErr error  // why that could not be read; [fs.ErrNotExist] when it was not written
}

// ended reports whether the attempt's end was seen.
func (a Attempt) ended() bool { return a.Step.ExitCode >= 0 || a.Step.TimedOut }

func (a Attempt) notFound() bool { return a.Step.ExitCode == 126 || a.Step.ExitCode == 127 }

// blame makes a reason that points at the attempt's log.
func (a Attempt) blame(code gate.Code, c gate.Check, what, hint string) *gate.Reason {
	return &gate.Reason{Code: code, Message: fmt.Sprintf("check %q %s", c.Name, what), Hint: hint, Log: a.Step.Log}
}

const (
	notFoundHint = "install the command in a setup block, or through the host's packages or tools"
	flakyHint    = "a result that changes from run to run proves nothing: mend the test, then run the gate again"
)

// Skip says why a check is not to run, or "" if it is.
func Skip(c gate.Check, changed []string, runFrozen bool) (why string) {
	switch {
	case c.Frozen != "" && !runFrozen:
		return "frozen: " + c.Frozen
	case len(c.WhenChanged) > 0 && !slices.ContainsFunc(changed, glob.New(c.WhenChanged).Match):
		return "the patch touches none of " + strings.Join(c.WhenChanged, ", ")
	}
	return ""
}

// JudgeRed returns nil when every run before the change was properly red: the
// command was found, ran to its end and failed.
func JudgeRed(c gate.Check, red []Attempt) *gate.Reason {
	if len(red) == 0 && c.RedBefore {
		return Attempt{}.blame(gate.NotRed, c, "did not run before the change", "")
	}
	var green []Attempt
	for _, a := range red {
		switch {
		case a.Step.TimedOut:
			return a.blame(gate.NotRed, c, fmt.Sprintf("timed out after %s before the change, which does not count as red", c.Timeout),
				"raise its timeout; if the bug is a hang, make the test itself fail on it")
		case !a.ended():
			return a.blame(gate.NotRed, c, "did not finish before the change", "")
		case a.notFound():
			return a.blame(gate.NotRed, c, fmt.Sprintf("could not start its command before the change (exit %d), which does not count as red", a.Step.ExitCode),
				notFoundHint+"; if the patch brings it, name it in red_with")
		case c.JUnit != "" && a.ReportErr != nil && !errors.Is(a.ReportErr, fs.ErrNotExist):
			return a.blame(gate.NotRed, c, fmt.Sprintf("left a report before the change that cannot be read: %s: %v", c.JUnit, a.ReportErr), "")
		case a.Step.ExitCode == 0 && (c.JUnit == "" || !reportsFailure(a.Report)):
			green = append(green, a)
		}
	}
	switch len(green) {
	case 0:
		return nil
	case len(red):
		return green[0].blame(gate.NotRed, c, "already passes before the change, so passing after it would prove nothing",
			"commit a test that fails without the change (for a patch's own tests, use red_with), or remove red_before")
	}
	return green[0].blame(gate.Flaky, c, fmt.Sprintf("is flaky: it passed %d of %d runs before the change", len(green), len(red)), flakyHint)
}

// JudgeCheck weighs a check's runs in the proof room. The reason is nil only
// when it passed, as often as it is to be repeated.
func JudgeCheck(c gate.Check, red, green []Attempt) (receipt.CheckResult, *gate.Reason) {
	result := receipt.CheckResult{Name: c.Name, ExitCode: -1}
	var before []testreport.Report
	for _, a := range red {
		if c.JUnit != "" {
			r, _ := testreport.ReadJUnit(a.Report) // a crash may have cut it short: what it does name still counts
			before = append(before, r)
		}
	}
	var shown Attempt
	var passed, failed int
	var hint string
	for _, a := range green {
		result.Seconds += a.Step.Seconds
		if failed == 0 {
			shown, result.ExitCode, result.Log = a, a.Step.ExitCode, a.Step.Log
		}
		if !a.ended() {
			continue
		}
		if why, advice := fault(c, before, a); why == "" {
			passed++
		} else if failed++; failed == 1 {
			result.Detail, hint = why, advice
		}
	}
	switch {
	case failed > 0 && passed > 0:
		result.Outcome = receipt.CheckFlaky
		result.Detail = fmt.Sprintf("it passed %d of %d runs; the first to fail: %s", passed, passed+failed, result.Detail)
		return result, shown.blame(gate.Flaky, c, "is flaky: "+result.Detail, flakyHint)
	case failed > 0:
		result.Outcome = receipt.CheckFailed
		return result, shown.blame(gate.CheckFailed, c, "failed: "+result.Detail, hint)
	case passed < max(c.Repeat, 1):
		result.Outcome, result.Detail = receipt.CheckNotRun, "the run ended first"
		return result, shown.blame(gate.Unfinished, c, "did not finish", "")
	}
	result.Outcome = receipt.CheckPassed
	return result, nil
}

// RedSawItAll reports whether a check's red run already had the whole change.
func RedSawItAll(c gate.Check, changed []string) bool {
	with := glob.New(c.RedWith)
	return !slices.ContainsFunc(changed, func(path string) bool { return !with.Admits(path) })
}

// Unexplained takes back the pass of a check that was red on the very same files.
func Unexplained(result receipt.CheckResult) (receipt.CheckResult, *gate.Reason) {
	result.Outcome, result.Detail = receipt.CheckFlaky, "it went from red to green on the very same files"
	return result, &gate.Reason{
		Code: gate.Flaky, Message: fmt.Sprintf("check %q is flaky: %s", result.Name, result.Detail), Log: result.Log,
		Hint: "the change is empty, or red_with covers all of it: look for what else the check depends on, such as time or its folder",
	}
}

// fault says why one run in the proof room failed, or "" if it passed.
func fault(c gate.Check, before []testreport.Report, a Attempt) (why, hint string) {
	switch {
	case a.Step.TimedOut:
		return fmt.Sprintf("timed out after %s", c.Timeout), "if it is only slow, raise its timeout or limits.command_timeout"
	case a.notFound():
		return fmt.Sprintf("exit %d, command not found or not executable", a.Step.ExitCode), notFoundHint
	case a.Step.ExitCode != 0:
		why = fmt.Sprintf("exit %d", a.Step.ExitCode)
		if r, _ := testreport.ReadJUnit(a.Report); len(r.Failed()) > 0 {
			why += ", with failures in " + text.Some(r.Failed())
		}
		return why, ""
	case c.JUnit == "":
		return "", ""
	case errors.Is(a.ReportErr, fs.ErrNotExist):
		return fmt.Sprintf("it wrote no report to %s", c.JUnit), "junit is relative to the folder where commands start"
	case a.ReportErr != nil:
		return fmt.Sprintf("cannot read %s: %v", c.JUnit, a.ReportErr), ""
	}
	r, err := testreport.ReadJUnit(a.Report)
	if err != nil {
		return fmt.Sprintf("%s is not a JUnit report: %v", c.JUnit, err), ""
	}
	if failed := r.Failed(); len(failed) > 0 {
		return fmt.Sprintf("it exited 0, but %s holds failures in %s", c.JUnit, text.Some(failed)), ""
	}
	if r.Faulty {
		return fmt.Sprintf("it exited 0, but %s reports failures or errors", c.JUnit), ""
	}
	if lost := r.Lost(before); lost != "" {
		return lost, "every test of the red run must still run: a change may not delete, rename or skip one"
	}
	if !slices.ContainsFunc(r.Tests, func(t testreport.Test) bool { return !t.Skipped }) {
		return fmt.Sprintf("it exited 0, but %s shows that no test ran", c.JUnit), "check that the command selects some tests"
	}
	return "", ""
}

func reportsFailure(data []byte) bool {
	r, _ := testreport.ReadJUnit(data)
	return r.Faulty || len(r.Failed()) > 0
}
