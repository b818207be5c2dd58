package framework

import (
	"regexp"
	"strings"
)

// pythonLine is a logical line of Python: one statement or header, which may
// go on over several lines of the file. Its numbers are offsets in the source.
type pythonLine struct {
	start, end int    // from its indentation to after its line ending
	indent     string // the spaces and tabs before it
	colon      int    // its first colon outside brackets, or 0
}

// pythonLines splits a source into logical lines. It leaves out blank lines and comments.
func pythonLines(source string) []pythonLine {
	var lines []pythonLine
	for at := len(source) - len(strings.TrimPrefix(source, "\ufeff")); at < len(source); {
		line := pythonLine{start: at}
		code := strings.TrimLeft(source[at:], " \t\f")
		line.indent = source[at : len(source)-len(code)]
		line.end, line.colon = pythonLineEnd(source, at)
		if code != "" && !strings.ContainsAny(code[:1], "#\r\n") {
			lines = append(lines, line)
		}
		at = line.end
	}
	return lines
}

func pythonLineEnd(source string, at int) (end, colon int) {
	depth := 0
	for at < len(source) {
		c := source[at]
		at++
		switch c {
		case '\n':
			if depth <= 0 {
				return at, colon
			}
		case '#':
			comment, _, _ := strings.Cut(source[at:], "\n")
			at += len(comment)
		case '\\':
			at = pythonEscapeEnd(source, at)
		case '"', '\'':
			at = pythonStringEnd(source, at-1)
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		case ':':
			if depth == 0 && colon == 0 {
				colon = at - 1
			}
		}
	}
	return len(source), colon
}

// pythonEscapeEnd skips what follows a backslash.
func pythonEscapeEnd(source string, at int) int {
	if strings.HasPrefix(source[at:], "\r\n") {
		return at + 2
	}
	return min(at+1, len(source))
}

func pythonStringEnd(source string, at int) int {
	quote := source[at : at+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[at:], triple) {
		quote = triple
	}
	for at += len(quote); at < len(source); {
		switch {
		case strings.HasPrefix(source[at:], quote):
			return at + len(quote)
		case source[at] == '\n' && len(quote) == 1: // the string was misread, so start afresh
			return at
		case source[at] == '\\':
			at = pythonEscapeEnd(source, at+1)
		default:
			at++
		}
	}
	return at
}

// pythonFunction is a def statement.
type pythonFunction struct {
	decorators string
	header     pythonLine
	body       []pythonLine // empty if it stands on the header's line
}

var pythonDefinition = regexp.MustCompile(`^(?:class|def|async\s+def)\s+([\pL\pN_]+)`)

// pythonFunctions finds each definition of a function, by a name such as
// Class::method. There can be several, for example in the branches of an if.
func pythonFunctions(source, name string) []pythonFunction {
	type scope struct {
		indent int
		name   string
	}
	var found []pythonFunction
	open := []scope{{indent: -1}}
	decorators := 0 // how many lines above this one are decorators
	lines := pythonLines(source)
	for i, line := range lines {
		for open[len(open)-1].indent >= len(line.indent) {
			open = open[:len(open)-1]
		}
		code := source[line.start+len(line.indent) : line.end]
		if code[0] == '@' {
			decorators++
			continue
		}
		above := source[lines[i-decorators].start:line.start]
		decorators = 0
		m := pythonDefinition.FindStringSubmatch(code)
		if m == nil || line.colon == 0 {
			continue
		}
		full := open[len(open)-1].name + m[1]
		open = append(open, scope{indent: len(line.indent), name: full + "::"})
		if full != name || strings.HasPrefix(code, "class") {
			continue
		}
		end := i + 1
		for end < len(lines) && len(lines[end].indent) > len(line.indent) {
			end++
		}
		found = append(found, pythonFunction{decorators: above, header: line, body: lines[i+1 : end]})
	}
	return found
}

// pythonImports returns the text of a source's import statements.
func pythonImports(source string) string {
	var imports strings.Builder
	for _, line := range pythonLines(source) {
		code := source[line.start+len(line.indent) : line.end]
		if strings.HasPrefix(code, "import ") || strings.HasPrefix(code, "from ") {
			imports.WriteString(code)
		}
	}
	return imports.String()
}
