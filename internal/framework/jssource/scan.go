// Package jssource reads test files in JavaScript and TypeScript, far enough to
// find their tests and assertions, and plants a canary in them.
package jssource

import (
	"path"
	"slices"
	"strings"
)

// IsScript reports whether the path is that of a JavaScript or TypeScript file.
func IsScript(file string) bool {
	return oneOf(path.Ext(file), ".js .jsx .mjs .cjs .ts .tsx .mts .cts")
}

// oneOf reports whether word is among the words of a list.
func oneOf(word, list string) bool {
	for w := range strings.SplitSeq(list, " ") {
		if w == word {
			return true
		}
	}
	return false
}

type kind uint8

const (
	kindPunctuation kind = iota
	kindWord             // a name, a keyword or a number
	kindString           // also a template
	kindOther            // a regular expression or a JSX element
)

type token struct {
	kind    kind
	text    string
	start   int
	partner int  // for a bracket, the index of the other one; for any other token, its own
	newline bool // it is the first on its line
}

func (t token) end() int { return t.start + len(t.text) }

const maxNesting = 200

// scanner splits source into tokens. A template or a JSX element is one token.
type scanner struct {
	src     string
	pos     int
	jsx     bool
	nesting int
	// budget bounds the work. A "<" is tried as JSX and read again if it is not,
	// which a hostile file could otherwise make take for ever.
	budget int
}

// scan returns no tokens for a file that it cannot follow.
func scan(file, src string) []token {
	s := scanner{src: src, jsx: !oneOf(path.Ext(file), ".ts .mts .cts"), budget: 20*len(src) + 100}
	s.pos = headerStart(src)
	tokens, ok := s.code(false)
	if !ok {
		return nil
	}
	return tokens
}

// headerStart returns the position after a byte order mark and a #! line.
func headerStart(src string) int {
	rest := strings.TrimPrefix(src, "\ufeff")
	if strings.HasPrefix(rest, "#!") {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return len(src) - len(rest)
}

func (s *scanner) more() bool {
	s.budget--
	return s.pos < len(s.src) && s.budget > 0
}

func (s *scanner) at(prefix string) bool { return strings.HasPrefix(s.src[s.pos:], prefix) }

// skipTo moves to the next end, or to the end of the file.
func (s *scanner) skipTo(end string) {
	before, _, _ := strings.Cut(s.src[s.pos:], end)
	s.pos += len(before)
	s.budget -= len(before)
}

// skipSpace also skips comments, and reports whether it passed a line's end.
func (s *scanner) skipSpace() (newline bool) {
	start := s.pos
	for s.more() {
		switch {
		case s.src[s.pos] <= ' ':
			s.pos++
		case s.at("\u00a0"):
			s.pos += len("\u00a0")
		case s.at("//"):
			s.skipTo("\n")
		case s.at("/*"):
			s.pos += 2
			s.skipTo("*/")
			s.pos = min(s.pos+2, len(s.src))
		default:
			return strings.Contains(s.src[start:s.pos], "\n")
		}
	}
	return false
}

// code reads to the end of the file or, if embedded, past the "}" that ends the
// code in a template or a JSX element.
func (s *scanner) code(embedded bool) (tokens []token, ok bool) {
	s.nesting++
	defer func() { s.nesting-- }()
	var open []int
	for s.nesting < maxNesting && len(open) < maxNesting {
		newline := s.skipSpace()
		if !s.more() {
			return tokens, !embedded && len(open) == 0 && s.budget > 0
		}
		t := token{start: s.pos, partner: len(tokens), newline: newline}
		if t.kind, ok = s.next(tokens); !ok {
			return nil, false
		}
		t.text = s.src[t.start:s.pos]
		switch t.text {
		case "(", "[", "{":
			open = append(open, len(tokens))
		case ")", "]", "}":
			if len(open) == 0 {
				return tokens, embedded && t.text == "}"
			}
			t.partner = open[len(open)-1]
			open = open[:len(open)-1]
			if !oneOf(tokens[t.partner].text+t.text, "() [] {}") {
				return nil, false
			}
			tokens[t.partner].partner = len(tokens)
		}
		tokens = append(tokens, t)
	}
	return nil, false
}

// next moves past one token.
func (s *scanner) next(before []token) (kind, bool) {
	start := s.pos
	switch c := s.src[s.pos]; {
	case c == '\'' || c == '"' || c == '`':
		return kindString, s.quoted()
	case isWordByte(c):
		s.word()
		return kindWord, true
	case c == '/' && expectsValue(before) && s.regularExpression():
		return kindOther, true
	case c == '<' && s.jsx && expectsValue(before) && s.element():
		return kindOther, true
	}
	s.pos = start
	for _, operator := range []string{"=>", "...", "++", "--", "<<"} {
		if s.at(operator) {
			s.pos += len(operator)
			return kindPunctuation, true
		}
	}
	s.pos++
	return kindPunctuation, true
}

func isWordByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}

func (s *scanner) word() {
	for s.pos < len(s.src) && isWordByte(s.src[s.pos]) {
		s.pos++
		s.budget--
	}
}

// expectsValue reports whether a value can follow these tokens. There a "/"
// starts a regular expression and a "<" starts JSX.
func expectsValue(before []token) bool {
	n := len(before)
	if n == 0 {
		return true
	}
	switch last := before[n-1]; {
	case last.kind == kindWord:
		isProperty := n > 1 && before[n-2].text == "."
		return !isProperty && oneOf(last.text, "return typeof case in of void delete throw await yield else do default")
	case last.text == ")":
		return last.partner > 0 && oneOf(before[last.partner-1].text, "if while for")
	case last.text == "!": // TypeScript also has it after a value
		return last.newline || n == 1 || !endsValue(before[n-2])
	default:
		return last.kind == kindPunctuation && !slices.Contains([]string{"]", "++", "--"}, last.text)
	}
}

func endsValue(t token) bool {
	return t.text == ")" || t.text == "]" || t.kind == kindWord && t.text != "return"
}

func (s *scanner) quoted() bool {
	quote := s.src[s.pos]
	for s.pos++; s.more(); {
		switch c := s.src[s.pos]; {
		case c == quote:
			s.pos++
			return true
		case s.at("\\\r\n"):
			s.pos += 3
		case c == '\\':
			s.pos = min(s.pos+2, len(s.src))
		case c == '\n' && quote != '`':
			return false
		case quote == '`' && s.at("${"):
			s.pos += 2
			if _, ok := s.code(true); !ok {
				return false
			}
		default:
			s.pos++
		}
	}
	return false
}

func (s *scanner) regularExpression() bool {
	inClass := false
	for s.pos++; s.more() && s.src[s.pos] != '\n'; s.pos++ {
		switch c := s.src[s.pos]; {
		case c == '\\':
			s.pos++
		case c == '[' || c == ']':
			inClass = c == '['
		case c == '/' && !inClass:
			s.pos++
			s.word()
			return true
		}
	}
	return false
}

// element moves past a JSX element, and reports whether there was one.
func (s *scanner) element() bool {
	depth := 0
	for s.more() {
		switch {
		case s.at("</"):
			s.skipTo(">")
			s.pos = min(s.pos+1, len(s.src))
			depth--
		case s.at("<"):
			opens, ok := s.tag()
			if !ok {
				return false
			}
			if opens {
				depth++
			}
		case s.at("{"):
			s.pos++
			if _, ok := s.code(true); !ok {
				return false
			}
		case s.at(">"), s.at("}"): // JSX has neither in its text, so this is a type such as <T>(x: T) => T
			return false
		default:
			s.pos++
		}
		if depth <= 0 {
			return depth == 0
		}
	}
	return false
}

// tag moves past a tag, and reports whether a closing tag must follow.
func (s *scanner) tag() (opens, ok bool) {
	s.pos++
	for s.skipSpace(); s.more(); s.skipSpace() {
		c := s.src[s.pos]
		s.pos++
		switch {
		case c == '>':
			return true, true
		case c == '/' && s.at(">"):
			s.pos++
			return false, true
		case c == '"' || c == '\'':
			s.skipTo(string(c))
			s.pos = min(s.pos+1, len(s.src))
		case c == '<': // type arguments
			s.skipTo(">")
			s.pos = min(s.pos+1, len(s.src))
		case c == '{':
			if _, ok := s.code(true); !ok {
				return false, false
			}
		case !isWordByte(c) && !strings.ContainsRune("=.-:", rune(c)):
			return false, false
		}
	}
	return false, false
}
