package view

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// Summary tells what happened in a run, and what to do next.
func Summary(w io.Writer, runs []Run, opts Options) {
	buffered := bufio.NewWriter(w)
	defer buffered.Flush()
	p := &printer{w: buffered, color: opts.Color}
	runs = p.running(runs)
	switch len(runs) {
	case 0:
	case 1:
		p.gateSummary(runs[0])
	default:
		p.runSummary(runs)
	}
	p.rates(runs)
	p.leftBehind(runs)
}

// Shown prints the summary of the newest run among records.
func Shown(stdout, stderr io.Writer, records []*evidence.Record, opts Options) {
	var runs []Run
	var older []string
	newest := evidence.Newest(records)
	for _, rec := range records {
		if rec.Result.FirstRun() == newest.FirstRun() {
			runs = append(runs, Run{Result: rec.Result, Dir: rec.Dir, FS: rec.FS, Running: rec.Running})
		} else {
			older = append(older, rec.Result.Gate)
		}
	}
	if len(older) > 0 {
		Sayf(stderr, "note: left out, as being from an earlier run: %s", text.List(older))
	}
	Summary(stdout, runs, opts)
}

// running names the gates that have no verdict yet, and returns the others.
func (p *printer) running(runs []Run) (ended []Run) {
	var live *receipt.Result
	for _, run := range runs {
		if !run.Running {
			ended = append(ended, run)
			continue
		}
		live = run.Result
		p.line((bold + ";" + cyan).of("RUNNING"), plain.of("  "), bold.of(live.Gate), dim.of("  logs in "+nearby(filepath.Join(run.Dir, receipt.DirLogs))))
	}
	if live != nil {
		p.line(plain.f("Run %s has been running since %s. Its verdict is not known yet.", live.Run, stamp(live.Started)))
	}
	return ended
}

func (p *printer) gateSummary(run Run) {
	r := run.Result
	p.headline(r)
	p.line(plain.of(meaning(r)))
	p.proof(r)
	p.causes(run)
	p.tests(r, maxListed)
	p.warnings(r.Warnings)
	p.line()
	var rows [][]span
	for _, f := range facts(r) {
		rows = append(rows, []span{dim.of(f.Label), plain.of(f.Value)})
	}
	if run.Dir != "" {
		rows = append(rows, []span{dim.of("evidence"), plain.of(nearby(run.Dir))})
	}
	if r.Files[receipt.FileReport] != "" {
		rows = append(rows, []span{dim.of("report"), plain.of(nearby(filepath.Join(run.Dir, receipt.FileReport)))})
	}
	if r.Verdict == gate.Pass && r.Patch != nil && r.Trace != nil && len(r.Patch.Paths) > 0 {
		rows = append(rows, []span{dim.of("to apply"), plain.of(applyCommand(run.Dir))})
	}
	p.table("  ", rows)
}

// applyCommand works from any folder of the repository. Run below its root,
// git apply would silently skip the paths outside that folder.
func applyCommand(dir string) string {
	patch := shellWord(nearby(filepath.Join(dir, receipt.FilePatch)))
	if _, err := os.Lstat(".git"); err == nil {
		return "git apply " + patch
	}
	return `git -C "$(git rev-parse --show-toplevel)" apply < ` + patch
}

func (p *printer) headline(r *receipt.Result) {
	p.line()
	line := []span{verdictSpan(r.Verdict), plain.of("  "), bold.of(r.Gate)}
	if !r.Ended.IsZero() {
		line = append(line, dim.of("  "+seconds(elapsed(r))))
	}
	if proof := proofNames(r); proof != "" {
		line = append(line, plain.of("  proof: "+proof))
	}
	p.line(line...)
}

// causes prints all that explains a verdict.
func (p *printer) causes(run Run) {
	r := run.Result
	if len(r.Reasons) > 0 {
		p.line()
	}
	for _, reason := range r.Reasons {
		p.block(red.of("  ✗ "), plain, clip(reason.Message, maxMessage-50)+" ["+string(reason.Code)+"]")
		p.block(cyan.of("    hint: "), plain, reason.Hint)
	}
	if title, log := firstBroken(r); title != "" {
		p.line()
		p.line(plain.of("  First broken step: "), bold.of(title))
		lines := tail(run.FS, log, tailLines)
		for _, line := range lines {
			p.line(dim.of("  │ "), plain.of(line))
		}
		if len(lines) == 0 {
			p.line(dim.of("  It printed nothing."))
		} else {
			p.line(dim.of("  Whole log: " + nearby(filepath.Join(run.Dir, log))))
		}
	}
	p.denied(r.Denied)
	p.shellCommand(run)
	if r.SecondOpinion != "" {
		p.line()
		p.line(plain.of("  Second opinion (the model's guess; the verdict stands):"))
		for line := range strings.Lines(clip(r.SecondOpinion, 4*maxMessage)) {
			p.line(dim.of("  │ "), plain.of(strings.TrimRight(line, "\r\n")))
		}
	}
}

func (p *printer) denied(all []gate.Connection) {
	listed, more := firstFew(all)
	if len(listed) > 0 {
		p.line()
	}
	for _, c := range listed {
		p.line(yellow.of("  denied: "), bold.of(destination(c)), plain.f(" during %s: %s", c.Phase, denial(c)))
		p.block(cyan.of("    to allow it: "), plain, c.Fix)
	}
	if more > 0 {
		p.line(dim.f("  and %d more in %s", more, receipt.FileNetwork))
	}
}

func (p *printer) warnings(all []gate.Reason) {
	if len(all) > 0 {
		p.line()
	}
	for _, w := range all {
		p.block(yellow.of("  warning: "), plain, w.Message)
		p.block(cyan.of("    hint: "), plain, w.Hint)
	}
}

// leftBehind comes last, and is never cut short: it may be costing money.
func (p *printer) leftBehind(runs []Run) {
	var failed []receipt.Action
	var left []receipt.Left
	for _, run := range runs {
		if run.Result.Teardown.Confirmed {
			continue
		}
		left = append(left, leftovers(run.Result)...)
		for _, a := range run.Result.Teardown.Actions {
			if !a.OK {
				failed = append(failed, a)
			}
		}
	}
	if len(left) == 0 {
		return
	}
	p.line()
	p.line((bold + ";" + red).of("Teardown is not confirmed."))
	for _, a := range distinct(failed) {
		p.block(red.of("  ✗ "), plain, strings.TrimSuffix(a.What+": "+a.Detail, ": "))
	}
	for _, l := range distinct(left) {
		p.line(plain.of("  left behind: "), bold.of(leftName(l)))
		p.line(cyan.of("    remove it with: "), plain.of(l.Remove))
	}
}

func (p *printer) runSummary(runs []Run) {
	var warnings []gate.Reason
	warned := map[gate.Reason][]string{}
	rows := [][]span{{dim.of("GATE"), dim.of("VERDICT"), dim.of("TIME"), dim.of("CHECKS"), dim.of("WHY")}}
	for _, run := range runs {
		r := run.Result
		for _, w := range distinct(r.Warnings) {
			warnings, warned[w] = append(warnings, w), append(warned[w], r.Gate)
		}
		rows = append(rows, []span{plain.of(r.Gate), verdictSpan(r.Verdict), plain.of(seconds(elapsed(r))), plain.of(checkTally(r)), plain.of(remarks(r))})
	}
	detailed, more := firstFew(notPassed(runs))
	for _, run := range detailed {
		p.headline(run.Result)
		p.causes(run)
		p.tests(run.Result, maxListed)
	}
	warnings = distinct(warnings)
	for i, w := range warnings {
		if gates := warned[w]; len(gates) < len(runs) {
			warnings[i].Message = text.List(gates) + ": " + w.Message
		}
	}
	p.warnings(warnings)
	p.line()
	p.table("", rows)
	p.line()
	p.line(verdictSpan(overall(runs)), plain.of("  "+verdictTally(runs)))
	for _, run := range runs {
		if run.Dir == "" {
			continue
		}
		out := nearby(filepath.Dir(run.Dir))
		p.line(dim.of("  evidence  "), plain.of(out))
		if run.Result.Files[receipt.FileReport] != "" {
			p.line(dim.of("  report    "), plain.of(filepath.Join(out, receipt.FileIndex)))
		}
		if more > 0 {
			p.line(dim.of("  details   "), plain.f("of the %d not explained above: gatekeeper show %s", more, shellWord(filepath.Join(out, "GATE"))))
		}
		break
	}
}

// notPassed lists the gates that failed, and then those that were blocked.
func notPassed(runs []Run) []Run {
	var all []Run
	for _, v := range []gate.Verdict{gate.Fail, gate.Blocked} {
		for _, run := range runs {
			if run.Result.Verdict == v {
				all = append(all, run)
			}
		}
	}
	return all
}

func distinct[T comparable](items []T) []T {
	var all []T
	seen := map[T]bool{}
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			all = append(all, item)
		}
	}
	return all
}

// nearby shortens a path below the working folder.
func nearby(path string) string {
	if wd, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(wd, path); err == nil && filepath.IsLocal(rel) {
			return rel
		}
	}
	return path
}

func shellWord(s string) string {
	if !strings.ContainsAny(s, " \t\n'\"`$&|;<>()[]{}*?!#~\\") {
		return s
	}
	return text.ShellQuote(s)
}
