package view

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/history"
	"gatekeeper/internal/text"
)

const (
	latestShown = 20 // verdicts in a gate's row
	flipsShown  = 50
)

// History prints each gate's totals, and the flips. When there is only one gate, it prints each run too.
func History(w io.Writer, h *history.History, opts Options) {
	buffered := bufio.NewWriter(w)
	defer buffered.Flush()
	p := &printer{w: buffered, color: opts.Color}
	if len(h.Gates) == 1 {
		p.pastRuns(h.Gates[0].Runs)
		p.line()
	}
	rows := [][]span{heading("GATE", "PASS", "FAIL", "BLOCKED", "MEDIAN TIME", "TOTAL COST", "LATEST, NEWEST LAST")}
	for _, g := range h.Gates {
		row := []span{bold.of(g.Name)}
		for _, cell := range []string{strconv.Itoa(g.Passed), strconv.Itoa(g.Failed), strconv.Itoa(g.Blocked), knownSeconds(g.MedianSeconds), costList(g.Cost)} {
			row = append(row, plain.of(cell))
		}
		var latest strings.Builder
		for _, r := range g.Runs[max(len(g.Runs)-latestShown, 0):] {
			latest.WriteString(verdictMark(r.Verdict))
		}
		rows = append(rows, append(row, verdictSpan(g.Runs[len(g.Runs)-1].Verdict).style.of(latest.String())))
	}
	p.table("", rows)
	p.flips(h.Flips)
}

func heading(names ...string) (row []span) {
	for _, name := range names {
		row = append(row, dim.of(name))
	}
	return row
}

func (p *printer) pastRuns(runs []*history.Run) {
	rows := [][]span{heading("STARTED", "RUN", "COMMIT", "VERDICT", "TIME", "COST", "REASONS")}
	for _, r := range runs {
		rows = append(rows, []span{
			plain.of(stamp(r.Started)), plain.of(runLabel(r)), plain.of(shortSHA(r.SHA)), verdictSpan(r.Verdict),
			plain.of(knownSeconds(r.Seconds)), plain.of(costList(r.Cost)), plain.of(reasonList(r)),
		})
	}
	p.table("", rows)
}

func (p *printer) flips(flips []history.Flip) {
	p.line()
	if len(flips) == 0 {
		p.line(plain.of("No test both passed and failed with the same input."))
		return
	}
	p.line(yellow.of("These both passed and failed with the same input:"))
	listed, more := first(flips, flipsShown)
	rows := [][]span{heading("GATE", "CHECK", "TEST", "PASSED", "FAILED", "LAST FAILURE")}
	for _, f := range listed {
		rows = append(rows, []span{
			plain.of(f.Gate), plain.of(f.Check), bold.of(flipName(f)),
			plain.of(strconv.Itoa(f.Passed)), plain.of(strconv.Itoa(f.Failed)), plain.of(nearby(f.FailedIn)),
		})
	}
	p.table("  ", rows)
	if more > 0 {
		p.line(dim.f("  and %d more, which history --json lists", more))
	}
}

// HistoryJSON prints a history for programs.
func HistoryJSON(w io.Writer, h *history.History) error {
	data, err := json.Marshal(h)
	if err == nil {
		_, err = io.WriteString(w, text.InertJSON(string(data))+"\n")
	}
	return err
}

func verdictMark(v gate.Verdict) string {
	return [...]string{gate.Blocked: "?", gate.Fail: "✗", gate.Pass: "✓"}[v]
}

func flipName(f history.Flip) string {
	if f.Test == "" {
		return "(the whole check)"
	}
	return clip(f.Test, 200)
}

func runLabel(r *history.Run) string {
	if r.Trial == 0 {
		return r.ID
	}
	return fmt.Sprintf("%s, trial %d", r.ID, r.Trial)
}

func reasonList(r *history.Run) string {
	codes := make([]string, len(r.Reasons))
	for i, code := range r.Reasons {
		codes[i] = string(code)
	}
	return text.List(codes)
}

func knownSeconds(s float64) string {
	if s == 0 {
		return "-"
	}
	return seconds(s)
}

// money shows cents, and more digits for an amount that would otherwise be lost.
func money(c history.Cost) string {
	digits := 2
	if c.Amount < 1 {
		digits = 4
	}
	return strings.TrimSpace(fmt.Sprintf("%.*f %s", digits, c.Amount, c.Currency))
}

func costList(costs history.Costs) string {
	if len(costs) == 0 {
		return "-"
	}
	parts := make([]string, len(costs))
	for i, c := range costs {
		parts[i] = c.Of + " " + money(c)
	}
	return strings.Join(parts, ", ")
}
