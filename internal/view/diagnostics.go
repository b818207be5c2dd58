package view

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/text"
)

// Diagnostics prints a gate file's mistakes and warnings, each with its line and its hint.
func Diagnostics(w io.Writer, diagnostics hclconfig.Diagnostics) {
	show := func(s string) string { return strings.ReplaceAll(text.Line(s), "\t", "  ") }
	for i, d := range diagnostics {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, d.Headline())
		if d.Excerpt != (hclconfig.Excerpt{}) {
			number := fmt.Sprintf("%4d", d.Range.Start.Line)
			before := show(d.Excerpt.Before)
			marked := show(d.Excerpt.Marked)
			fmt.Fprintf(w, "%s | %s%s%s\n", number, before, marked, show(d.Excerpt.After))
			fmt.Fprintf(w, "%*s | %*s%s\n", len(number), "", utf8.RuneCountInString(before), "", strings.Repeat("^", max(1, utf8.RuneCountInString(marked))))
		}
		if d.Detail != "" {
			fmt.Fprintln(w, "hint: "+text.Line(d.Detail))
		}
	}
}
