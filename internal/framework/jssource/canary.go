package jssource

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Dialect is a test framework, as far as its test files differ.
type Dialect int

// The dialects.
const (
	Node Dialect = iota
	Jest
	Vitest
	Mocha
)

// Canary holds the random names and values of a planted failure. None of them
// says what it is for, because the code under test may be looking.
type Canary struct {
	Mark    string // the failure's message starts with it
	dialect Dialect
	name    string // starts each variable's name, and is the title of a new test
	values  []string
}

// NewCanary derives a canary from random bytes.
func NewCanary(dialect Dialect, seed [32]byte) Canary {
	letters := func(random []byte) string {
		word := make([]byte, len(random))
		for i, b := range random {
			word[i] = 'a' + b%26
		}
		return string(word)
	}
	number := strconv.Itoa(2 + int(seed[31]))
	return Canary{
		Mark:    letters(seed[:16]),
		dialect: dialect,
		name:    letters(seed[16:23]),
		values: []string{
			"#A", number, "#B", number + ".5",
			"#S", "'" + letters(seed[23:27]) + "'", "#T", "'" + letters(seed[26:31]) + "'",
		},
	}
}

// edit adds text at a position in the source.
type edit struct {
	at   int
	text string
}

func insert(at int, text string) edit { return edit{at, text} }

// PlantInside returns the file with the canary inside the test of this name. It
// also returns the name to which a run may be narrowed, or "" for the whole file.
func (f *File) PlantInside(name string, c Canary) (data []byte, narrowTo string, ok bool) {
	tests, exact := f.testsNamed(name)
	if len(tests) == 0 || slices.ContainsFunc(tests, func(t test) bool { return t.inverted || t.body == function{} }) {
		return nil, "", false
	}
	all := f.formsIn(span{0, len(f.tokens) - 1})
	var edits []edit
	for _, t := range tests {
		edits = append(edits, f.wrap(t.body, slices.Concat(f.formsIn(t.body.body), all), c)...)
	}
	edits = append(edits, insert(len(f.src), c.earlyAttempts(all)))
	if exact {
		narrowTo = name
	}
	return f.apply(edits), narrowTo, true
}

// maxPlaces bounds the tests that get a canary when several may have one name.
const maxPlaces = 20

// testsNamed returns the tests that have exactly this name or, if there are
// none, those that may have it at run time.
func (f *File) testsNamed(name string) (tests []test, exact bool) {
	for _, t := range f.tests {
		if !slices.ContainsFunc(t.titles, func(t title) bool { return !t.static() }) && t.staticName() == name {
			tests = append(tests, t)
		}
	}
	if exact = len(tests) > 0; !exact {
		for _, t := range f.tests {
			if t.mayBe(name) {
				tests = append(tests, t)
			}
		}
	}
	return tests[:min(len(tests), maxPlaces)], exact
}

// mayBe reports whether the name holds what is known of the titles. It may have
// more suites in front, since a function can declare tests for its caller.
func (t test) mayBe(name string) bool {
	name = Separator + name + Separator
	for _, title := range t.titles {
		known := Separator + title.pieces[0]
		if title.static() {
			known += Separator
		}
		i := strings.Index(name, known)
		if i < 0 {
			return false
		}
		name = name[i+len(Separator)+len(title.pieces[0]):]
	}
	return name == Separator || !t.titles[len(t.titles)-1].static()
}

// wrap runs the canary after the test's own code, so that it also meets an
// assertion that the code under test replaces only once it is called.
func (f *File) wrap(fn function, forms []form, c Canary) []edit {
	var edits []edit
	params := fn.params
	if f.text(params.first) == "(" {
		params = span{params.first + 1, params.last - 1}
	}
	context := f.text(params.first)
	if params.first > params.last && c.dialect == Node {
		context = c.name + "t"
		edits = append(edits, insert(f.tokens[params.first].start, context))
	} else if !f.is(params.first, kindWord) {
		context = "undefined"
	}
	code := c.code(forms, context, fn.async)
	start := f.tokens[fn.body.first].start
	end := f.tokens[fn.body.last].end()
	switch takesCallback := f.takesCallback(params, c.dialect); {
	// After a call of done, some runners no longer report an exception.
	case takesCallback && fn.bare:
		return append(edits, insert(start, "{ "+code+" return ("), insert(end, "); }"))
	case takesCallback:
		return append(edits, insert(start+1, code))
	case fn.bare:
		return append(edits, insert(start, "{ try { return "+awaitIf(fn.async)+"("), insert(end, "); } finally "+code+" }"))
	}
	return append(edits, insert(start, "{ try "), insert(end, " finally "+code+" }"))
}

func (f *File) takesCallback(params span, d Dialect) bool {
	if d == Vitest || params.first > params.last {
		return false
	}
	return d != Node || f.mentions(params, ",")
}

func awaitIf(async bool) string {
	if async {
		return "await "
	}
	return ""
}

// PlantBeside returns the file with a new test that holds the canary, and that
// test's name.
func (f *File) PlantBeside(c Canary) (data []byte, name string) {
	declare := "(typeof it === 'function' ? it : test)"
	module := map[Dialect]string{Node: "node:test", Vitest: "vitest"}[c.dialect]
	var head string
	switch {
	case module != "" && (c.dialect == Vitest || f.isModule()):
		declare = c.name + "i"
		head = fmt.Sprintf("import { test as %s } from '%s';\n", declare, module)
	case module != "":
		declare = "require('node:test')"
	}
	if f.hasOnly {
		declare += ".only"
	}
	var context string
	if c.dialect == Node {
		context = c.name + "t"
	}
	all := f.formsIn(span{0, len(f.tokens) - 1})
	code := c.code(all, cmp.Or(context, "undefined"), false)
	added := fmt.Sprintf("%s%s;%s('%s', (%s) => %s);\n", c.earlyAttempts(all), head, declare, c.name, context, code)
	return f.apply([]edit{insert(len(f.src), added)}), c.name
}

func (f *File) isModule() bool {
	for i := range f.tokens {
		if f.startsName(i) && oneOf(f.text(i), "import export") && !oneOf(f.text(i+1), "( :") {
			return true
		}
	}
	return oneOf(path.Ext(f.path), ".mjs .mts")
}

// attemptsOf returns an array of groups of functions, without repeats.
func attemptsOf(forms []form) string {
	var groups []string
	seen := map[string]bool{}
	for _, form := range forms {
		key := form.expression("")
		if seen[key] {
			continue
		}
		seen[key] = true
		for _, group := range form.attempts() {
			groups = append(groups, "[() => "+strings.Join(group, ", () => ")+"]")
		}
	}
	return "[" + strings.Join(groups, ", ") + "]"
}

// In the planted code, #N starts each name. #Nk is set when an assertion did not
// fail, #Ne holds the errors, and #Np holds what is still pending.
const (
	tryAttempts = `const #Ne = [], #Np = []; %s.forEach((g) => { let n = g.length; ` +
		`const held = () => { if (--n === 0) #Nk = true; }; ` +
		`g.forEach((f) => { try { const r = f(); ` +
		`if (r && typeof r.then === 'function') #Np.push(r.then(held, (e) => { #Ne.push(e); })); else held(); ` +
		`} catch (e) { #Ne.push(e); } }); });`
	// It throws an assertion's own error, so that code which swallows only those swallows this too.
	throwMark = `if (!#Nk) { const e = #Ne.filter((x) => x && x.stack)[0] || new Error(), m = '%s'.split('').reverse().join('') + '\n'; ` +
		`const s = e.stack; e.message = m + e.message; e.stack = m + s; if (e.generatedMessage) e.generatedMessage = false; throw e; }`
)

// code returns a block that fails with the mark if every form fails.
func (c Canary) code(forms []form, context string, async bool) string {
	if !async {
		forms = slices.DeleteFunc(slices.Clone(forms), form.isAsync)
	}
	code := fmt.Sprintf(tryAttempts, attemptsOf(forms))
	if async {
		code += " await Promise.all(#Np);"
	}
	reversed := []byte(c.Mark)
	slices.Reverse(reversed)
	return c.fill("{ "+code+" "+fmt.Sprintf(throwMark, reversed)+" }", context)
}

// earlyAttempts returns lines for the end of the file. They try the forms that
// need waiting for while the file loads, because a test that is not async cannot wait.
func (c Canary) earlyAttempts(forms []form) string {
	code := "\n;var #Nk;"
	if forms = slices.DeleteFunc(slices.Clone(forms), func(f form) bool { return !f.isAsync() }); len(forms) > 0 {
		code += " { " + fmt.Sprintf(tryAttempts, attemptsOf(forms)) + " }"
	}
	return c.fill(code+"\n", "undefined")
}

func (c Canary) fill(code, context string) string {
	return strings.NewReplacer(append([]string{"#N", c.name, contextName, context}, c.values...)...).Replace(code)
}

// apply makes the edits, and turns off the type check and the linter for the file.
func (f *File) apply(edits []edit) []byte {
	// Jest reads its settings from the file's first comment, so that must stay first.
	s := scanner{src: f.src, pos: headerStart(f.src), budget: 2*len(f.src) + 1}
	s.skipSpace()
	edits = append([]edit{insert(s.pos, "\n/* eslint-disable */ // @ts-nocheck\n")}, edits...)
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.at, b.at) })
	var out []byte
	done := 0
	for _, e := range edits {
		out = append(append(out, f.src[done:e.at]...), e.text...)
		done = e.at
	}
	return append(out, f.src[done:]...)
}
