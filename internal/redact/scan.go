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
	held    []byte // input that cannot be decided yet
	covered int    // how much of held the last mask already stands for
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
	i := 0
	for ; i < len(text); i++ {
		if !s.masker.starts[text[i]] {
			continue
		}
		n, undecided := s.masker.longest(text[i:])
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
	s.held = append(text[:0], text[i:]...)
	s.covered = max(done-i, 0)
	s.out = out
	return out
}

// longest returns the length of the longest secret at the start of text, and
// whether more text could change that.
func (m *Masker) longest(text []byte) (n int, undecided bool) {
	note := func(length int) { n, undecided = max(n, length), undecided || length == cutShort }
	for _, needle := range m.needles[text[0]] {
		same := 0
		escaped := false
		for same < len(needle) && same < len(text) && text[same] == needle[same] {
			escaped = escaped || text[same] == '\\'
			same++
		}
		switch same {
		case len(needle):
			note(same)
		case len(text):
			note(cutShort)
		default:
			escaped = escaped || text[same] == '\\'
		}
		for depth := 1; escaped && depth <= maxDepth; depth++ {
			note(matchEscaped(text, needle, depth))
		}
	}
	for depth := 1; text[0] == '\\' && depth <= maxDepth; depth++ {
		r, size := decode(text, depth)
		if size <= 0 {
			note(size)
			continue
		}
		for _, needle := range m.needles[string(r)[0]] {
			note(matchEscaped(text, needle, depth))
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
