package view

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/shellmatch"
)

// How much of a trace a page shows. Banned steps have an allowance of their own.
const (
	maxTraceRows   = 10_000
	maxTraceBytes  = 4 << 20
	maxTraceBanned = 200
	traceChunk     = 100 // rows that a browser lays out together, once they are in sight
)

type traceView struct {
	Chunks    [][]traceRow
	Offending []traceRow
	Omitted   int
}

type traceRow struct {
	Line    int // of trace.jsonl
	Number  int // among its witness's steps
	Source  gate.Witness
	Tool    string
	Text    string
	Offence string
}

func readTrace(fsys fs.FS, stepLimit int) (traceView, error) {
	var view traceView
	var line, rows, size int
	numbers := map[gate.Witness]int{}
	err := eachLine(fsys, receipt.FileTrace, 2*gate.MaxTraceLine, func(raw []byte, start bool) bool {
		if !start {
			return true
		}
		line++
		var step gate.TraceStep
		if json.Unmarshal(raw, &step) != nil {
			view.Omitted++
			return true
		}
		numbers[step.Source]++
		row := traceRow{Line: line, Number: numbers[step.Source], Source: step.Source, Tool: clip(cmp.Or(step.Tool, "reply"), 60)}
		if step.Banned != "" {
			row.Offence = "banned: " + step.Banned
		} else if stepLimit > 0 && row.Number == stepLimit+1 {
			row.Offence = "past the limit of " + count(stepLimit, "step")
		}
		offending := row.Offence != "" && len(view.Offending) < maxTraceBanned
		if !offending && (rows >= maxTraceRows || size >= maxTraceBytes) {
			view.Omitted++
			return true
		}
		row.Text = clip(cmp.Or(strings.Join(shellmatch.Commands(step), "\n"), step.Text, string(step.Args)), maxMessage)
		if offending {
			view.Offending = append(view.Offending, row)
		}
		if rows%traceChunk == 0 {
			view.Chunks = append(view.Chunks, nil)
		}
		view.Chunks[rows/traceChunk] = append(view.Chunks[rows/traceChunk], row)
		rows, size = rows+1, size+len(row.Text)
		return true
	})
	return view, err
}
