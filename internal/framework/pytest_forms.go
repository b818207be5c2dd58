package framework

import (
	"regexp"
	"slices"
	"strings"
)

// In these tables "@" stands for a function, as the test file spells it. Each
// statement must raise an exception.

// pythonAsserts holds a failing use of each kind of assert statement.
var pythonAsserts = []string{
	"assert 2 == 3", "assert 2 != 2", "assert 3 < 2", "assert 2 in [3]", "assert [] is None",
	"assert not [2]", "assert [2] == [3]", "assert 'a' == 'b'", "assert {2: 3} == {2: 4}",
}

// pythonHelpers are the functions of pytest, math, NumPy and pandas.
var pythonHelpers = map[string][]string{
	"raises": {
		"with @(ValueError): pass",
		"with @(ValueError): {}[2]",
		"with @(ValueError, match='^b$'): int('a')",
	},
	"warns":                     {"with @(UserWarning): pass"},
	"deprecated_call":           {"with @(): pass"},
	"fail":                      {"@('a')"},
	"approx":                    {"assert 2.5 == @(3.5)", "assert [2.5] == @([3.5])"},
	"isclose":                   {"assert @(2.5, 3.5)"},
	"allclose":                  {"assert @([2.5], [3.5])"},
	"array_equal":               {"assert @([2], [3])"},
	"assert_allclose":           {"@([2.5], [3.5])"},
	"assert_equal":              {"@(2, 3)"},
	"assert_almost_equal":       {"@(2.5, 3.5)"},
	"assert_array_equal":        {"@([2], [3])"},
	"assert_array_almost_equal": {"@([2.5], [3.5])"},
	"assert_series_equal":       {"@(2, 3)"},
	"assert_frame_equal":        {"@(2, 3)"},
}

// pythonCaseMethods are the methods of unittest.TestCase.
var pythonCaseMethods = map[string][]string{
	"assertEqual":          {"@(2, 3)", "@('a', 'b')", "@([2], [3])", "@({2: 3}, {2: 4})"},
	"assertEquals":         {"@(2, 3)"},
	"assertNotEqual":       {"@(2, 2)"},
	"assertTrue":           {"@(False)"},
	"assertFalse":          {"@(True)"},
	"assertIs":             {"@(True, None)"},
	"assertIsNot":          {"@(None, None)"},
	"assertIsNone":         {"@(2)"},
	"assertIsNotNone":      {"@(None)"},
	"assertIn":             {"@(2, [3])"},
	"assertNotIn":          {"@(2, [2])"},
	"assertIsInstance":     {"@(2, str)"},
	"assertNotIsInstance":  {"@(2, int)"},
	"assertIsSubclass":     {"@(int, str)"},
	"assertNotIsSubclass":  {"@(bool, int)"},
	"assertAlmostEqual":    {"@(2.5, 3.5)"},
	"assertNotAlmostEqual": {"@(2.5, 2.5)"},
	"assertGreater":        {"@(2, 3)"},
	"assertGreaterEqual":   {"@(2, 3)"},
	"assertLess":           {"@(3, 2)"},
	"assertLessEqual":      {"@(3, 2)"},
	"assertRegex":          {"@('a', 'b')"},
	"assertNotRegex":       {"@('a', 'a')"},
	"assertCountEqual":     {"@([2], [3])"},
	"assertMultiLineEqual": {"@('a', 'b')"},
	"assertSequenceEqual":  {"@([2], [3])"},
	"assertListEqual":      {"@([2], [3])"},
	"assertTupleEqual":     {"@((2,), (3,))"},
	"assertSetEqual":       {"@({2}, {3})"},
	"assertDictEqual":      {"@({2: 3}, {2: 4})"},
	"assertStartsWith":     {"@('a', 'b')"},
	"assertNotStartsWith":  {"@('a', 'a')"},
	"assertEndsWith":       {"@('a', 'b')"},
	"assertNotEndsWith":    {"@('a', 'a')"},
	"assertHasAttr":        {"@(2, 'a')"},
	"assertNotHasAttr":     {"@(2, 'real')"},
	"assertRaises":         {"with @(ValueError): pass", "with @(ValueError): {}[2]", "@(ValueError, int, '2')"},
	"assertRaisesRegex":    {"with @(ValueError, 'a'): pass", "with @(ValueError, '^b$'): int('a')"},
	"assertWarns":          {"with @(UserWarning): pass"},
	"assertWarnsRegex":     {"with @(UserWarning, 'a'): pass"},
	"assertLogs":           {"with @('a'): pass"},
	"assertNoLogs":         {"with @('a'): __import__('logging').getLogger('a').error('b')"},
	"fail":                 {"@('a')"},
}

// pythonMockMethods are the methods of a mock. Here "@" is a new mock.
var pythonMockMethods = map[string]string{
	"assert_called":            "@.assert_called()",
	"assert_called_once":       "@.assert_called_once()",
	"assert_not_called":        "@(2); @.assert_not_called()",
	"assert_called_with":       "@(2); @.assert_called_with(3)",
	"assert_called_once_with":  "@(2); @.assert_called_once_with(3)",
	"assert_any_call":          "@(2); @.assert_any_call(3)",
	"assert_has_calls":         "@(2); @.assert_has_calls([((3,), {})])",
	"assert_awaited":           "@.assert_awaited()",
	"assert_awaited_once":      "@.assert_awaited_once()",
	"assert_awaited_with":      "@.assert_awaited_with(3)",
	"assert_awaited_once_with": "@.assert_awaited_once_with(3)",
}

var (
	pythonCall = regexp.MustCompile(`((?:\w+\.)*)(\w+)\(`)
	pythonWord = regexp.MustCompile(`\w+`)
)

// pythonForms returns a failing statement for each form of assertion that a
// source uses. The statements may assign to the variable named spare.
func pythonForms(source, spare string) []string {
	forms := slices.Clone(pythonAsserts)
	add := func(function string, statements ...string) {
		for _, statement := range statements {
			if form := strings.ReplaceAll(statement, "@", function); !slices.Contains(forms, form) {
				forms = append(forms, form)
			}
		}
	}
	imports := pythonImports(source)
	imported := pythonWord.FindAllString(imports, -1)
	for _, m := range pythonCall.FindAllStringSubmatch(source, -1) {
		owner, name := m[1], m[2]
		root, _, _ := strings.Cut(owner+name, ".")
		switch {
		case pythonMockMethods[name] != "":
			class := "Mock"
			if strings.Contains(name, "await") {
				class = "AsyncMock"
			}
			add(spare, "@ = __import__('unittest.mock').mock."+class+"(); "+pythonMockMethods[name])
		case owner == "self.":
			// The test that holds the canary need not be a method of a TestCase.
			add("(self if hasattr(locals().get('self'), 'assertEqual') else __import__('unittest').TestCase())."+name, pythonCaseMethods[name]...)
		case name == "fail" && root != "pytest" && !strings.Contains(imports, "from pytest "):
			// A project may well have a function of its own with this name.
		case slices.Contains(imported, root):
			add(owner+name, pythonHelpers[name]...)
		}
	}
	return forms
}
