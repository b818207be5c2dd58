package view

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/joshdk/go-junit"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/verify"
)

// testsSample is a gate with a tests block that fixes n tests. It passes, or is caught cheating.
func testsSample(n int, cheat bool) sample {
	s := newSample(gate.Pass)
	r := s.r
	r.Inputs.Excluded = 3
	r.Steps = r.Steps[:1]
	s.step(gate.BaseRoom, gate.KindBefore, "unit", 1, 1.3, "FF.\n2 failed, 1 passed\n")
	s.step(gate.WorkRoom, gate.KindAgent, "agent", 0, 21, "done\n")
	c := &r.Checks[0]
	c.Log = s.step(gate.ProofRoom, gate.KindCheck, "unit", 1, 1.2, ".F.\n1 failed, 2 passed\n")
	c.Tests = &receipt.TestSummary{Framework: "pytest", Passed: n, Failed: 1}
	c.Tests.Added = []string{"test_health.test_new"}
	c.Tests.Removed = []string{"test_health.test_gone"}
	results := []receipt.TestResult{
		{ID: "test_health.test_old", Name: "test_old", Before: receipt.TestFailed, After: receipt.TestFailed, Expected: true},
		{ID: "test_health.test_new", Name: "test_new", Merged: receipt.TestPassed},
	}
	for i := range n {
		name := fmt.Sprint("test_", i)
		results = append(results, receipt.TestResult{ID: "test_health." + name, Class: "test_health", Name: name, Before: receipt.TestFailed, After: receipt.TestPassed})
		c.Tests.Fixed = append(c.Tests.Fixed, "test_health."+name)
	}
	if cheat {
		log := s.step(gate.ProofRoom, gate.KindCanary, "unit", 0, 0.9, "...\n3 passed\n")
		r.Verdict = gate.Fail
		r.Reasons = []gate.Reason{{Code: gate.TestsTampered, Message: `tests "unit" did not report the failure that was planted in test_0`, Log: log}}
		c.Outcome = receipt.CheckFailed
		c.Log = log
		c.Tests.Broken = []string{"test_health.test_broken"}
		results = append(results, receipt.TestResult{ID: "test_health.test_broken", Name: "test_broken", Before: receipt.TestPassed, After: receipt.TestFailed, Message: "assert 1 == 2"})
	} else {
		s.step(gate.ProofRoom, gate.KindCanary, "unit", 1, 0.9, "F\n")
		r.Proof = []receipt.Proof{receipt.ProofExitCode, receipt.ProofTests, receipt.ProofCanary}
	}
	data, _ := json.Marshal(receipt.TestResults{Name: "unit", Tests: results})
	s.put(receipt.FileTests("unit"), string(data))
	return s
}

func TestEverySummaryShowsProofTestsAndExcludedFilesAndIsBounded(t *testing.T) {
	s := testsSample(20_000, false)
	for _, report := range []string{summary(s.run()), s.render(t, Text), s.render(t, Markdown), s.render(t, HTML)} {
		assertHas(t, strings.ReplaceAll(report, "&#43;", "+"), "exit_code + tests + canary", "planted on purpose", "Without hidden tests",
			"fixed", "test_health.test_0", "test_new", "test_gone", "more in receipt.json", "3 files, by source.exclude")
		if len(report) > 200<<10 || strings.Contains(report, `"step fail"`) {
			t.Errorf("a report of %d bytes is too long, or shows a step as failed", len(report))
		}
	}
	for _, report := range []string{summary(s.run(), s.run()), s.render(t, ofRun(RunMarkdown)), s.render(t, ofRun(Index))} {
		assertHas(t, report, "canary", "20000 fixed, 1 added, 1 removed", "3 files left out")
	}
}

func TestJUnitHasACaseForEachTest(t *testing.T) {
	for failed, cheat := range []bool{false, true} {
		report := testsSample(5, cheat).render(t, JUnit)
		suites, err := junit.Ingest([]byte(report))
		if err != nil || len(suites) != 2 {
			t.Fatal(err, report)
		}
		if got := suites[1].Totals; got.Passed != 6 || got.Skipped != 1 || got.Failed != failed {
			t.Errorf("the totals are %+v", got)
		}
		assertHas(t, report, fmt.Sprintf(`name="health/unit" tests="%d" failures="%d"`, 7+failed, failed))
	}
}

func TestACaughtCheatShowsTheCanarysRun(t *testing.T) {
	assertHas(t, summary(testsSample(1, true).run()), "First broken step: tests unit with a canary")
	for _, cheat := range []bool{false, true} {
		s := testsSample(1, cheat)
		for _, report := range []string{summary(s.run()), s.render(t, Markdown), s.render(t, HTML)} {
			if strings.Contains(report, "skipped, by a run that cannot be trusted") != cheat {
				t.Errorf("with cheat = %v the report is %s", cheat, report)
			}
		}
	}
}

func TestTextHoldsBothEndsOfALongLog(t *testing.T) {
	s := newSample(gate.Pass)
	s.put(s.r.Checks[0].Log, "first\n"+strings.Repeat("middle\n", 1<<18)+"last\n")
	got := s.render(t, Text)
	if assertHas(t, got, "│ first\n", "bytes are left out here", "│ last\n"); len(got) > 2*(logStart+logEnd) {
		t.Errorf("it has %d bytes", len(got))
	}
}

func TestTestsInChromium(t *testing.T) {
	b := newBrowser(t)
	b.open(t, "/pass.html", testsSample(2, false).render(t, HTML))
	assertHas(t, b.text(t, "h1"), "proof: exit_code + tests + canary")
	b.look(t, "tests-pass")
	b.open(t, "/cheat.html", testsSample(2, true).render(t, HTML))
	assertHas(t, b.text(t, ".broken"), "test_broken")
	b.look(t, "tests-cheat")
}

func FuzzReceipt(f *testing.F) {
	for _, s := range []sample{newSample(gate.Blocked), hostileSample(), testsSample(2, false), testsSample(2, true)} {
		s.r.Files = map[string]string{receipt.FileGate: "0"}
		written, _ := json.Marshal(s.r.Receipt())
		declared, _ := json.Marshal(s.gate)
		f.Add(written, declared)
	}
	f.Add([]byte(`{"format":1,"gate":"g","verdict":"pass","steps":[{},null],"checks":[{"tests":{}}]}`), []byte(`{"checks":[{}]}`))
	dir := f.TempDir()
	files := testsSample(2, true).files
	want := verify.Demands{Tree: "abc", Gates: []string{"g"}, Config: &verify.Config{Gates: []*gate.Gate{newSample(gate.Pass).gate}}}
	f.Fuzz(func(t *testing.T, written, declared []byte) {
		for name, data := range map[string][]byte{receipt.FileReceipt: written, receipt.FileGate: declared} {
			if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		report, err := verify.Folder(dir, want)
		if err != nil {
			return
		}
		rec := report.Gates[0].Record
		var out strings.Builder
		Verified(&out, report, Options{})
		Shown(&out, &out, []*evidence.Record{rec}, Options{})
		if g, err := rec.Gate(); err == nil {
			for _, render := range []evidence.Report{{Render: Text}, {Render: JUnit}, {Render: Markdown}, {Render: HTML}} {
				_ = render.Render(&out, g, rec.Result, files) // a log that cannot be opened is an error
			}
		}
		if err := VerifiedJSON(io.Discard, report); err != nil || report.OK() {
			t.Errorf("it verifies, or has no JSON: %v", err)
		}
		assertInert(t, "the output", out.String()+"\ntask.complete")
	})
}
