package verdict

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// feedbackText is how many bytes of one log or one message the agent is told.
const feedbackText = 4 << 10

// Feedback returns what the task gains after an attempt that failed. Of v, the
// reasons must be masked already. agentFiles are the paths that the agent gets.
func Feedback(g *gate.Gate, rec *record.Record, v Result, agentFiles []string, evidence fs.FS) string {
	var out strings.Builder
	fmt.Fprintf(&out, "## Attempt %d failed\n\nThis is attempt %d of %d. It starts from the untouched commit, without the changes of the last one.\n",
		rec.Attempt(), rec.Attempt()+1, g.Attempts)
	if slices.ContainsFunc(g.Checks, func(c gate.Check) bool { return c.Tests != nil && c.Tests.HasHidden() }) {
		newJudge(g, rec).tellNames(&out, v.Checks, agentFiles)
		return out.String()
	}
	failures := keep(v.Reasons, func(r gate.Reason) bool { return r.Code.Verdict() == gate.Fail })
	for i, reason := range failures {
		fmt.Fprintf(&out, "\n- %s\n", text.Line(fmt.Sprintf("%.*s", feedbackText, reason.Message)))
		if end := logEnd(evidence, reason.Log); end != "" && i < text.Listed {
			fmt.Fprintf(&out, "\n  The end of its log:\n\n      %s\n", strings.ReplaceAll(end, "\n", "\n      "))
		}
	}
	return out.String()
}

// tellNames is the feedback in a gate with hidden tests. The patch's code has
// run beside them, so nothing that it could have written is passed on.
func (j *judge) tellNames(out io.Writer, results []receipt.CheckResult, agentFiles []string) {
	var hiddenPaths []string
	for _, h := range j.record.Source.Hidden {
		hiddenPaths = slices.Concat(hiddenPaths, h.Files, h.Patched)
	}
	hidden := newFiles(hiddenPaths)
	visible := newFiles(agentFiles)
	for i, c := range j.gate.Checks {
		if results[i].Outcome != receipt.CheckFailed {
			continue
		}
		fmt.Fprintf(out, "\n- %s failed\n", block(c))
		failing := map[string]bool{}
		for _, report := range reportsOf(j.recorded(plan.Proof).Runs(gate.KindCheck, c.Name)) {
			for _, test := range keep(report.Tests, j.failsUnexpectedly(c)) {
				failing[test.Key()] = true
			}
		}
		// The names are taken from the runs on the untouched commit, which the patch cannot forge.
		var named []testreport.Test
		for _, report := range reportsOf(slices.Concat(j.recorded(plan.Baseline).Runs(gate.KindBefore, c.Name), j.recorded(plan.Work).Runs(gate.KindRed, c.Name))) {
			for _, test := range report.Tests {
				if failing[test.Key()] && visible.hold(test) && !hidden.hold(test) {
					named = append(named, withoutParameters(test))
				}
			}
		}
		if len(named) > 0 {
			fmt.Fprintf(out, "  - these tests fail: %s\n", text.Some(ids(named)))
		}
	}
}

func (j *judge) failsUnexpectedly(c gate.Check) func(testreport.Test) bool {
	if c.Tests != nil {
		return j.newTests(c).unexpected
	}
	return func(test testreport.Test) bool { return test.Failed }
}

// withoutParameters leaves out the name of a case or a subtest, which may come from a hidden file.
func withoutParameters(test testreport.Test) testreport.Test {
	if i := strings.IndexAny(test.Name, "[/"); i > 0 && !test.LoadFailure {
		test.Name = test.Name[:i]
	}
	return test
}

// logEnd returns the end of a log as plain text, or nothing if it cannot be read.
func logEnd(evidence fs.FS, log string) string {
	file, err := evidence.Open(log)
	if err != nil {
		return ""
	}
	defer file.Close()
	var end text.Tail
	_, _ = io.Copy(&end, file) // what was read is of use anyway
	return text.Lines(end.String())
}
