package text

import (
	"fmt"
	"strings"
	"unicode"
)

// Inert keeps a line that is about to be printed from being obeyed as a CI
// system's command: "::name::" at its start, or "##[", "##vso[" and their like
// anywhere. A backslash breaks each.
func Inert(line string) string {
	rest := strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if strings.HasPrefix(rest, "::") && strings.Contains(rest[2:], "::") {
		line = line[:len(line)-len(rest)] + `\` + rest
	}
	return replaceCommandBrackets(line, `\[`)
}

// InertJSON is [Line] and [Inert] for encoded JSON, whose meaning it keeps.
func InertJSON(encoded string) string {
	var b strings.Builder
	for _, r := range encoded {
		if r > '~' && hidden(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return replaceCommandBrackets(b.String(), `\u005b`)
}

// replaceCommandBrackets replaces each bracket that follows "##" and letters.
func replaceCommandBrackets(s, with string) string {
	if !strings.Contains(s, "##") {
		return s
	}
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, "[")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		if strings.HasSuffix(strings.TrimRightFunc(before, unicode.IsLetter), "##") {
			b.WriteString(with)
		} else {
			b.WriteByte('[')
		}
		s = after
	}
}
