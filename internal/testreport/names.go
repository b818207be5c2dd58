package testreport

import (
	"regexp"
	"strings"
	"sync"

	"gatekeeper/internal/gate"
)

// lazyRegexp compiles on first use, since most commands read no report.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	lineInWords   = lazyRegexp(` ?\(line \d+\)`)
	lineAfterFile = lazyRegexp(`(\.(?:[cm]?[jt]sx?|py|rb|go|rs|exs?|php|lua|java|kt|cs|cc|cpp|c|sh|md|rst|feature))(?::\d+)+`)
	// A UUID, a date, a time of day, an address, a hash or a long number.
	changingValue = lazyRegexp(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d|\d\d?:\d\d:\d\d(?:\.\d+)?|0x[0-9a-f]{6,}|\b[0-9a-f]{12,}\b|(?:\d+\.)?\d{5,}`)
	// What unittest adds to a subtest's name: " [message]", " (i=2)" or both.
	subtestSuffix = lazyRegexp(`(?s)^(\w+(?:\[.*?\])?) (?:\[.*\]|\[.*\] \(\w+=.*\)|\(\w+=.*\)|\(<subtest>\))$`)
)

// Key is the id as it is compared between runs. It has no line numbers, which
// an edit moves, and no path of a room.
func (t Test) Key() string {
	key := inAnyRoom(t.ID())
	if strings.Contains(key, "(line ") {
		key = lineInWords().ReplaceAllString(key, "")
	}
	if hasColonBeforeDigit(key) {
		key = lineAfterFile().ReplaceAllString(key, "$1")
	}
	return key
}

// hasColonBeforeDigit spares most ids a slow regular expression.
func hasColonBeforeDigit(s string) bool {
	for i := 1; i < len(s); i++ {
		if s[i-1] == ':' && '0' <= s[i] && s[i] <= '9' {
			return true
		}
	}
	return false
}

// inAnyRoom drops the room from a name that holds an absolute path, since the
// red run and the green one are in different rooms.
func inAnyRoom(name string) string {
	if !strings.Contains(name, gate.RoomRoot) {
		return name
	}
	parts := strings.Split(name, gate.RoomRoot+"/")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "/")
	}
	return strings.Join(parts, "")
}

func (t Test) named(name string) Test {
	t.Name = name
	return t
}

func (t Test) isGoSubtest() bool {
	top, _, nested := strings.Cut(t.Name, "/")
	return nested && !strings.Contains(top, " ") && (strings.HasPrefix(top, "Test") || strings.HasPrefix(top, "Fuzz"))
}

// withoutSubtest returns the name of the Python test of which t is a subtest.
func (t Test) withoutSubtest() (name string, ok bool) {
	if !strings.Contains(t.Name, " (") && !strings.Contains(t.Name, " [") {
		return "", false
	}
	m := subtestSuffix().FindStringSubmatch(t.Name)
	// A title such as "reads [draft]" is a test of its own.
	if m == nil || !strings.HasSuffix(t.Name, ")") && !strings.HasPrefix(t.Name, "test") {
		return "", false
	}
	return m[1], true
}

// withoutCase returns the name of the parametrised test of which t is one
// case. For any other test it returns t's own name.
func (t Test) withoutCase() string {
	if t.isGoSubtest() {
		top, _, _ := strings.Cut(t.Name, "/")
		return top
	}
	if name, ok := t.withoutSubtest(); ok {
		name, _, _ = strings.Cut(name, "[")
		return name
	}
	if i := strings.IndexByte(t.Name, '['); i > 0 && t.Name[i-1] != ' ' && strings.HasSuffix(t.Name, "]") {
		return t.Name[:i]
	}
	return t.Name
}

// family returns what the cases of one parametrised test have in common, or ""
// for any other test. Where a framework writes the parameters into a title,
// only those that look as if they change from run to run can be recognised.
func (t Test) family() string {
	if name := t.withoutCase(); name != t.Name {
		return t.named(name).Key() + "[]"
	}
	if name := changingValue().ReplaceAllString(t.Name, "[]"); name != t.Name {
		return t.named(name).Key()
	}
	return ""
}

// parent returns the key of the test within which t ran as a subtest, or "".
func (t Test) parent() string {
	if t.isGoSubtest() {
		return t.named(t.withoutCase()).Key()
	}
	if name, ok := t.withoutSubtest(); ok {
		return t.named(name).Key()
	}
	if i := strings.LastIndex(t.Name, titleSeparator); i > 0 {
		return t.named(t.Name[:i]).Key()
	}
	return ""
}

// titleSeparator stands between the titles of nested suites in a test's name.
const titleSeparator = " > "

// Match reports whether a pattern names the test: by its id, its bare name or
// the framework's own id. A "*" stands for any text. A pattern that names a
// parametrised test matches each of its cases.
func Match(pattern string, t Test) bool {
	pieces := strings.Split(pattern, "*")
	plain := t.withoutCase()
	bare := plain
	for _, separator := range []string{titleSeparator, "::"} {
		if i := strings.LastIndex(bare, separator); i >= 0 {
			bare = bare[i+len(separator):]
		}
	}
	for _, name := range []string{
		t.Name, plain, bare, strings.TrimSuffix(bare, "()"),
		t.ID(), t.Key(), t.named(plain).ID(),
		strings.TrimPrefix(t.Class+"."+t.Name, "."), // the id has a class that equals the name only once
		t.Native, strings.TrimSuffix(t.Native, t.Name[len(plain):]),
	} {
		if name != "" && gate.Fits(pieces, name) {
			return true
		}
	}
	return false
}
