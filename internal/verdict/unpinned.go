package verdict

import (
	"slices"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

// This file finds blocks that pin the wrong files for the patch at hand.

// replacedChange refuses a block whose hidden_patch takes the place of a part of
// the change that is no test. Its tests have then not seen that part.
func (t *testsBlock) replacedChange() *gate.Reason {
	testFiles := plan.NewPinned(&gate.Tests{Paths: t.spec.Paths, Hidden: t.spec.Hidden}, t.gate.Source.Dir, t.hidden.Added)
	replaced := keep(t.hidden.Patched, func(path string) bool {
		_, changed := slices.BinarySearch(t.record.Changed(), path)
		return changed && !testFiles.Has(path)
	})
	if len(replaced) == 0 {
		return nil
	}
	return about(t.check, t.run(gate.KindCheck), gate.BadConfig, "ran without the patch's edits to these files, because hidden_patch replaces them: "+text.Some(replaced),
		"keep only test files in hidden_patch; if these are test files, add them to paths")
}

// editedUnpinnedTests refuses a patch that edits a test file which the
// framework's usual paths miss. The user then believes that it is pinned, and
// the run cannot show that the commit's own tests pass.
func (t *testsBlock) editedUnpinnedTests(s record.Step) *gate.Reason {
	f, known := framework.For(t.spec.Framework)
	if !known || !slices.Equal(t.spec.Paths, f.Usual().Paths) {
		return nil
	}
	expected := glob.New(t.check.RedWith)
	edited := slices.DeleteFunc(t.editedFiles(t.inTestFiles()), expected.Admits)
	if len(edited) == 0 {
		return nil
	}
	return about(t.check, s, gate.BadConfig, "runs tests from files that are not pinned, and the patch edits them: "+text.Some(edited),
		"list your test files in paths, which replaces the usual ones; if the change may edit these, name them in may_change")
}

// warnUnpinned warns when a test may pass because the patch edited it. Of the
// tests inside source files, only those that turned green count.
func (t *testsBlock) warnUnpinned() {
	if edited := t.editedFiles(slices.Concat(t.inTestFiles(), fixedIn(t.before, *t.report(gate.KindCheck)))); len(edited) > 0 {
		t.warn(gate.Reasonf(gate.TestsNotPinned, "%s runs tests from files that are not pinned, and the patch edits them: %s", block(t.check), text.Some(edited)).
			WithHint("check that it did not change what those tests expect"))
	}
}

// inTestFiles returns the commit's tests, without those inside source files.
func (t *testsBlock) inTestFiles() []testreport.Test {
	if len(t.before) == 0 {
		return nil
	}
	return keep(t.before[0].Tests, func(test testreport.Test) bool { return framework.InTestFile(t.spec.Framework, test) })
}

// editedFiles returns the files of these tests that the patch edits, and that
// the block neither pins nor names in may_change.
func (t *testsBlock) editedFiles(tests []testreport.Test) []string {
	holdsTest := map[string]bool{}
	for _, test := range tests {
		holdsTest[test.File] = true
	}
	return keep(t.record.Changed(), func(path string) bool { return holdsTest[path] && !t.pinned.Has(path) && !t.released.paths[path] })
}
