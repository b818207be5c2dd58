package verdict

import (
	"cmp"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// summarize says what the change did to a block's tests. It also keeps each
// test's results, and warns of the tests that the patch takes away.
func (t *testsBlock) summarize() *receipt.TestSummary {
	var before, after testreport.Report
	if len(t.before) > 0 {
		before = t.before[0]
	}
	shown := t.shownRun(gate.KindCheck)
	if !shown.Finished {
		return nil
	}
	if shown.Report != nil {
		after = *shown.Report
	}
	merged := t.shownRun(gate.KindMerged).Report
	t.Tests = append(t.Tests, t.results(before, after, merged))

	summary := &receipt.TestSummary{Framework: t.spec.Framework, Proof: []receipt.Proof{}}
	for _, test := range after.Tests {
		switch status(test) {
		case receipt.TestPassed:
			summary.Passed++
		case receipt.TestFailed:
			summary.Failed++
		default:
			summary.Skipped++
		}
	}
	var d testreport.Difference
	var broken []testreport.Test
	if !t.gate.Cold() && shown.Report != nil {
		d = testreport.Compare(before, after)
		breaks := func(test testreport.Test) bool { return t.unexpected(test) && !t.failedBefore[test.Key()] }
		broken = keep(after.Tests, breaks)
		gone := keep(slices.Concat(d.Absent, d.Skipped), t.released.hold)
		if merged != nil {
			// The run as merged lacks hidden_patch, which is not the patch's doing.
			hidden := newFiles(t.hidden.Patched)
			// Nor are the tests of a file that does not load gone. They are broken.
			unloaded := map[string]bool{}
			for _, test := range merged.Tests {
				unloaded[test.File] = unloaded[test.File] || test.LoadFailure && test.File != ""
			}
			visible := func(test testreport.Test) bool { return !hidden.hold(test) && !unloaded[test.File] }
			own := testreport.Compare(after, *merged)
			broken = append(broken, keep(merged.Tests, breaks)...)
			gone = append(gone, keep(slices.Concat(own.Absent, own.Skipped), visible)...)
			d.Absent = append(d.Absent, keep(own.Absent, visible)...)
			d.Added = append(d.Added, own.Added...)
		}
		if len(gone) > 0 {
			t.warn(gate.Reasonf(gate.TestsChanged, "in %s, the patch removes, renames or skips these: %s", block(t.check), text.Some(ids(gone))).
				WithHint("review that before you merge it"))
		}
	}
	summary.TestChanges = gate.TestChanges{Fixed: ids(d.Fixed), Broken: ids(broken), Added: ids(d.Added), Removed: ids(d.Absent)}
	return summary
}

// shownRun returns the first run of this kind in which a test failed that may
// not, or else the last.
func (t *testsBlock) shownRun(kind gate.Kind) record.Step {
	for _, s := range t.room.Runs(kind, t.check.Name) {
		if s.Report != nil && slices.ContainsFunc(s.Report.Tests, t.unexpected) {
			return s
		}
	}
	return t.run(kind)
}

// results follows each test through the runs. Of several tests with one id, a
// failure is what shows.
func (t *testsBlock) results(before, after testreport.Report, merged *testreport.Report) receipt.TestResults {
	results := make([]receipt.TestResult, 0, len(after.Tests))
	index := make(map[string]int, len(after.Tests))
	hidden := newFiles(slices.Concat(t.hidden.Files, t.hidden.Patched))
	row := func(test testreport.Test) *receipt.TestResult {
		key := test.Key()
		if _, ok := index[key]; !ok {
			index[key] = len(results)
			results = append(results, receipt.TestResult{
				ID: test.ID(), Class: cmp.Or(test.Class, test.Suite), Name: test.Name, File: test.File, Hidden: hidden.hold(test),
			})
		}
		return &results[index[key]]
	}
	note := func(to *receipt.TestStatus, test testreport.Test) {
		if *to != receipt.TestFailed {
			*to = status(test)
		}
	}
	noteFailure := func(r *receipt.TestResult, test testreport.Test) {
		if test.Failed && r.Message == "" {
			r.Message = test.Message
			r.Expected = !t.unexpected(test)
		}
	}
	for _, test := range after.Tests {
		r := row(test)
		r.Seconds += test.Seconds
		note(&r.After, test)
		noteFailure(r, test)
	}
	if merged != nil {
		for _, test := range merged.Tests {
			r := row(test)
			note(&r.Merged, test)
			noteFailure(r, test)
		}
	}
	for _, test := range before.Tests {
		note(&row(test).Before, test)
	}
	return receipt.TestResults{Name: t.check.Name, Framework: t.spec.Framework, Tests: results}
}

func status(test testreport.Test) receipt.TestStatus {
	switch {
	case test.Failed:
		return receipt.TestFailed
	case test.Skipped:
		return receipt.TestSkipped
	}
	return receipt.TestPassed
}
