// Package glob matches paths against patterns with the rules of .gitignore.
package glob

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/unicode/norm"
)

// List is a list of patterns in which the last match decides.
type List []pattern

type pattern struct {
	segments []segment
	rooted   bool
	negated  bool
	// exact is set for a line of a .gitignore, which git matches byte for byte.
	// Other patterns match either Unicode spelling of an accented letter.
	exact   bool
	dirOnly bool
}

// New compiles patterns that, as in .gitignore, match at any depth unless they
// hold a slash. A pattern that [Validate] refuses matches nothing.
func New(patterns []string) List { return compile(composed(patterns), false) }

// Rooted compiles patterns that each start at the root, so that they permit no
// more than they seem to. For the same reason a "!" keeps its reach.
func Rooted(patterns []string) List { return compile(composed(patterns), true) }

func composed(patterns []string) []string {
	out := make([]string, len(patterns))
	for i, text := range patterns {
		out[i] = norm.NFC.String(text)
	}
	return out
}

// Parse compiles the text of a .gitignore file.
func Parse(text string) List {
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	list := compile(lines, false)
	for i := range list {
		list[i].exact = true
	}
	return list
}

var (
	alternatives     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[^\\])\{[^{}]*,[^{}]*\}`) })
	windowsSeparator = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w\\[\w.]`) })
)

// Validate says why a pattern could never match what its writer means.
func Validate(text string) error {
	p, ok := parse(text, false)
	if !ok {
		return fmt.Errorf("%q is not a valid pattern", text)
	}
	for _, s := range p.segments {
		if s.text == "." || s.text == ".." || s.text == "" {
			return fmt.Errorf("%q can match nothing: write the path from the repository's root, with no \".\" or \"..\"", text)
		}
	}
	if alternatives().MatchString(text) {
		return fmt.Errorf("%q has braces, which as in .gitignore offer no choice: write a pattern for each, or \\\\{ for the character", text)
	}
	if windowsSeparator().MatchString(text) {
		return fmt.Errorf("%q has a backslash, which separates nothing: write /", text)
	}
	return nil
}

func compile(patterns []string, rooted bool) List {
	var list List
	for _, text := range patterns {
		if p, ok := parse(text, rooted); ok {
			list = append(list, p)
		}
	}
	return list
}

func parse(text string, rooted bool) (p pattern, ok bool) {
	text, p.negated = strings.CutPrefix(trimSpaces(text), "!")
	text, p.dirOnly = strings.CutSuffix(text, "/")
	p.rooted = rooted && !p.negated || strings.Contains(text, "/")
	text = strings.TrimPrefix(text, "/")
	if p.segments, ok = split(text); !ok || text == "" {
		return p, false
	}
	if p.rooted && p.segments[len(p.segments)-1].anyDepth { // what is inside the folder, not the folder
		p.segments = append(p.segments, segment{text: "*", atoms: []atom{{star: true}}})
	}
	return p, true
}

// trimSpaces drops the spaces at the end that no backslash escapes.
func trimSpaces(text string) string {
	trimmed := strings.TrimRight(text, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != text {
		return trimmed + " "
	}
	return trimmed
}

// spelling returns a path in the Unicode form that the list's patterns have.
func (l List) spelling(path string) string {
	if len(l) == 0 || l[0].exact {
		return path
	}
	return norm.NFC.String(path)
}

// Decide applies the list to one path, without regard to the folders above it.
// It reports whether the path is selected, and whether any pattern spoke of it.
func (l List) Decide(path string, isDir bool) (selected, decided bool) {
	path = l.spelling(path)
	for i := len(l) - 1; i >= 0; i-- {
		p := l[i]
		if p.dirOnly && !isDir {
			continue
		}
		if p.matches(path) {
			return !p.negated, true
		}
	}
	return false, false
}

// Match reports whether git would ignore the file: it, or a folder above it,
// is selected. As in git, "!" cannot take back a file below a selected folder,
// which errs on the safe side for a list that refuses.
func (l List) Match(file string) bool {
	file = l.spelling(file)
	// There is one answer for each folder above the file, and one for the file.
	selected := make([]bool, strings.Count(file, "/")+1)
	for _, p := range l {
		p.walk(file, func(depth int, isLast bool) {
			if !p.dirOnly || !isLast {
				selected[depth] = !p.negated
			}
		})
	}
	return slices.Contains(selected, true)
}

// Admits is Match for a list that permits, where the safe side is the other
// one: a "!" always takes back what it names, even below a selected folder.
func (l List) Admits(file string) bool {
	for i := len(l) - 1; i >= 0; i-- {
		only := l[i]
		only.negated = false
		if (List{only}).Match(file) {
			return !l[i].negated && l.Match(file)
		}
	}
	return false
}
