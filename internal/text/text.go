// Package text makes hostile text safe to print.
package text

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one printable line: control characters, the marks that
// reorder text and invalid bytes are spelt out as Go escapes. Tabs stay. The
// line is also [Inert].
func Line(s string) string {
	if Printable(s) {
		return Inert(s)
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1, r != '\t' && hidden(r):
			quoted := strconv.QuoteToASCII(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		default:
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return Inert(b.String())
}

// Printable reports whether s has nothing that [Line] would spell out.
func Printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return r != '\t' && hidden(r) })
}

// Lines is [Line] for text of several lines. CRLF reads as LF.
func Lines(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

func hidden(r rune) bool {
	if r < utf8.RuneSelf { // whole logs pass through here
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
