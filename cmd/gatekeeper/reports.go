package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/view"
)

// reports are the files that each gate's evidence holds for people and CI systems.
func reports() []evidence.Report {
	return []evidence.Report{
		{Name: receipt.FileText, Render: view.Text},
		{Name: receipt.FileJUnit, Render: view.JUnit},
		{Name: receipt.FileSummary, Render: view.Markdown},
		{Name: receipt.FileReport, Render: view.HTML},
	}
}

// finishRun writes the reports on the run as a whole.
func finishRun(out string, runs []view.Run) error {
	var rates error
	if view.HasTrials(runs) {
		rates = errors.Join(
			evidence.WriteRunReport(out, receipt.FileSummary, func(w io.Writer) error { return view.TrialsMarkdown(w, runs) }),
			evidence.WriteRunReport(out, receipt.FileTrials, func(w io.Writer) error { return view.TrialsJSON(w, runs) }),
		)
	}
	return errors.Join(
		rates,
		evidence.WriteRunReport(out, receipt.FileJUnit, func(w io.Writer) error { return view.RunJUnit(w, runs) }),
		evidence.WriteRunReport(out, receipt.FileIndex, func(w io.Writer) error { return view.Index(w, runs) }),
		appendStepSummary(runs),
	)
}

func appendStepSummary(runs []view.Run) error {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	// The blank line ends whatever an earlier command left open.
	summary := bytes.NewBufferString("\n")
	if err := view.RunMarkdown(summary, runs); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err == nil {
		_, err = summary.WriteTo(file)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot append to GITHUB_STEP_SUMMARY: %w", err)
	}
	return nil
}

// viewOptions says what the standard output can show. A CI system's terminal keeps every frame
// that is drawn on it, so it gets plain lines.
func viewOptions(verbose bool) view.Options { return viewOptionsFor(os.Stdout, verbose) }

func viewOptionsFor(file *os.File, verbose bool) view.Options {
	fd := int(file.Fd())
	capable := term.IsTerminal(fd) && os.Getenv("TERM") != "dumb"
	ci := os.Getenv("CI")
	return view.Options{
		TTY:     capable && (ci == "" || ci == "false" || ci == "0"),
		Color:   capable && os.Getenv("NO_COLOR") == "",
		Verbose: verbose,
		Width: func() int {
			width, _, _ := term.GetSize(fd)
			return width
		},
	}
}
