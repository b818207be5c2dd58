package jssource

import (
	"strings"
	"unicode"
)

// sample holds what an assertion is called with. Each entry is the value under
// test and then, after a "|", the other arguments. #A and #B stand for two
// numbers, of which #B is greater by a half. #S and #T stand for two strings.
type sample struct {
	words string   // the assertions that it suits, as [plainWord] returns them
	fails []string // each makes the assertion fail
	holds []string // each makes it hold, and so makes its negation fail
}

const (
	throwing  = "() => { throw new Error(#S); }"
	mock      = "(typeof vi === 'object' ? vi.fn() : typeof jest === 'object' ? jest.fn() : () => #A)"
	usedMock  = "((f) => (f(#A), f))(" + mock + ")"
	resolving = "Promise.resolve(#A)"
)

// rejected returns a promise that Node does not report if an assertion ignores it.
func rejected(reason string) string {
	return "((p) => (p.catch(() => {}), p))(Promise.reject(" + reason + "))"
}

func list(entries ...string) []string { return entries }

var samples = []sample{
	{
		"be equal equals eq eql eqls exactly strictequal deepequal deepstrictequal partialdeepstrictequal",
		list("#A|#B", "#S|#T", "[#A]|[#B]", "{ a: #A }|{ a: #B }", "false|true", "undefined|#A"),
		list("#A|#A", "#S|#S"),
	},
	{"ok truthy true", list("false"), list("true")},
	{"falsy false", list("true"), list("false")},
	{"null", list("#A"), list("null")},
	{"undefined", list("#A"), list("undefined")},
	{"defined exist exists", list("undefined"), list("#A")},
	{"nan", list("#A"), list("NaN")},
	{"empty", list("[#A]"), list("[]")},
	{"greaterthan greaterthanorequal above gt gte least atleast", list("#A|#B"), list("#B|#A")},
	{"lessthan lessthanorequal below lt lte most atmost", list("#B|#A"), list("#A|#B")},
	{"closeto approximately", list("#A|#B, 0.1"), list("#A|#A, 0.1")},
	{"within", list("#A|#B, #B"), list("#A|#A, #B")},
	{"match matches", list("#S|/^$/"), list("#S|/./")},
	{"include includes contain contains containeql containequal", list("[#A]|#B", "[#S]|#T"), list("[#A]|#A")},
	{"members", list("[#A]|[#B]"), list("[#A]|[#A]")},
	{"length lengthof", list("[#A]|2"), list("[#A]|1")},
	{"property ownproperty key keys", list("{ a: #A }|'b'"), list("{ a: #A }|'a'")},
	{"matchobject", list("{ a: #A }|{ a: #B }"), list("{ a: #A }|{ a: #A }")},
	{"instanceof", list("{}|Array"), list("[]|Array")},
	{"a an type typeof", list("#A|'string'"), list("#S|'string'")},
	{"throw throws throwerror", list("() => #A"), list(throwing)},
	{"reject rejects rejected rejectedwith", list(resolving), list(rejected("new Error(#S)"))},
	{"fulfilled", list(rejected("new Error(#S)")), list(resolving)},
	{"fail", list("#S"), nil},
	{"iferror", list("new Error(#S)"), nil},
	{"called calledonce returned", list(mock), list(usedMock)},
	{"calledtimes returnedtimes", list(mock + "|1"), list(usedMock + "|1")},
	{"calledwith lastcalledwith", list(usedMock + "|#B"), list(usedMock + "|#A")},
	{"nthcalledwith", list(usedMock + "|1, #B"), list(usedMock + "|1, #A")},
	// A snapshot that differs is reported only after the test, so these are misused instead.
	{"matchsnapshot matchinlinesnapshot", list("null|{ a: #A }"), nil},
	{"throwerrormatchingsnapshot throwerrormatchinginlinesnapshot", list("() => #A"), nil},
}

// anySample is for an assertion that is not listed. At least one must fail.
var anySample = list("#A|#B", "#S|#T", "null|#A", "{}|#S", "[]|#S")

// plainWord reduces names such as toBeNull, isNotNull and doesNotThrow to the
// word that says what is asserted.
func plainWord(name string) (word string, negated bool) {
	for _, prefix := range []string{"to", "is", "does", "not", "be", "have", "been"} {
		rest, ok := strings.CutPrefix(name, prefix)
		if ok && rest != "" && unicode.IsUpper(rune(rest[0])) {
			name = strings.ToLower(rest[:1]) + rest[1:]
			negated = negated || prefix == "not"
		}
	}
	return strings.ToLower(name), negated
}

func sampleFor(word string) (sample, bool) {
	for _, s := range samples {
		if oneOf(word, s.words) {
			return s, true
		}
	}
	return sample{}, false
}
