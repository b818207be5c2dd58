package redact

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth is how many times over a secret may have been JSON-escaped. Twice
// is common: a tool call's arguments are JSON within JSON.
const maxDepth = 2

// scanner masks one stream.
type scanner struct {
	masker  *Masker
	held    []byte // the last of the input that is decided, and then what cannot be decided yet
	decided int    // where in held the one ends and the other begins
	covered int    // how much of held is written, or the last mask already stands for
	out     []byte
	found   bool
}

// feed takes in p, and returns the output that is now certain. The result is
// valid until the next call.
func (s *scanner) feed(p []byte, last bool) []byte {
	s.held = append(s.held, p...)
	text := s.held
	out := s.out[:0]
	done := s.covered // text[:done] is written or masked
	i := s.decided
	for ; i < len(text); i++ {
		if !s.masker.starts[text[i]] {
			continue
		}
		n, undecided := s.masker.longest(text, i)
		if undecided && !last {
			break
		}
		if n > 0 {
			if i >= done {
				out = append(append(out, text[done:i]...), Mask...)
			}
			done = max(done, i+n)
			s.found = true
		}
	}
	if done < i {
		out = append(out, text[done:i]...)
	}
	drop := max(i-shortestWrap, 0) // wrapAt looks back that far
	s.held = append(text[:0], text[drop:]...)
	s.decided = i - drop
	s.covered = max(done, i) - drop
	s.out = out
	return out
}

// longest returns the length of the longest secret that starts at a place in
// the input, and whether more input could change that.
func (m *Masker) longest(input []byte, at int) (n int, undecided bool) {
	note := func(length int) {
		n = max(n, length)
		undecided = undecided || length == cutShort
	}
	text := input[at:]
	for _, needle := range m.needles[text[0]] {
		same := 0
		for same < len(needle.text) && same < len(text) && text[same] == needle.text[same] {
			same++
		}
		seen := text[:same]
		switch same {
		case len(needle.text):
			note(same)
		case len(text):
			note(cutShort)
		default:
			seen = text[:same+1]
		}
		escaped := false
		encoded := false
		for _, b := range seen {
			escaped = escaped || b == '\\'
			encoded = encoded || b == '%' || b == '+' || startsBreak(b)
		}
		for depth := 1; escaped && depth <= maxDepth; depth++ {
			note(matchEscaped(text, needle.text, depth))
		}
		if encoded {
			note(matchEncoded(input, at, needle))
		}
	}
	if text[0] == '%' {
		if first, size := unpercent(text); size <= 0 {
			note(size)
		} else if first != '%' { // which was tried above
			for _, needle := range m.needles[first] {
				note(matchEncoded(input, at, needle))
			}
		}
	}
	for depth := 1; text[0] == '\\' && depth <= maxDepth; depth++ {
		r, size := decode(text, depth)
		if size <= 0 {
			note(size)
			continue
		}
		for _, needle := range m.needles[string(r)[0]] {
			note(matchEscaped(text, needle.text, depth))
		}
	}
	return n, undecided
}

// What stands in place of a length.
const (
	noMatch  = 0
	cutShort = -1 // the text ends too early to tell
)

// matchEscaped returns how much of text spells needle when unescaped depth
// times. Encoders differ in what they escape, so any character may be.
func matchEscaped(text []byte, needle string, depth int) int {
	n := 0
	for _, want := range needle {
		r, size := decode(text[n:], depth)
		if size <= 0 {
			return size
		}
		if r != want {
			return noMatch
		}
		n += size
	}
	return n
}

// decode returns the first character of text, unescaped depth times, and its
// length there.
func decode(text []byte, depth int) (rune, int) {
	r, n := decodeUnit(text, depth)
	if n <= 0 || !utf16.IsSurrogate(r) {
		return r, n
	}
	low, size := decodeUnit(text[n:], depth)
	if size <= 0 {
		return 0, size
	}
	return utf16.DecodeRune(r, low), n + size
}

// decodeUnit is decode without the joining of surrogate pairs.
func decodeUnit(text []byte, depth int) (rune, int) {
	if depth == 0 {
		if !utf8.FullRune(text) {
			return 0, cutShort
		}
		return utf8.DecodeRune(text)
	}
	r, n := decodeUnit(text, depth-1)
	if n <= 0 || r != '\\' {
		return r, n
	}
	r, size := decodeUnit(text[n:], depth-1)
	if size <= 0 {
		return 0, size
	}
	n += size
	if i := strings.IndexRune(`"\/bfnrt`, r); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), n
	}
	if r != 'u' {
		return 0, noMatch
	}
	if len(text) < n+4 {
		if strings.Trim(string(text[n:]), "0123456789abcdefABCDEF") != "" {
			return 0, noMatch
		}
		return 0, cutShort
	}
	unit, err := strconv.ParseUint(string(text[n:n+4]), 16, 16)
	if err != nil {
		return 0, noMatch
	}
	return rune(unit), n + 4
}
