package view

import (
	"fmt"
	"html"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/history"
	"gatekeeper/internal/text"
)

type historyPage struct {
	history.Totals
	Gates       int
	First, Last string
	Nights      []nightHeading
	Rows        []historyRow
	Flips       []history.Flip
	Skipped     []history.Skipped
}

// nightHeading is above a column. It has a month where a new one begins.
type nightHeading struct{ Month, Day string }

// historyRow is one gate, or all of them together.
type historyRow struct {
	Name string
	history.Totals
	Overall bool
	Cells   template.HTML // see [nightCells]
}

// measure is one line of bars.
type measure struct {
	class string
	of    func(history.Totals) float64
}

// HistoryHTML writes one page that loads nothing and runs no script. It has a
// column for each day, in UTC, on which some gate ran.
func HistoryHTML(w io.Writer, h *history.History) error {
	var all []*history.Run
	for _, g := range h.Gates {
		all = append(all, g.Runs...)
	}
	nights := slices.SortedFunc(maps.Keys(byNight(all)), time.Time.Compare)
	page := historyPage{Totals: history.Sum(all), Gates: len(h.Gates), Flips: h.Flips, Skipped: h.Skipped}
	for i, night := range nights {
		heading := nightHeading{Day: night.Format("2")}
		if i == 0 || night.Format("Jan 2006") != nights[i-1].Format("Jan 2006") {
			heading.Month = night.Format("Jan")
		}
		page.Nights = append(page.Nights, heading)
		page.First = nights[0].Format(time.DateOnly)
		page.Last = night.Format(time.DateOnly)
	}
	if len(h.Gates) > 1 {
		page.Rows = append(page.Rows, historyRow{Name: "All gates", Totals: page.Totals, Overall: true, Cells: nightCells(all, page.Totals, nights)})
	}
	for _, g := range h.Gates {
		page.Rows = append(page.Rows, historyRow{Name: g.Name, Totals: g.Totals, Cells: nightCells(g.Runs, g.Totals, nights)})
	}
	return writePage(w, "history.html", &page)
}

func byNight(runs []*history.Run) map[time.Time][]*history.Run {
	nights := map[time.Time][]*history.Run{}
	for _, r := range runs {
		night := r.Started.Truncate(24 * time.Hour)
		nights[night] = append(nights[night], r)
	}
	return nights
}

// nightCells draws the verdicts of each night on which there are runs, over a
// bar for the time and one for each cost. The tallest bar of each line is full.
func nightCells(runs []*history.Run, whole history.Totals, nights []time.Time) template.HTML {
	measures := []measure{{"duration", func(t history.Totals) float64 { return t.MedianSeconds }}}
	for _, c := range whole.Cost {
		measures = append(measures, measure{c.Of, func(t history.Totals) float64 { return t.Cost.Of(c.CostKind) }})
	}
	runsOf := byNight(runs)
	totals := map[time.Time]history.Totals{}
	tallest := make([]float64, len(measures))
	for night, runs := range runsOf {
		totals[night] = history.Sum(runs)
		for i, m := range measures {
			tallest[i] = max(tallest[i], m.of(totals[night]))
		}
	}
	var cells strings.Builder
	for _, night := range slices.SortedFunc(maps.Keys(totals), time.Time.Compare) {
		t := totals[night]
		column, _ := slices.BinarySearchFunc(nights, night, time.Time.Compare)
		fmt.Fprintf(&cells, `<div style="grid-column:%d" title="%s"><p>`, column+1, nightTitle(night, t, runsOf[night]))
		for _, part := range verdictCounts(t) {
			mark := verdictMark(part.Verdict)
			if part.Count < t.Count() { // the night had several verdicts, which share the cell
				mark = ""
			}
			fmt.Fprintf(&cells, `<b class="%s" style="flex:%d">%s</b>`, part.Verdict, part.Count, mark)
		}
		cells.WriteString("</p>")
		for i, m := range measures {
			var percent float64
			if m.of(t) > 0 {
				percent = max(100*m.of(t)/tallest[i], 5)
			}
			fmt.Fprintf(&cells, `<i class="%s" style="--h:%.0f%%"></i>`, m.class, percent)
		}
		cells.WriteString("</div>\n")
	}
	return template.HTML(cells.String())
}

// nightTitle is a cell's tooltip, escaped for an attribute.
func nightTitle(night time.Time, t history.Totals, runs []*history.Run) string {
	lines := []string{night.Format("Mon 2 Jan 2006") + ": " + verdictSummary(t)}
	if len(runs) == 1 {
		lines = append(lines, reasonList(runs[0]), "run "+runLabel(runs[0]), "commit "+shortSHA(runs[0].SHA), "time "+knownSeconds(t.MedianSeconds))
	} else {
		lines = append(lines, "median time "+knownSeconds(t.MedianSeconds))
	}
	if len(t.Cost) > 0 {
		lines = append(lines, costList(t.Cost))
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	for i, line := range lines {
		lines[i] = html.EscapeString(text.Line(clip(line, 200)))
	}
	return strings.Join(lines, "&#10;")
}

type verdictCount struct {
	Verdict gate.Verdict
	Count   int
}

// verdictCounts leaves out the verdicts that no run had.
func verdictCounts(t history.Totals) []verdictCount {
	all := []verdictCount{{gate.Pass, t.Passed}, {gate.Fail, t.Failed}, {gate.Blocked, t.Blocked}}
	return slices.DeleteFunc(all, func(c verdictCount) bool { return c.Count == 0 })
}

func verdictSummary(t history.Totals) string {
	var parts []string
	for _, c := range verdictCounts(t) {
		parts = append(parts, fmt.Sprintf("%d %s", c.Count, verdictWord(c.Verdict)))
	}
	return strings.Join(parts, ", ")
}

// passRate is of the runs that were judged: a BLOCKED one says nothing of the change.
func passRate(t history.Totals) string {
	if t.Passed+t.Failed == 0 {
		return "-"
	}
	return fmt.Sprintf("%d%%", 100*t.Passed/(t.Passed+t.Failed)) // rounded down, so that 100% means all
}
