package testreport

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// A stand-in is an entry that exists only while something around the tests is
// broken, such as a file that does not load or a hook that throws. Once that is
// fixed the entry is gone, and the group that it stood for has tests instead.
// A group is a file, folder, package, module, suite, class or parent test.

// SkippedFile starts the message of an entry for a file that was skipped as a
// whole. The words are pytest's.
const SkippedFile = "collection skipped"

var (
	mochaHook    = lazyRegexp(`(?:^| )"(?:before|after) (?:all|each)" hook(?:$|[: ])`)
	unittestHook = lazyRegexp(`^(?:setUp|tearDown)(?:Class|Module)(?: \((.+)\))?$`)
	// The names under which JUnit, Gradle, Bats, Jest, Mocha and Cypress report
	// a failure that belongs to no test.
	hookNames = []string{
		"", "initializationError", "executionError", "classMethod",
		"setup_file failed", "teardown_file failed", "setup_suite", "teardown_suite",
		"Test execution failure: could be caused by test hooks like 'afterAll'.",
		"Uncaught error outside test suite", "An uncaught error was detected outside of a test",
	}
)

// unloaded recognises what test runners write into a JUnit file for a file or
// package that they could not load. The group is empty where they do not name it.
func (t Test) unloaded() (group string, ok bool) {
	switch {
	case t.Failed && t.Message == "collection failure", t.Skipped && strings.HasPrefix(t.Message, SkippedFile): // pytest
		return strings.Trim(t.Class+"."+t.Name, "."), true
	case !t.Failed:
		return "", false
	case t.Name == "TestMain", t.Name == "[build failed]", t.Name == "[setup failed]": // gotestsum, go-junit-report
		return cmp.Or(t.Suite, t.Class), true
	case t.Name == "Failure" && among("Failed,Runtime error", t.Message): // go-junit-report
		return cmp.Or(t.Suite, t.Class), true
	case strings.HasSuffix(t.Class, "loader._FailedTest"), strings.Contains(t.ID(), "Test suite failed to run"): // unittest, Jest
		return "", true
	case t.Class == "pytest" && t.Name == "internal":
		return "", true
	case isScript(t.Name) && t.Class == t.Name && t.Suite == t.Name: // Vitest
		return t.Class, true
	case t.isNodeFile() && t.Message == "test failed":
		return "", true
	}
	return "", false
}

// isNodeFile recognises the entry that node --test writes for a file which
// reported no test. A title such as "reads a.js" or "index.js" is a test.
func (t Test) isNodeFile() bool {
	first, _, _ := strings.Cut(t.Name, " ")
	isPath := first == t.Name && strings.Contains(first, "test") || strings.Contains(first, "/") || t.Message == "test failed"
	return t.Class == "test" && t.Suite == "" && isScript(t.Name) && isPath
}

func isScript(name string) bool {
	return among(".js,.mjs,.cjs,.jsx,.ts,.mts,.cts,.tsx", path.Ext(name))
}

func among(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// hook recognises the failure of a hook, or of a class's set-up.
func (t Test) hook() (group string, ok bool) {
	if !t.Failed {
		return "", false
	}
	if m := unittestHook().FindStringSubmatch(t.Name); m != nil {
		return cmp.Or(m[1], t.Class), true
	}
	if at := mochaHook().FindStringIndex(t.Name); at != nil {
		switch titles := strings.TrimSuffix(t.Name[:at[0]], " >"); {
		case strings.Contains(t.Name, `"{root}"`):
			return "", true
		case mochaHook().MatchString(t.Class): // mocha-junit-reporter has the title as the class
			return cmp.Or(titles, t.Suite), true
		case titles != "":
			return t.named(titles).Key(), true
		}
		return t.Class, true
	}
	// Surefire may repeat the class as the name. Other runners do that for every
	// test, so it counts only where the name is that of a Java class.
	isClass := t.Name == t.Class && strings.Contains(t.Name, ".") && !strings.Contains(t.Name, " ")
	return t.Class, isClass || slices.Contains(hookNames, t.Name)
}

// standsFor returns the names under which the group of a stand-in may be
// known. There are none where the report does not name it.
func (t Test) standsFor() (groups []string, ok bool) {
	group, ok := t.unloaded()
	switch {
	case ok:
		groups = []string{group, t.File}
	case t.LoadFailure:
		groups = []string{cmp.Or(t.Class, t.Suite), t.File}
	default:
		if group, ok = t.hook(); !ok {
			return nil, false
		}
		groups = []string{group}
	}
	return slices.DeleteFunc(groups, func(g string) bool { return g == "" }), true
}

// maxGroupDepth is more than groups are ever nested. It keeps the work on an
// endless name linear.
const maxGroupDepth = 32

// groups returns each group that the test lies in, some more than once.
func (t Test) groups() []string {
	groups := []string{t.Suite, t.Class, t.File}
	// above adds the start of name up to each separator.
	above := func(name, separator string) {
		for range maxGroupDepth {
			end := strings.LastIndex(name, separator)
			if end < 0 {
				return
			}
			name = name[:end]
			groups = append(groups, name)
		}
	}
	above(t.File, "/")
	above(t.ID(), titleSeparator)
	if t.Class != t.Name {
		above(t.Class, ".")
		above(t.Class, "$") // Java's nested classes
		above(t.Class, " ") // Mocha's nested suites
	}
	if t.isGoSubtest() {
		groups = append(groups, t.parent())
	}
	if titles, ok := strings.CutSuffix(t.Name, " "+t.Class); ok { // mocha-junit-reporter
		groups = append(groups, titles)
		above(titles, " ")
	}
	return groups
}
