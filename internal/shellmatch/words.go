package shellmatch

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// words looks for a ban in text that cannot be read as shell: its words, in
// order, with anything between them.
func (s *search) words(text string) {
	if s.found != "" || text == "" {
		return
	}
	wanted := make([][]string, len(s.bans))
	for i, b := range s.bans {
		wanted[i] = slices.Collect(wordsOf(b.program + " " + strings.Join(b.args, " ")))
	}
	for _, reading := range readings(text) {
		seen := make([]int, len(s.bans))
		for word := range wordsOf(reading) {
			for i, want := range wanted {
				n := seen[i]
				if n < len(want) && (word == want[n] || n > 0 && extends(word, want[n])) {
					if seen[i]++; seen[i] == len(want) {
						s.found = s.bans[i].entry
						return
					}
				}
			}
		}
	}
}

// mentions reports whether text holds each of the words, in any order.
func mentions(text string, words []string) bool {
	missing := slices.Collect(wordsOf(strings.Join(words, " ")))
	for word := range wordsOf(text) {
		missing = slices.DeleteFunc(missing, func(want string) bool { return extends(word, want) })
	}
	return len(missing) == 0
}

func wordsOf(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.+", r)
		}) {
			if !yield(strings.TrimLeft(word, "-")) { // as in ${x:-word}
				return
			}
		}
	}
}

// readings returns text as it stands, as a string literal means it, and as a
// shell would join it.
func readings(text string) []string {
	if !strings.ContainsAny(text, `\'"`) {
		return []string{text}
	}
	unquote := strings.NewReplacer("\\\n", "", `\`, "", `'`, "", `"`, "")
	plain := unescape(text)
	return slices.Compact([]string{text, plain, unescape(plain), unquote.Replace(plain), unquote.Replace(text)})
}

// unescape resolves the backslash escapes that C's descendants share, and
// leaves any other.
func unescape(text string) string {
	var b strings.Builder
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return b.String() + text
		}
		b.WriteString(text[:i])
		r, _, rest, err := strconv.UnquoteChar(text[i:], '"')
		if err != nil {
			r = '\\'
			rest = text[i+1:]
		}
		b.WriteRune(r)
		text = rest
	}
}
