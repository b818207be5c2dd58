package view

import (
	"html"
	"io"
	"io/fs"

	"gatekeeper/internal/gate"
)

// HTML writes a gate's report.html.
func HTML(w io.Writer, _ *gate.Gate, r *gate.Result, fsys fs.FS) error {
	return Index(w, []Run{{Result: r, FS: fsys}})
}

// Index writes the page that lists a run's gates.
func Index(w io.Writer, runs []Run) error {
	_, err := io.WriteString(w, `<!doctype html><meta charset="utf-8"><meta name="generator" content="`+gate.RunReportMark+`"><pre>`+
		html.EscapeString(printed(func(p *printer) { p.runSummary(runs) }))+"</pre>\n")
	return err
}
