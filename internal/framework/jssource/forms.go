package jssource

import (
	"slices"
	"strings"
	"unicode"
)

// form is one way in which a file asserts, such as expect(…).not.toBe(…).
type form struct {
	// head is the function that takes the value under test. It is empty for value.should.
	head string
	// words are the properties that follow. Without any, head takes every argument.
	words  []string
	name   string // of the assertion, as its library calls it
	called bool   // false for chai's properties, such as .to.be.true
}

const (
	assertModules = "assert assert/strict node:assert node:assert/strict power-assert uvu/assert"
	// These are found on assert objects, and assert nothing.
	notAssertions = "call apply bind plan expect async timeout step pass register expose log toMatchFileSnapshot fileSnapshot"
	// These assert when chai reads them as a property.
	propertyWords = "ok true false null undefined NaN exist exists empty rejected fulfilled called calledOnce"
	// contextName stands for the parameter through which node:test offers t.assert.
	contextName = "#C"
)

// formsIn returns the forms of assertion in a part of the file, in order.
func (f *File) formsIn(within span) []form {
	var forms []form
	for i := within.first; i <= within.last; i++ {
		if found, ok := f.formAt(i); ok && !oneOf(found.name, notAssertions) {
			forms = append(forms, found)
		}
	}
	return forms
}

func (f *File) formAt(i int) (form, bool) {
	if f.text(i) == "should" && f.text(i-1) == "." {
		return f.matcherAt("", i-1)
	}
	if !f.startsName(i) || f.text(i-1) == "function" {
		return form{}, false
	}
	root := f.text(i)
	words, next := f.chain(i + 1)
	next = f.skipTypeArguments(next)
	if f.text(next) != "(" {
		return form{}, false
	}
	path := append([]string{root}, words...)
	head := strings.Join(path, ".")
	last := path[len(path)-1]
	from, isImport := f.imports[root]
	switch {
	case head == "expect.soft":
		return f.matcherAt("expect", f.after(next))
	case oneOf(head, "expect chai.expect should"), head == root && from.name == "expect":
		return f.matcherAt(head, f.after(next))
	case unicode.IsUpper(rune(last[0])): // a class, such as AssertionError
		return form{}, false
	case root == "should":
		if slices.Contains(words, "not") {
			last = "not" + strings.ToUpper(last[:1]) + last[1:]
		}
	case root == "assert", oneOf(from.module, assertModules):
		if head == root && from.name != "" {
			last = from.name
		} else if head == root || last == "strict" {
			last = "ok"
		}
	case len(path) == 3 && words[0] == "assert":
		if !isImport && !oneOf(root, "chai sinon") {
			head = contextName + ".assert." + last
		}
	default:
		return form{}, false
	}
	return form{head: head, name: last, called: true}, true
}

// matcherAt reads what follows expect(…), up to the first word that asserts.
func (f *File) matcherAt(head string, i int) (form, bool) {
	words, next := f.chain(i)
	called := f.text(f.skipTypeArguments(next)) == "("
	for n, word := range words {
		isCall := called && n == len(words)-1
		if isCall || oneOf(word, propertyWords) {
			return form{head: head, words: words[:n+1], name: word, called: isCall}, true
		}
	}
	return form{}, false
}

func (f form) has(words string) bool {
	return slices.ContainsFunc(f.words, func(w string) bool { return oneOf(w, words) })
}

// isAsync reports whether the form fails by rejecting a promise.
func (f form) isAsync() bool {
	word, _ := plainWord(f.name)
	return f.has("resolves rejects eventually finally") || oneOf(word, "reject rejects rejected rejectedwith fulfilled")
}

// attempts returns groups of expressions. In each group at least one must fail.
func (f form) attempts() [][]string {
	word, negated := plainWord(f.name)
	negated = negated || f.has("not")
	s, known := sampleFor(word)
	if !known && negated {
		return nil // No value is sure to make it fail.
	}
	if !known {
		var group []string
		for _, entry := range anySample {
			group = append(group, f.expression(entry))
		}
		return [][]string{group}
	}
	entries := s.fails
	if negated {
		entries = s.holds
	}
	var groups [][]string
	for _, entry := range entries {
		if strings.HasPrefix(word, "throw") && f.has("resolves rejects") {
			entry = "new Error(#S)|#T"
			if negated {
				entry = "new Error(#S)"
			}
		}
		groups = append(groups, []string{f.expression(entry)})
	}
	return groups
}

func (f form) expression(entry string) string {
	value, args, _ := strings.Cut(entry, "|")
	switch {
	case len(f.words) == 0:
		return f.head + "(" + strings.Replace(entry, "|", ", ", 1) + ")"
	case f.has("rejects"), f.has("resolves") && strings.HasPrefix(f.name, "toThrow"):
		value = rejected(value)
	case f.has("resolves eventually finally"):
		value = "Promise.resolve(" + value + ")"
	}
	code := f.head + "(" + value + ")." + strings.Join(f.words, ".")
	if f.called {
		code += "(" + args + ")"
	}
	return code
}
