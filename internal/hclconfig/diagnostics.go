package hclconfig

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"

	"gatekeeper/internal/text"
)

// Diagnostic is a mistake in a gate file, or a warning about it.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`         // a hint; it may be empty
	Range    Range    `json:"range,omitzero"` // zero if it is about no place in a file
	Excerpt  Excerpt  `json:"-"`
}

// Severity says whether a diagnostic keeps the file from loading.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Range is a part of a file.
type Range struct {
	Filename string   `json:"filename"`
	Start    Position `json:"start"`
	End      Position `json:"end"`
}

// Position is a place in a file. Lines and columns start at 1.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
	Byte   int `json:"byte"`
}

// Excerpt is the line on which a range starts, cut around the range.
type Excerpt struct{ Before, Marked, After string }

// Headline is the place, the severity and the summary, safe for a terminal.
func (d Diagnostic) Headline() string {
	head := fmt.Sprintf("%s: %s", d.Severity, d.Summary)
	if at := d.Range; at.Filename != "" {
		head = fmt.Sprintf("%s:%d:%d: %s", at.Filename, at.Start.Line, at.Start.Column, head)
	}
	return text.Line(head)
}

// Diagnostics are the mistakes and warnings of a gate file, in its order.
type Diagnostics []Diagnostic

func (all Diagnostics) Error() string {
	var lines []string
	for _, d := range all {
		lines = append(lines, d.Headline())
		if d.Detail != "" {
			lines = append(lines, "hint: "+text.Line(d.Detail))
		}
	}
	return strings.Join(lines, "\n")
}

// maxDiagnostics keeps a file that is not a gate file at all from filling the
// terminal.
const maxDiagnostics = 100

// diagnostic is like HCL's, with the message in Summary and the hint in Detail.
type diagnostic struct {
	Severity        hcl.DiagnosticSeverity
	Summary, Detail string
	Subject         *hcl.Range
	missingFile     bool // it is an error, and its cause is that a file is not there
}

func (d *diagnostic) hint(format string, args ...any) { d.Detail = fmt.Sprintf(format, args...) }

// reporter collects diagnostics, and the sources that they point into.
type reporter struct {
	sources map[string][]byte
	found   []*diagnostic
	errors  int
}

func (r *reporter) failed() bool { return r.errors > 0 }

func (r *reporter) errorf(at hcl.Range, format string, args ...any) *diagnostic {
	r.errors++
	d := r.warnf(at, format, args...)
	d.Severity = hcl.DiagError
	d.missingFile = slices.ContainsFunc(args, func(arg any) bool {
		err, _ := arg.(error)
		return lacksFile(err)
	})
	return d
}

func (r *reporter) warnf(at hcl.Range, format string, args ...any) *diagnostic {
	d := &diagnostic{Severity: hcl.DiagWarning, Summary: fmt.Sprintf(format, args...), Subject: &at}
	r.found = append(r.found, d)
	return d
}

// add takes over HCL's own diagnostics, and reports whether there were none.
func (r *reporter) add(diags hcl.Diagnostics) bool {
	for _, d := range diags {
		added := r.errorf(*cmp.Or(d.Subject, &hcl.Range{}), "%s", lowerFirst(d.Summary))
		added.hint("%s", lowerFirst(d.Detail))
		added.missingFile = lacksFile(causeOf(d))
	}
	return len(diags) == 0
}

func lowerFirst(s string) string {
	if len(s) > 1 && s[0] < utf8.RuneSelf && !unicode.IsUpper(rune(s[1])) {
		return strings.ToLower(s[:1]) + s[1:]
	}
	return s
}

// source returns the text of a range.
func (r *reporter) source(at hcl.Range) string { return string(at.SliceBytes(r.sources[at.Filename])) }

// diagnostics returns what was found. A mistake that every gate of a for_each
// repeats is shown once.
func (r *reporter) diagnostics() Diagnostics {
	slices.SortStableFunc(r.found, func(a, b *diagnostic) int {
		return cmp.Or(cmp.Compare(a.Subject.Filename, b.Subject.Filename), cmp.Compare(a.Subject.Start.Byte, b.Subject.Start.Byte))
	})
	var out Diagnostics
	for _, d := range r.found {
		if len(out) == maxDiagnostics {
			return append(out, Diagnostic{Severity: Warning, Summary: "there is more; fix these first"})
		}
		if public := r.export(d); !slices.Contains(out, public) {
			out = append(out, public)
		}
	}
	return out
}

func (r *reporter) export(d *diagnostic) Diagnostic {
	at := *d.Subject
	out := Diagnostic{
		Severity: Warning,
		Summary:  restoreSpelling(d.Summary),
		Detail:   restoreSpelling(strings.Join(strings.Fields(d.Detail), " ")),
		Range:    Range{at.Filename, Position(at.Start), Position(at.End)},
		Excerpt:  excerpt(r.sources[at.Filename], at),
	}
	if d.Severity == hcl.DiagError {
		out.Severity = Error
	}
	return out
}

func excerpt(src []byte, at hcl.Range) Excerpt {
	const reach = 100 // bytes shown on either side of the start
	start := min(at.Start.Byte, len(src))
	from := max(0, start-reach)
	from += bytes.LastIndexByte(src[from:start], '\n') + 1
	rest, _, _ := bytes.Cut(src[start:min(len(src), start+reach)], []byte("\n"))
	end := max(0, min(len(rest), at.End.Byte-start))
	show := func(b []byte) string { return restoreSpelling(string(b)) }
	return Excerpt{show(src[from:start]), show(rest[:end]), show(rest[end:])}
}

// choose is the hint for a name that is not among the known ones.
func choose(name string, known []string) string {
	const shown = 12
	best, distance := "", 3
	for _, k := range known {
		if max(len(name), len(k))-min(len(name), len(k)) >= distance {
			continue
		}
		if d := levenshtein.Distance(strings.ToLower(name), strings.ToLower(k), nil); d < distance {
			best, distance = k, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "none is declared"
	case len(known) > shown:
		return fmt.Sprintf("choose from %s and %d more", strings.Join(known[:shown], ", "), len(known)-shown)
	}
	return "choose from " + strings.Join(known, ", ")
}
