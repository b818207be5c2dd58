package view

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

//go:embed page
var pageFiles embed.FS

var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"checkTally": checkTally, "count": count, "denial": denial, "destination": destination, "elapsed": elapsed,
		"facts": facts, "leftName": leftName, "leftovers": leftovers, "meaning": meaning, "outcome": outcomeWord,
		"pathEscape": url.PathEscape, "seconds": seconds, "shown": shown, "stamp": stamp, "verdict": verdictWord,
		"remarks": remarks, "layers": layers, "proofNames": proofNames,
		"passedWords": passedWords, "shareWords": shareWords, "rateTone": rateTone,
		"flipName": flipName, "knownSeconds": knownSeconds, "money": money, "passRate": passRate,
		"verdictCounts": verdictCounts, "verdictSummary": verdictSummary,
	}).ParseFS(pageFiles, "page/*"))
})

// LoadPages parses the templates now, so that the first report need not wait for that.
func LoadPages() { pages() }

// writePage renders a template, which escapes markup, and prints it, which
// escapes the rest: a page may be sent to a terminal too.
func writePage[T reportPage | indexPage | historyPage](w io.Writer, name string, data *T) error {
	var page strings.Builder
	if err := pages().ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	p := &printer{w: w}
	for line := range strings.Lines(page.String()) {
		p.line(plain.of(strings.TrimRight(line, "\r\n")))
	}
	return p.err
}

type indexPage struct {
	Mark    string
	Run     string
	Verdict gate.Verdict
	Tally   string
	Grid    *grid // of a run with trials
	Results []*receipt.Result
	Left    []receipt.Left
}

// Index writes the page that lists a run's gates, those that did not pass first.
func Index(w io.Writer, runs []Run) error {
	page := indexPage{Mark: receipt.RunReportMark, Verdict: overall(runs), Tally: verdictTally(runs), Grid: gridOf(runs)}
	passed := slices.DeleteFunc(slices.Clone(runs), func(run Run) bool { return run.Result.Verdict != gate.Pass })
	for _, run := range append(notPassed(runs), passed...) {
		page.Run = run.Result.Run
		page.Results = append(page.Results, run.Result)
		page.Left = append(page.Left, leftovers(run.Result)...)
	}
	page.Left = distinct(page.Left)
	return writePage(w, "index.html", &page)
}

type reportPage struct {
	*receipt.Result
	Task      string
	Broken    string // the first broken step
	BrokenLog string
	Shell     string // the command that opens its room
	Timeline  []timelineRow
	CheckRows []checkRow
	Diff      diffView
	Calls     traceView
}

type timelineRow struct {
	Room, Name, End, Log, Output string
	Tone                         string // the class that colours it
	Seconds                      float64
	Left, Width                  string // of its bar, in percent
}

// checkRow sets a check's run without the change beside its run with it.
type checkRow struct {
	receipt.CheckResult
	Command   string
	Output    string
	Red       string // how the red run ended; empty when there was none
	RedGood   bool
	RedOutput string
	Results   *testsView // of a tests block
}

// HTML writes a gate's report.html: one page that loads nothing and runs no
// script. It shows a bounded part of the logs, the patch and the trace.
func HTML(w io.Writer, g *gate.Gate, r *receipt.Result, fsys fs.FS) error {
	page := reportPage{Result: r, Task: clip(string(g.Task), 64<<10)}
	title, log := firstBroken(r)
	page.Broken, page.BrokenLog = title, strings.Join(tail(fsys, log, tailLines), "\n")
	page.Shell = shellCommand(Run{Result: r})
	logs := &excerpts{fsys: fsys, budget: 2 << 20}
	page.CheckRows = checkRows(g, r, logs)
	page.Timeline = timeline(r, logs)
	var testsErr, diffErr, traceErr error
	for i, row := range page.CheckRows {
		if row.Tests != nil && testsErr == nil {
			page.CheckRows[i].Results, testsErr = readTests(fsys, r, row.CheckResult)
		}
	}
	page.Diff, diffErr = readDiff(fsys)
	page.Calls, traceErr = readTrace(fsys, g.Limits.Steps)
	return errors.Join(testsErr, diffErr, traceErr, writePage(w, "report.html", &page))
}

// excerpts hands out the ends of logs until the page holds enough of them.
type excerpts struct {
	fsys   fs.FS
	budget int
}

func (e *excerpts) of(log string, lines int) string {
	if e.budget <= 0 {
		return "[not shown here: see " + log + "]"
	}
	end := strings.Join(tail(e.fsys, log, lines), "\n")
	e.budget -= len(end)
	return end
}

func timeline(r *receipt.Result, logs *excerpts) []timelineRow {
	rows := make([]timelineRow, len(r.Steps))
	end := judgedEnds(r)
	total := max(elapsed(r), 0.001)
	for i := range r.Steps {
		s := &r.Steps[i]
		how, good, _ := end(s)
		tone := "pass"
		switch {
		case !good:
			tone = "fail"
		case s.Kind == gate.KindRed || s.Kind == gate.KindBefore || s.Kind == gate.KindAgain || s.Kind == gate.KindCanary:
			tone = "expected"
		}
		left := min(max(s.Started.Sub(r.Started).Seconds()/total, 0), 1)
		rows[i] = timelineRow{
			Room: string(s.Room), Name: stepName(s), End: how, Tone: tone, Seconds: s.Seconds,
			Log: s.Log, Output: logs.of(s.Log, 200),
			Left: fmt.Sprintf("%.2f", 100*left), Width: fmt.Sprintf("%.2f", 100*min(s.Seconds/total, 1-left)),
		}
	}
	return rows
}

func checkRows(g *gate.Gate, r *receipt.Result, logs *excerpts) []checkRow {
	commands := map[string]string{}
	for _, c := range g.Checks {
		commands[c.Name] = c.Run
	}
	reds := map[string]*receipt.Step{} // the first attempt that was not red, else the first
	for i, s := range slices.Backward(r.Steps) {
		if s.Kind != gate.KindRed && s.Kind != gate.KindBefore {
			continue
		}
		_, good := stepEnd(&s)
		if _, laterGood := stepEnd(cmp.Or(reds[s.Name], &s)); !good || laterGood {
			reds[s.Name] = &r.Steps[i]
		}
	}
	var rows []checkRow
	for _, c := range r.Checks {
		row := checkRow{CheckResult: c, Command: commands[c.Name]}
		if c.Log != "" {
			row.Output = logs.of(c.Log, tailLines)
		}
		if red := reds[c.Name]; red != nil {
			row.Red, row.RedGood = stepEnd(red)
			row.RedOutput = logs.of(red.Log, tailLines)
		}
		rows = append(rows, row)
	}
	return rows
}
