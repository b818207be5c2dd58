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

// Diagnostics are the mistakes and warnings of a gate file, in its order. Each
// is ready to print: its place, its message, the source and a hint.
type Diagnostics []string

func (d Diagnostics) Error() string { return strings.Join(d, "\n\n") }

// maxDiagnostics keeps a file that is not a gate file at all from filling the
// terminal.
const maxDiagnostics = 100

// diagnostic is HCL's, with the message in Summary and the hint in Detail.
type diagnostic hcl.Diagnostic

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
		r.errorf(*cmp.Or(d.Subject, &hcl.Range{}), "%s", lowerFirst(d.Summary)).hint("%s", lowerFirst(d.Detail))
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

// diagnostics renders what was found. A mistake that every gate of a for_each
// repeats is shown once.
func (r *reporter) diagnostics() Diagnostics {
	slices.SortStableFunc(r.found, func(a, b *diagnostic) int {
		return cmp.Or(cmp.Compare(a.Subject.Filename, b.Subject.Filename), cmp.Compare(a.Subject.Start.Byte, b.Subject.Start.Byte))
	})
	var out Diagnostics
	for _, d := range r.found {
		if len(out) == maxDiagnostics {
			return append(out, "there is more; mend these first")
		}
		if rendered := r.render(d); !slices.Contains(out, rendered) {
			out = append(out, rendered)
		}
	}
	return out
}

func (r *reporter) render(d *diagnostic) string {
	head := "warning: "
	if d.Severity == hcl.DiagError {
		head = "error: "
	}
	lines := []string{head + text.Line(d.Summary)}
	if at := *d.Subject; at.Filename != "" {
		lines[0] = fmt.Sprintf("%s:%d:%d: %s", text.Line(at.Filename), at.Start.Line, at.Start.Column, lines[0])
		lines = append(lines, excerpt(r.sources[at.Filename], at)...)
	}
	if d.Detail != "" {
		lines = append(lines, "hint: "+text.Line(strings.Join(strings.Fields(d.Detail), " ")))
	}
	return strings.Join(lines, "\n")
}

// excerpt shows the line on which a range starts, with the range marked.
func excerpt(src []byte, at hcl.Range) []string {
	const reach = 100 // bytes shown on either side of the start
	start := min(at.Start.Byte, len(src))
	from := max(bytes.LastIndexByte(src[:start], '\n')+1, start-reach)
	rest, _, _ := bytes.Cut(src[start:min(len(src), start+reach)], []byte("\n"))
	show := func(b []byte) string { return strings.ReplaceAll(text.Line(string(b)), "\t", "  ") }
	before, marked := show(src[from:start]), show(rest[:max(0, min(len(rest), at.End.Byte-start))])
	if before+show(rest) == "" {
		return nil
	}
	number := fmt.Sprintf("%4d", at.Start.Line)
	return []string{
		number + " | " + before + show(rest),
		strings.Repeat(" ", len(number)) + " | " + strings.Repeat(" ", utf8.RuneCountInString(before)) +
			strings.Repeat("^", max(1, utf8.RuneCountInString(marked))),
	}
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
