package view

import (
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/joshdk/go-junit"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

func summary(runs ...Run) string {
	var b strings.Builder
	Summary(&b, runs, Options{})
	return b.String()
}

// ofRun makes a report on a whole run look like one on a gate.
func ofRun(report func(io.Writer, []Run) error) func(io.Writer, *gate.Gate, *receipt.Result, fs.FS) error {
	return func(w io.Writer, _ *gate.Gate, r *receipt.Result, fsys fs.FS) error {
		return report(w, []Run{{Result: r, FS: fsys}, newSample(gate.Pass).run()})
	}
}

func TestSummaryOfAFailure(t *testing.T) {
	got := summary(newSample(gate.Fail).run())
	assertHas(t, got, "FAIL  health", `check "unit" exited 1 [check_failed]`, "First broken step: check unit, in the proof room (exit 1)",
		"│ line 26.", "│ line 40.", "out/health/logs/proof-check-4.log", "needs a database", "warning: 2 uncommitted", "hint: commit them")
	if strings.Contains(got, "line 25.") || strings.Contains(got, "git apply") {
		t.Errorf("too much:\n%s", got)
	}
}

func TestSummaryOfABlockedRunSaysWhatToDo(t *testing.T) {
	assertHas(t, summary(newSample(gate.Blocked).run()), "BLOCKED", "could not tell", "ProxyError",
		"denied: files.example:443 during setup", `network { setup = ["files.example"] }`, "direct.example during setup: a tool looked this name up itself",
		"Teardown is not confirmed", "503 five times", "server gatekeeper-7f3a-1 (id 4711)", "gatekeeper destroy 7f3a")
}

func TestSummaryOfManyGatesLosesNoGateAndNothingLeft(t *testing.T) {
	var runs []Run
	for i := range 60 {
		s := newSample(gate.Verdict(i % 3))
		s.r.Gate = fmt.Sprint("task.", i)
		s.r.Teardown.Left = []receipt.Left{{What: "server", ID: fmt.Sprint(i)}}
		runs = append(runs, s.run())
	}
	got := summary(runs...)
	assertHas(t, got, "FAIL  60 gates: 20 PASS, 20 FAIL, 20 BLOCKED", "task.59  PASS", "server (id 57)", "gatekeeper show out/GATE", "and 10 more: ")
	for text, want := range map[string]int{"VERDICT": 1, "uncommitted": 1, "First broken step": maxListed, "left behind": 20} {
		if n := strings.Count(got, text); n != want {
			t.Errorf("%q stands %d times, want %d", text, n, want)
		}
	}
}

func TestHostileTextStaysTextInEveryReport(t *testing.T) {
	s := hostileSample()
	assertInert(t, "the summary", summary(s.run()))
	assertInert(t, "the summary of many", summary(s.run(), s.run()))
	for name, report := range map[string]func(io.Writer, *gate.Gate, *receipt.Result, fs.FS) error{
		"text": Text, "junit": JUnit, "markdown": Markdown, "html": HTML,
		"run junit": ofRun(RunJUnit), "run markdown": ofRun(RunMarkdown), "index": ofRun(Index),
	} {
		assertInert(t, name, s.render(t, report))
	}
}

func TestMarkdownHoldsOnlyOurMarkup(t *testing.T) {
	elements := func(s sample) []string {
		var page strings.Builder
		source := s.render(t, Markdown) + s.render(t, ofRun(RunMarkdown))
		if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(source), &page); err != nil {
			t.Fatal(err)
		}
		tags := regexp.MustCompile(`<[a-z]\w*`).FindAllString(page.String(), -1)
		slices.Sort(tags)
		return slices.Compact(tags)
	}
	if ours, hostile := elements(newSample(gate.Fail)), elements(hostileSample()); !slices.Equal(ours, hostile) || !slices.Contains(ours, "<table") {
		t.Errorf("a plain report has %v, a hostile one %v", ours, hostile)
	}
}

func TestOnlyACleanPassReadsAsGreen(t *testing.T) {
	unconfirmed, bare := newSample(gate.Pass), newSample(gate.Pass)
	unconfirmed.r.Teardown.Confirmed = false
	bare.r = &receipt.Result{Gate: "g", Teardown: receipt.Teardown{Confirmed: true}}
	for name, s := range map[string]sample{
		"pass": newSample(gate.Pass), "fail": newSample(gate.Fail), "blocked": newSample(gate.Blocked),
		"unconfirmed": unconfirmed, "blocked before any step": bare, "hostile": hostileSample(),
	} {
		for _, report := range []string{s.render(t, JUnit), s.render(t, ofRun(RunJUnit))} {
			suites, err := junit.Ingest([]byte(report))
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			totals := suites[0].Totals
			assertHas(t, report, fmt.Sprintf(`tests="%d" failures="%d" errors="%d" skipped="%d"`, totals.Tests, totals.Failed, totals.Error, totals.Skipped))
			if green := totals.Failed+totals.Error == 0; green != (name == "pass") {
				t.Errorf("%s: JUnit totals are %+v", name, totals)
			}
		}
		for _, report := range []string{s.render(t, Markdown), s.render(t, ofRun(RunMarkdown))} {
			if strings.HasPrefix(report, "## ✅") != (name == "pass") {
				t.Errorf("%s: Markdown opens with %.40q", name, report)
			}
		}
	}
	var none strings.Builder
	if err := RunJUnit(&none, nil); err != nil || !strings.Contains(none.String(), "<error") {
		t.Errorf("a run of no gates: %v\n%s", err, &none)
	}
}

func TestTextHoldsTheTaskAndAllOutput(t *testing.T) {
	s := newSample(gate.Fail)
	s.gate.Task = []byte("\uFEFFcafé\r\n\t::\n  no last newline")
	assertHas(t, s.render(t, Text), string(s.gate.Task), "2026-03-01T02:00:00Z", "2026-03-01T02:00:37Z", s.r.Inputs.SHA,
		"/opt/agent-gate/proof", "\ntests/test_health.py\n", "$ .venv/bin/pytest -q", "│ line 1.\n")
}

func TestDiffLines(t *testing.T) {
	s := newSample(gate.Pass)
	s.put(receipt.FilePatch, `diff --git "a/caf\303\251 b" "b/caf\303\251 b"
--- "a/caf\303\251 b"
+++ "b/caf\303\251 b"
@@ -7,2 +9 @@ x + y
--- a comment
 same
\ No newline at end of file
diff --git a/i.png b/i.png
new file mode 100644
GIT binary patch
literal 3
+cmZQz
`)
	view, err := readDiff(s.files)
	if err != nil || len(view.Files) != 2 {
		t.Fatal(view, err)
	}
	want := []diffLine{{"hunk", "", "", "@@ -7,2 +9 @@ x + y"}, {"del", "7", "", "--- a comment"}, {"", "8", "9", " same"}, {Text: `\ No newline at end of file`}}
	if f := view.Files[0]; f.Name != "café b" || !slices.Equal(f.Lines, want) {
		t.Errorf("got %+v", f)
	}
	if f := view.Files[1]; f.Lines != nil || !slices.Equal(f.Notes, []string{"new file mode 100644", "binary"}) {
		t.Errorf("got %+v", f)
	}
}

func TestAPageIsBoundedAndSaysSo(t *testing.T) {
	s := newSample(gate.Fail)
	s.put(receipt.FilePatch, samplePatch+"+"+strings.Repeat("x", 1<<20)+"\n"+strings.Repeat("+more\n", 10*maxDiffLines))
	last := shell("ssh-add -l")
	last.Banned = "ssh-add"
	s.trace(append(slices.Repeat([]gate.TraceStep{shell("ls")}, maxTraceRows+7), last)...)
	s.put(s.r.Checks[0].Log, strings.Repeat("y", 4<<20))
	page := s.render(t, HTML)
	for _, want := range []string{"The patch goes on", "Not shown here: 7 steps", "banned: ssh-add", "past the limit of 80 steps"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q", want)
		}
	}
	if len(page) > 2<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
}
