package shellmatch

import (
	"errors"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// What is past one of these bounds is matched by its words.
const (
	maxScript  = 128 << 10 // bytes; also the most that Linux lets "bash -c" take
	workBudget = 1 << 20   // bytes parsed and arguments looked at, for one step
	maxNesting = 32        // scripts and wrappers within each other
	maxFrames  = 2000      // depth of the parser's stack, and of the syntax tree
)

// unknown stands for the part of a word that only running it would tell. No
// real argument holds a NUL.
const unknown = "\x00"

// search looks through one step for a banned command.
type search struct {
	bans   []ban
	found  string
	budget int
	depth  int

	// What was left open by the command being read.
	unsure   bool         // it runs something that cannot be told from here
	openBans map[int]bool // it runs these bans' programs, with unknown arguments
}

// script searches a command given as a string.
func (s *search) script(text string) {
	s.nested(text)
	s.decideByWords(text)
}

// list searches a command given as a list: a program and its arguments, unless
// it looks meant for a shell.
func (s *search) list(argv []string) {
	s.call(argv, nil)
	if slices.ContainsFunc(argv, func(arg string) bool { return slices.Contains([]string{"&&", "||", "|", ";"}, arg) }) {
		s.nested(strings.Join(argv, " "))
	}
	if len(argv) > 0 && strings.ContainsAny(argv[0], " \t\n;|&") {
		s.nested(strings.Join(argv, "\n"))
	}
	s.decideByWords(strings.Join(argv, " "))
}

// decideByWords uses the words of the whole command to decide what parsing
// could not.
func (s *search) decideByWords(text string) {
	if s.unsure {
		s.words(text)
	}
	for i, b := range s.bans {
		if s.found == "" && s.openBans[i] && mentions(text, b.args) {
			s.found = b.entry
		}
	}
	s.unsure = false
	s.openBans = nil
}

// enter charges one more level of nesting to the budget, and reports whether
// the search may go on. If so, the caller must call leave.
func (s *search) enter(cost int) bool {
	if s.found != "" {
		return false
	}
	if s.budget -= cost; s.budget < 0 || s.depth == maxNesting {
		s.unsure = true
		return false
	}
	s.depth++
	return true
}

func (s *search) leave() { s.depth-- }

// nested searches text that a shell runs.
func (s *search) nested(text string) {
	if len(text) > maxScript {
		s.unsure = true
		return
	}
	if !s.enter(len(text) + 64) {
		return
	}
	defer s.leave()
	if strings.Contains(text, unknown) {
		s.unsure = true
		text = strings.ReplaceAll(text, unknown, "${_}")
	}
	file, err := syntax.NewParser().Parse(depthLimit{strings.NewReader(text)}, "")
	if err != nil {
		s.words(text)
		s.unsure = true
		return
	}
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		switch {
		case node == nil:
			depth--
			return true
		case depth > maxFrames:
			s.unsure = true
			return false
		}
		if stmt, ok := node.(*syntax.Stmt); ok {
			s.statement(stmt)
		}
		depth++
		return true
	})
}

// depthLimit stops the parser, which recurses without limit, at its next read
// once its stack is deep.
type depthLimit struct{ io.Reader }

func (r depthLimit) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("nested too deeply")
	}
	return r.Reader.Read(p)
}

func (s *search) statement(stmt *syntax.Stmt) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return
	}
	argv := make([]string, len(call.Args))
	for i, word := range call.Args {
		argv[i] = literal(word.Parts, "")
	}
	var input []string
	for _, r := range stmt.Redirs {
		switch {
		case r.Op == syntax.WordHdoc:
			input = append(input, literal(r.Word.Parts, ""))
		case r.Hdoc != nil:
			input = append(input, literal(r.Hdoc.Parts, "$`\\"))
		}
	}
	s.call(argv, input)
}

// literal returns a word without its quoting. A backslash escapes the given
// characters, or with none given, any.
func literal(parts []syntax.WordPart, escapable string) string {
	var b strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			for i, v := 0, part.Value; i < len(v); i++ {
				if v[i] == '\\' && i+1 < len(v) && (escapable == "" || strings.IndexByte(escapable, v[i+1]) >= 0) {
					i++
				}
				b.WriteByte(v[i])
			}
		case *syntax.SglQuoted:
			if part.Dollar {
				b.WriteString(unescape(part.Value))
			} else {
				b.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			b.WriteString(literal(part.Parts, "$`\\\""))
		default:
			b.WriteString(unknown)
		}
	}
	return b.String()
}

// call searches a program, its arguments and the here-documents that it reads.
func (s *search) call(argv, input []string) {
	if len(argv) == 0 || !s.enter(len(argv)) {
		return
	}
	defer s.leave()
	program := path.Base(argv[0])
	args := argv[1:]
	if strings.ContainsAny(program, unknown+"{}") {
		s.unsure = true
		// It may come to nothing, or to a wrapper, as $SUDO does.
		s.call(args, input)
	}
	for i, b := range s.bans {
		if globbed, _ := path.Match(program, b.program); program != b.program && !globbed {
			continue
		}
		if b.takes(args) {
			s.found = b.entry
			return
		}
		if slices.ContainsFunc(args, isUnknown) {
			if s.openBans == nil {
				s.openBans = map[int]bool{}
			}
			s.openBans[i] = true
		}
	}
	s.unwrap(program, args, input)
}

func isUnknown(word string) bool { return strings.Contains(word, unknown) }
