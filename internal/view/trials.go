package view

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
	"gatekeeper/internal/trials"
)

// ratesOf returns the pass rates of a run with trials. One gate's evidence, out of several, has none.
func ratesOf(runs []Run) *trials.Rates {
	if len(runs) == 1 && len(runs[0].Result.RunGates) > 1 {
		return nil
	}
	return trials.Of(Results(runs))
}

// HasTrials reports whether the runs have pass rates.
func HasTrials(runs []Run) bool { return ratesOf(runs) != nil }

// rateRows returns a heading, a row for each gate and a row for each group.
func rateRows(rates *trials.Rates) [][]string {
	rows := [][]string{{"gate", "passed", fmt.Sprintf("pass@%d", rates.Trials), fmt.Sprintf("all %d", rates.Trials), "blocked"}}
	for _, g := range rates.Gates {
		rows = append(rows, []string{g.Name, passedWords(g.Rate), yesOrNo(g.PassAtN), yesOrNo(g.AllN), fmt.Sprint(g.Blocked)})
	}
	for _, group := range rates.Groups {
		rows = append(rows, []string{group.Name, passedWords(group), shareWords(group.PassAtN), shareWords(group.AllN), fmt.Sprint(group.Blocked)})
	}
	return rows
}

func passedWords(r trials.Rate) string { return fraction(r.Passed, r.Passed+r.Failed) }

// fraction never rounds to all or to none.
func fraction(part, whole int) string {
	if whole == 0 {
		return "0/0"
	}
	percent := math.Round(100 * float64(part) / float64(whole))
	if part > 0 && part < whole {
		percent = min(max(percent, 1), 99)
	}
	return fmt.Sprintf("%d/%d (%.0f%%)", part, whole, percent)
}

func yesOrNo(t trials.Tally) string {
	switch {
	case t.Yes > 0:
		return "yes"
	case t.No > 0:
		return "no"
	}
	return "unknown"
}

func shareWords(t trials.Tally) string {
	words := fraction(t.Yes, t.Yes+t.No+t.Unknown)
	if t.Unknown > 0 {
		words += fmt.Sprintf(", %d unknown", t.Unknown)
	}
	return words
}

func (p *printer) rates(runs []Run) {
	rates := ratesOf(runs)
	if rates == nil {
		return
	}
	var rows [][]span
	for i, cells := range rateRows(rates) {
		look := plain
		if i == 0 {
			look = dim
		} else if i > len(rates.Gates) {
			look = bold
		}
		var row []span
		for _, cell := range cells {
			row = append(row, look.of(cell))
		}
		rows = append(rows, row)
	}
	p.line()
	p.line(bold.f("Pass rates over %s", count(rates.Trials, "trial")))
	p.table("  ", rows)
}

func (m *markdown) rates(runs []Run) {
	rates := ratesOf(runs)
	if rates == nil {
		return
	}
	m.put("**Pass rates over %s**\n\n", count(rates.Trials, "trial"))
	for i, cells := range rateRows(rates) {
		if i == 0 { // the heading is ours, and an escape would break its @
			m.raw(fmt.Sprintf("| %s | %s | %s | %s | %s |\n|---|---|---|---|---|\n", cells[0], cells[1], cells[2], cells[3], cells[4]))
		} else {
			m.put("| %s | %s | %s | %s | %s |\n", cells...)
		}
	}
	m.put("\n")
}

// TrialsMarkdown writes the summary.md of a run with trials.
func TrialsMarkdown(w io.Writer, runs []Run) error {
	if _, err := fmt.Fprintf(w, "<!-- %s -->\n", receipt.RunReportMark); err != nil {
		return err
	}
	return RunMarkdown(w, runs)
}

// TrialsJSON writes the pass rates as one line, which is both trials.json and the last event of a run.
func TrialsJSON(w io.Writer, runs []Run) error {
	line, err := json.Marshal(struct {
		event.Event
		Generator string `json:"generator"`
		*trials.Rates
	}{event.Event{Time: time.Now().UTC(), Type: event.PassRates}, receipt.RunReportMark, ratesOf(runs)})
	if err == nil {
		_, err = io.WriteString(w, text.InertJSON(string(line))+"\n")
	}
	return err
}

// grid sets tasks against agents. A task is a key of for_each, and an agent is a
// gate block. Gates that have no for_each share the last row.
type grid struct {
	Trials int
	Agents []trials.Rate
	Tasks  []gridRow
}

type gridRow struct {
	Name  string
	Cells []*trials.Gate // by agent; nil where the agent lacks the task
}

func gridOf(runs []Run) *grid {
	rates := ratesOf(runs)
	if rates == nil {
		return nil
	}
	g := &grid{Trials: rates.Trials, Agents: slices.Clone(rates.Groups)}
	columns := map[string]int{}
	for i, group := range rates.Groups {
		columns[group.Name] = i
	}
	var grouped, alone []*trials.Gate
	for i, own := range rates.Gates {
		if own.Group != "" {
			grouped = append(grouped, &rates.Gates[i])
			continue
		}
		alone = append(alone, &rates.Gates[i])
		columns[own.Name] = len(g.Agents)
		g.Agents = append(g.Agents, own.Rate)
	}
	rows := map[string]int{}
	for _, own := range slices.Concat(grouped, alone) {
		if _, seen := rows[own.Key]; !seen {
			rows[own.Key] = len(g.Tasks)
			g.Tasks = append(g.Tasks, gridRow{Name: own.Key, Cells: make([]*trials.Gate, len(g.Agents))})
		}
		column := own.Group
		if column == "" {
			column = own.Name
		}
		g.Tasks[rows[own.Key]].Cells[columns[column]] = own
	}
	return g
}

// rateTone is the class that colours a cell of the grid.
func rateTone(r trials.Rate) string {
	switch {
	case r.Passed+r.Failed == 0:
		return "absent"
	case r.Failed == 0:
		return "pass"
	case r.Passed == 0:
		return "fail"
	}
	return "mixed"
}
