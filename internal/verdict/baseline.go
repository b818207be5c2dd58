package verdict

import (
	"fmt"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// baseline returns nil when a tests block's runs on the untouched commit give
// something to compare the change with.
func (j *judge) baseline(c gate.Check, runs []record.Step) *gate.Reason {
	t := j.newTests(c)
	mustBeRed := c.RedBefore && len(c.RedWith) == 0
	var green []record.Step
	for _, s := range runs {
		if reason := t.unusable(s, mustBeRed); reason != nil {
			return reason
		}
		if !slices.ContainsFunc(s.Report.Tests, func(test testreport.Test) bool {
			return test.Failed && (test.LoadFailure || !matchesAny(t.spec.MustFail, test))
		}) {
			green = append(green, s)
		}
	}
	switch {
	case !mustBeRed || len(green) == 0:
		return nil
	case len(green) < len(runs):
		return about(c, green[0], gate.Flaky, fmt.Sprintf("is flaky: it passed %d of %d runs before the change", len(green), len(runs)), flakyHint)
	}
	return about(c, green[0], gate.NotRed, "has no failing test before the change, so passing after it would prove nothing",
		"commit a test that fails without the change (for the change's own tests, use red_with), or remove red_before")
}

// unusable says why one run on the untouched commit cannot serve as a baseline.
func (t *testsBlock) unusable(s record.Step, mustBeRed bool) *gate.Reason {
	c := t.check
	failed := s.ExitCode != 0 || reportsFailure(s.Report)
	if reason := t.notItsOwnEnd(c, s, failed); reason != nil {
		if mustBeRed {
			return reason
		}
		if outside := t.outsideCause(s); outside != nil {
			return outside
		}
		f := endFault(c, s)
		if f.why == "" {
			f.why = "it was killed"
		}
		return about(c, s, gate.BadConfig, "gave no test results on the untouched commit: "+f.why, f.hint)
	}
	switch {
	case s.ReportProblem != "":
		return about(c, s, gate.BadConfig, "left results on the untouched commit that cannot be read: "+s.ReportProblem, resultsHint(c))
	case s.Report == nil:
		return about(c, s, gate.BadConfig, fmt.Sprintf("gave no test results on the untouched commit (exit %d)", s.ExitCode), resultsHint(c))
	case len(s.Report.Tests) == 0 && len(c.RedWith) == 0:
		code := gate.BadConfig
		if mustBeRed {
			code = gate.NotRed
		}
		return about(c, s, code, "ran no test on the untouched commit", "check that the command selects some tests; if the change brings the first ones, name them in red_with")
	}
	if passing := keep(s.Report.Tests, func(test testreport.Test) bool { return passed(test) && matchesAny(t.spec.MustFail, test) }); len(passing) > 0 {
		return about(c, s, gate.BadConfig, "has tests in must_fail that pass on the untouched commit: "+text.Some(ids(passing)),
			"must_fail is for tests that no right answer passes, such as one that expects a wrong value")
	}
	// Hidden tests that do not load yet get their chance after the change.
	loaded := !slices.ContainsFunc(s.Report.Tests, func(test testreport.Test) bool { return test.LoadFailure })
	if loaded && !t.hiddenRan(*s.Report) {
		return t.noHiddenTest(s)
	}
	return nil
}
