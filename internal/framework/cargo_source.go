package framework

import (
	"regexp"
	"slices"
	"strings"
)

// rustToken is a word, a literal or one mark of punctuation.
type rustToken struct {
	text string
	end  int
}

var rustLexeme = regexp.MustCompile(`^(?s:[bc]?r#*"|[bc]?"(?:[^"\\]|\\.)*"|b?'(?:[^'\\]|\\.[^']*)'|//[^\n]*|/\*|(?:r#)?[\pL\pN_]+|\s+|.)`)

// rustTokens splits Rust source, and leaves out spaces and comments.
func rustTokens(source string) []rustToken {
	var tokens []rustToken
	for at := 0; at < len(source); {
		text := rustLexeme.FindString(source[at:])
		at += len(text)
		switch raw := strings.TrimLeft(text, "bc"); {
		case strings.HasPrefix(text, "//"), strings.TrimSpace(text) == "":
		case text == "/*":
			for depth := 1; depth > 0 && at < len(source); at++ {
				if strings.HasPrefix(source[at:], "/*") {
					depth++
					at++
				} else if strings.HasPrefix(source[at:], "*/") {
					depth--
					at++
				}
			}
		case strings.HasPrefix(raw, "r") && strings.HasSuffix(raw, `"`):
			_, rest, _ := strings.Cut(source[at:], `"`+raw[1:len(raw)-1])
			at = len(source) - len(rest)
			tokens = append(tokens, rustToken{`""`, at})
		default:
			tokens = append(tokens, rustToken{text, at})
		}
	}
	return tokens
}

// rustItem is a test function, or a module that is in a file of its own.
type rustItem struct {
	path        []string // the modules around it in this file, and then its name
	isModule    bool
	body        int // where the first statement of a function may go, or 0
	ignored     bool
	shouldPanic bool
	uncertain   bool // an attribute such as cfg may remove or rename it
}

// maxRustModuleDepth is far more than modules are ever nested.
const maxRustModuleDepth = 100

// rustPlainAttributes neither remove nor rename what they are on.
var rustPlainAttributes = strings.Fields("test should_panic ignore allow expect warn deny forbid doc macro_use inline no_std")

// rustItems finds the tests that a file spells out. It does not see those that macros make.
func rustItems(source string) []rustItem {
	tokens := rustTokens(source)
	text := func(i int) string {
		if i >= len(tokens) {
			return ""
		}
		return tokens[i].text
	}
	// closing returns the bracket that closes the one at i.
	closing := func(i int) int {
		for depth := 0; i < len(tokens); i++ {
			switch text(i) {
			case "(", "[", "{":
				depth++
			case ")", "]", "}":
				depth--
			}
			if depth == 0 {
				break
			}
		}
		return i
	}
	var items []rustItem
	open := []rustItem{{}} // the modules that are open, after the file itself
	var next rustItem      // what the attributes say of the item that comes next
	isTest := false
	for i := 0; i < len(tokens); i++ {
		around := &open[len(open)-1]
		switch word := text(i); {
		case word == "#" && (text(i+1) == "[" || text(i+1) == "!"):
			inner := text(i+1) == "!"
			if inner {
				i++
			}
			end := closing(i + 1)
			var attribute strings.Builder
			for i += 2; i < end; i++ {
				attribute.WriteString(text(i))
			}
			name, _, _ := strings.Cut(strings.ReplaceAll(attribute.String(), "=", "("), "(")
			name = name[strings.LastIndex(name, ":")+1:]
			if inner {
				around.uncertain = around.uncertain || name == "cfg" && attribute.String() != "cfg(test)"
				continue
			}
			next.uncertain = next.uncertain || attribute.String() != "cfg(test)" && !slices.Contains(rustPlainAttributes, name)
			next.ignored = next.ignored || name == "ignore"
			next.shouldPanic = next.shouldPanic || name == "should_panic"
			isTest = isTest || name == "test"
			continue
		case word == "mod", word == "fn" && isTest:
			next.path = append(slices.Clone(around.path), text(i+1))
			next.uncertain = next.uncertain || around.uncertain
			for i < len(tokens) && text(i) != "{" && text(i) != ";" {
				i++
			}
			switch {
			case word == "mod" && text(i) == ";":
				next.isModule = true
				items = append(items, next)
			case word == "mod" && len(open) < maxRustModuleDepth:
				open = append(open, next)
			case word == "fn" && text(i) == "{":
				if text(i+1) != "#" || text(i+2) != "!" { // nothing may come before an inner attribute
					next.body = tokens[i].end
				}
				items = append(items, next)
				i = closing(i)
			}
		case word == "(" || word == "[":
			i = closing(i)
			continue
		case word == "{":
			i = closing(i)
		case word == "}" && len(open) > 1:
			open = open[:len(open)-1]
		case word != ";":
			continue
		}
		next = rustItem{}
		isTest = false
	}
	return items
}
