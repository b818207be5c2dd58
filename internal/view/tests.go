package view

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// maxTestsInFile is how many tests of one kind RECEIPT.txt and report.html list.
const maxTestsInFile = 200

// testChange lists the tests that a change affected in one way.
type testChange struct {
	Word    string
	Meaning string
	Total   int
	IDs     []string // the first of them
	More    int
}

func testChanges(t *receipt.TestSummary, limit int) (all []testChange) {
	add := func(word, meaning string, ids []string) {
		if listed, more := first(ids, limit); len(ids) > 0 {
			all = append(all, testChange{word, meaning, len(ids), listed, more})
		}
	}
	add("fixed", "failed before, pass now", t.Fixed)
	add("broken", "fail now, did not before", t.Broken)
	add("added", "brought by the patch", t.Added)
	add("removed", "removed or renamed by the patch", t.Removed)
	return all
}

// testTally counts a block's tests. Those of a caught cheat often look all green.
func testTally(r *receipt.Result, c receipt.CheckResult) string {
	tally := fmt.Sprintf("%d passed, %d failed, %d skipped", c.Tests.Passed, c.Tests.Failed, c.Tests.Skipped)
	if slices.ContainsFunc(r.Reasons, func(reason gate.Reason) bool { return reason.Code == gate.TestsTampered && reason.Log == c.Log }) {
		tally += ", by a run that cannot be trusted"
	}
	return tally
}

// changeTally counts the affected tests of all blocks: "tests: 2 fixed, 1 added".
func changeTally(r *receipt.Result) string {
	totals := map[string]int{}
	var words []string
	for _, c := range r.Checks {
		if c.Tests != nil {
			for _, change := range testChanges(c.Tests, 0) {
				words = append(words, change.Word)
				totals[change.Word] += change.Total
			}
		}
	}
	words = distinct(words)
	if len(words) == 0 {
		return ""
	}
	for i, word := range words {
		words[i] = fmt.Sprintf("%d %s", totals[word], word)
	}
	return "tests: " + strings.Join(words, ", ")
}

// tests prints each block's counts, and up to limit tests of each kind.
func (p *printer) tests(r *receipt.Result, limit int) {
	styles := map[string]style{"fixed": green, "broken": red, "added": cyan, "removed": yellow}
	for _, c := range r.Checks {
		if c.Tests == nil {
			continue
		}
		p.line()
		p.line(plain.of("  tests "), bold.of(c.Name), plain.f(" (%s): %s", c.Tests.Framework, testTally(r, c)))
		for _, change := range testChanges(c.Tests, limit) {
			label := styles[change.Word].f("    %-9s", change.Word)
			for _, id := range change.IDs {
				p.line(label, plain.of(clip(id, 300)))
			}
			if change.More > 0 {
				p.line(label, dim.f("and %d more in %s", change.More, receipt.FileReceipt))
			}
		}
	}
}

// eachTest streams the results of a tests block. A missing file has none.
func eachTest(fsys fs.FS, c receipt.CheckResult, visit func(*receipt.TestResult)) error {
	if fsys == nil || c.Tests == nil {
		return nil
	}
	return evidence.EachTest(fsys, c.Name, visit)
}

func failsNow(t *receipt.TestResult) bool {
	return t.After == receipt.TestFailed || t.Merged == receipt.TestFailed
}

// testsView is a tests block as report.html shows it.
type testsView struct {
	Tally   string
	Changes []testChange
	Rows    []receipt.TestResult // failures first, then tests whose result changed
	Omitted int
	Merged  bool // the tests also ran on the patch as it is
	File    string
}

func readTests(fsys fs.FS, r *receipt.Result, c receipt.CheckResult) (*testsView, error) {
	view := &testsView{Tally: testTally(r, c), Changes: testChanges(c.Tests, maxTestsInFile), File: receipt.FileTests(c.Name)}
	var failed, changed, others []receipt.TestResult
	var total int
	err := eachTest(fsys, c, func(t *receipt.TestResult) {
		total++
		view.Merged = view.Merged || t.Merged != ""
		group := &others
		if failsNow(t) && !t.Expected {
			group = &failed
		} else if t.Before != t.After || t.Merged != "" && t.Merged != t.After {
			group = &changed
		}
		if len(*group) < maxTestsInFile {
			t.Message = clip(t.Message, 300)
			*group = append(*group, *t)
		}
	})
	view.Rows = slices.Concat(failed, changed, others)
	view.Omitted = total - len(view.Rows)
	return view, err
}
