package jssource

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Separator stands between the titles of nested suites in a test's name.
const Separator = " > "

// File is a test file. One that cannot be followed has no tests and no assertions.
type File struct {
	path   string
	src    string
	tokens []token
	// imports maps each name that the file imports to where it comes from.
	imports map[string]imported
	tests   []test
	hasOnly bool
}

// test is a call that declares one test, or several.
type test struct {
	titles []title // of the suites around it, and then its own
	plain  bool    // it always declares one test of this name, which is not skipped
	// inverted says that it passes by failing, as with test.failing.
	inverted bool
	body     function
}

// title is the first argument of a test or a suite.
type title struct {
	pieces []string // the text that is known; any text may stand between two pieces
}

func (t title) static() bool { return len(t.pieces) == 1 }

// function is a function that is written in place. Its fields are indexes of
// tokens, and all are zero where a test's function is written elsewhere.
type function struct {
	params      span // with the parentheses, if it has them
	body        span // with the braces, if it has them
	async, bare bool // bare: the body is an expression
}

// span holds the tokens from first to last, both included.
type span struct{ first, last int }

// Parse reads a test file.
func Parse(path string, data []byte) *File {
	f := &File{path: path, src: string(data)}
	f.tokens = scan(path, f.src)
	f.readImports()
	f.findTests(span{0, len(f.tokens) - 1}, nil, !f.mayChangeTestFunctions())
	return f
}

// Declared returns the names of the tests that surely run when the file loads.
func (f *File) Declared() []string {
	var names []string
	for _, t := range f.tests {
		if t.plain && !f.hasOnly {
			names = append(names, t.staticName())
		}
	}
	return names
}

func (t test) staticName() string {
	var parts []string
	for _, title := range t.titles {
		parts = append(parts, title.pieces[0])
	}
	return strings.Join(parts, Separator)
}

// text returns the text of a token, or "" beyond either end of the file.
func (f *File) text(i int) string {
	if i < 0 || i >= len(f.tokens) {
		return ""
	}
	return f.tokens[i].text
}

func (f *File) is(i int, k kind) bool { return f.text(i) != "" && f.tokens[i].kind == k }

// after returns the index after the token, or after the brackets that it opens.
func (f *File) after(i int) int { return max(i, f.tokens[i].partner) + 1 }

// startsName reports whether the token is a word that is no property of something else.
func (f *File) startsName(i int) bool { return f.is(i, kindWord) && f.text(i-1) != "." }

// chain reads properties such as ".to.be.true" from i on.
func (f *File) chain(i int) (words []string, next int) {
	for f.text(i) == "." && f.is(i+1, kindWord) {
		words = append(words, f.text(i+1))
		i += 2
	}
	return words, i
}

// skipTypeArguments returns the index after "<A, B>" if that stands at i.
func (f *File) skipTypeArguments(i int) int {
	if f.text(i) != "<" {
		return i
	}
	const maxTokens = 100
	depth := 0
	for j := i; j < len(f.tokens) && j < i+maxTokens; j = f.after(j) {
		switch f.text(j) {
		case "<":
			depth++
		case ">":
			if depth--; depth == 0 {
				return j + 1
			}
		case ")", "]", "}", ";":
			return i
		}
	}
	return i
}

// items splits what stands in the brackets that open at i.
func (f *File) items(open int) []span {
	var items []span
	first := open + 1
	end := f.tokens[open].partner
	for i := first; i < end; i = f.after(i) {
		if next := f.skipTypeArguments(i); next > i {
			i = next - 1
		} else if f.text(i) == "," {
			items = append(items, span{first, i - 1})
			first = i + 1
		}
	}
	if first < end {
		items = append(items, span{first, end - 1})
	}
	return items
}

const (
	suiteWords = "describe suite context fdescribe xdescribe xcontext"
	testWords  = "test it specify fit xit xtest xspecify"
	// After these, a first call takes a table or a condition, and a second one the test.
	curriedWords = "each for skipIf runIf"
	// These change neither a test's name nor whether it runs.
	harmlessWords = "concurrent sequential shuffle"
)

// call is a call of a function such as describe or it.each.
type call struct {
	words []string // the function's own name, then its modifiers
	open  int      // the "(" before the title
}

func (c call) has(list string) bool {
	return slices.ContainsFunc(c.words, func(w string) bool { return oneOf(w, list) })
}

// callAt recognises a call that declares a test or a suite.
func (f *File) callAt(i int) (call, bool) {
	if !f.startsName(i) || f.text(i-1) == "function" {
		return call{}, false
	}
	name := f.text(i)
	if from := f.imports[name]; oneOf(from.module, "node:test vitest @jest/globals mocha") {
		name = from.name
		if name == "" {
			name = "test"
		}
	}
	if !oneOf(name, suiteWords) && !oneOf(name, testWords) {
		return call{}, false
	}
	words, next := f.chain(i + 1)
	c := call{words: append([]string{name}, words...)}
	if len(words) > 0 && (oneOf(words[0], suiteWords) || oneOf(words[0], testWords)) {
		c.words = words // as in test.describe
	}
	for range c.words {
		next = f.skipTypeArguments(next)
		if !oneOf(f.text(next-1), curriedWords+" >") || !c.has(curriedWords) || f.text(next) != "(" && !f.is(next, kindString) {
			break
		}
		words, next = f.chain(f.after(next))
		c.words = append(c.words, words...)
	}
	for _, w := range c.words[1:] {
		if !oneOf(w, "only skip todo failing fails "+curriedWords+" "+harmlessWords) {
			return call{}, false // such as test.beforeEach
		}
	}
	c.open = next
	return c, f.text(next) == "("
}

// findTests records the tests in the statements of a file or a suite. With
// plain, these statements surely run.
func (f *File) findTests(within span, titles []title, plain bool) {
	plain = plain && !f.hookSkips(within)
	statement := within.first // the next token that no bracket of this span holds
	for i := within.first; i <= within.last; i++ {
		direct := i == statement
		if direct {
			statement = f.after(i)
			plain = plain && !f.mayLeave(i)
		}
		c, ok := f.callAt(i)
		if !ok {
			continue
		}
		f.addCall(c, titles, plain && direct && f.startsStatement(i, within.first))
		i = f.tokens[c.open].partner
		statement = max(statement, i+1)
	}
}

func (f *File) addCall(c call, outer []title, plain bool) {
	args := f.items(c.open)
	if len(args) == 0 {
		return
	}
	own := f.titleOf(args[0], c.has("each for"))
	t := test{titles: append(slices.Clip(outer), own), inverted: c.has("failing fails")}
	plain = plain && own.static() && !c.has("skip todo xit xtest xspecify xdescribe xcontext "+curriedWords)
	f.hasOnly = f.hasOnly || c.has("only fit fdescribe")
	for _, arg := range args[1:] {
		if fn, ok := f.functionAt(arg); ok {
			t.body = fn
		} else if f.text(arg.first) == "{" {
			plain = plain && !f.mentions(arg, "skip todo only ...")
			t.inverted = t.inverted || f.mentions(arg, "fails expectFailure")
		} else if t.body == (function{}) && len(args) > 2 {
			plain = false // These may be options that are written elsewhere.
		}
	}
	switch {
	case !oneOf(c.words[0], suiteWords):
		t.plain = plain && t.body != (function{}) && !f.mentions(t.body.body, "skip todo")
		f.tests = append(f.tests, t)
	case t.body.bare:
		f.findTests(t.body.body, t.titles, plain)
	case t.body != (function{}):
		f.findTests(span{t.body.body.first + 1, t.body.body.last - 1}, t.titles, plain)
	}
}

func (f *File) mentions(s span, words string) bool {
	return slices.ContainsFunc(f.tokens[s.first:s.last+1], func(t token) bool { return oneOf(t.text, words) })
}

// hookSkips reports whether a hook among these statements may skip their tests.
func (f *File) hookSkips(within span) bool {
	for i := within.first; i <= within.last; i = f.after(i) {
		if f.text(i) == "(" && oneOf(f.text(i-1), "before beforeEach beforeAll setup suiteSetup") && f.mentions(span{i, f.tokens[i].partner}, "skip") {
			return true
		}
	}
	return false
}

// mayLeave reports whether the token, or the branch that it opens, may keep the
// statements after it from running.
func (f *File) mayLeave(i int) bool {
	if f.text(i) == "{" && (f.text(i-1) == "else" || f.text(i-1) == ")" && oneOf(f.text(f.tokens[i-1].partner-1), "if catch")) {
		return f.mentions(span{i, f.tokens[i].partner}, "return exit pending")
	}
	return oneOf(f.text(i), "return exit")
}

// startsStatement reports whether the token starts a statement that is not the
// branch of a condition or a loop.
func (f *File) startsStatement(i, first int) bool {
	if i > first && oneOf(f.text(i-1), "await void") {
		i--
	}
	switch previous := f.text(i - 1); {
	case i == first || previous == ";" || previous == "}":
		return true
	case previous == ")":
		return !oneOf(f.text(f.tokens[i-1].partner-1), "if for while await")
	default:
		return f.tokens[i].newline && (previous == "]" || !f.is(i-1, kindPunctuation)) && !oneOf(previous, "else do")
	}
}

// mayChangeTestFunctions recognises code such as "const it = ok ? test : test.skip",
// and test functions that come from the project's own helpers.
func (f *File) mayChangeTestFunctions() bool {
	const names = "describe suite test it"
	for name, from := range f.imports {
		if oneOf(name, names) && !oneOf(from.module, "node:test vitest @jest/globals mocha") {
			return true
		}
	}
	for i, t := range f.tokens {
		_, isImport := f.imports[t.text]
		if f.startsName(i) && !isImport && oneOf(t.text, names) && (f.text(i+1) == "=" || f.text(i-1) == "function") {
			return true
		}
	}
	return false
}

// functionAt recognises an argument that is a function and nothing more.
func (f *File) functionAt(arg span) (fn function, ok bool) {
	i := arg.first
	if f.text(i) == "async" {
		fn.async = true
		i++
	}
	isArrow := f.text(i) != "function"
	if !isArrow {
		if i++; f.is(i, kindWord) {
			i++
		}
	}
	if i = f.skipTypeArguments(i); i >= arg.last || f.text(i) != "(" && (!isArrow || !f.is(i, kindWord)) {
		return function{}, false
	}
	fn.params = span{i, f.tokens[i].partner}
	i = f.after(i)
	if f.text(i) == ":" { // the type of its result
		for i < arg.last && f.text(i) != "=>" && f.tokens[i].partner != arg.last {
			i = f.after(i)
		}
	}
	if isArrow {
		if f.text(i) != "=>" {
			return function{}, false
		}
		i++
	}
	fn.body = span{i, arg.last}
	fn.bare = f.text(i) != "{"
	if i > arg.last || fn.bare && !isArrow || !fn.bare && f.tokens[i].partner != arg.last {
		return function{}, false
	}
	return fn, true
}

// titleOf reads a title. In one with placeholders, only the text before the
// first is taken as known.
func (f *File) titleOf(arg span, placeholders bool) title {
	if arg.first > arg.last || !f.is(arg.first, kindString) || arg.first < arg.last && f.text(arg.first+1) != "+" {
		return title{[]string{"", ""}}
	}
	text, whole := unquote(f.text(arg.first))
	whole = whole && arg.first == arg.last
	if i := strings.IndexAny(text, "%$"); placeholders && i >= 0 {
		text = text[:i]
	}
	if text = strings.TrimSpace(text); !whole || placeholders || text == "" {
		return title{[]string{text, ""}}
	}
	return title{[]string{text}}
}

// unquote returns the value of a string or a template, as far as it is certain.
func unquote(literal string) (text string, whole bool) {
	var b strings.Builder
	rest := strings.ReplaceAll(literal[1:len(literal)-1], "\r\n", "\n")
	for rest != "" {
		switch {
		case literal[0] == '`' && strings.HasPrefix(rest, "${"):
			return b.String(), false
		case rest[0] != '\\' || len(rest) == 1:
			b.WriteByte(rest[0])
			rest = rest[1:]
		case strings.IndexByte("'\"`\\$/", rest[1]) >= 0:
			b.WriteByte(rest[1])
			rest = rest[2:]
		default:
			r, _, tail, err := strconv.UnquoteChar(rest, 0)
			if err != nil || rest[1] == 'a' || rest[1] == 'U' || utf16.IsSurrogate(r) {
				return b.String(), false
			}
			b.WriteRune(r)
			rest = tail
		}
	}
	return b.String(), true
}
