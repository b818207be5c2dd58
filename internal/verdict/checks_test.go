package verdict

import (
	"cmp"
	"fmt"
	"html"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
)

const timedOut = -2

func attempts(codes ...int) []record.Step {
	var list []record.Step
	for i, code := range codes {
		step := record.Step{Step: receipt.Step{ExitCode: code, Seconds: 1, Log: fmt.Sprint("log", i+1)}, Finished: code != -1}
		if code == timedOut {
			step.ExitCode = 0
			step.TimedOut = true
		}
		list = append(list, step)
	}
	return list
}

func reported(code int, xml string) []record.Step {
	step := record.Step{Step: receipt.Step{ExitCode: code}, Finished: true}
	if report, err := testreport.ReadJUnit([]byte(xml)); err != nil {
		step.ReportProblem = "it is not a JUnit report: " + err.Error()
	} else {
		step.Report = &report
	}
	return []record.Step{step}
}

// ofKind gives steps a check's name and a kind.
func ofKind(kind gate.Kind, c gate.Check, steps []record.Step) []record.Step {
	for i := range steps {
		steps[i].Kind = kind
		steps[i].Name = c.Name
	}
	return steps
}

func judgeRed(c gate.Check, red []record.Step) *gate.Reason {
	return newJudge(&gate.Gate{Patch: &gate.Patch{}, Checks: []gate.Check{c}}, &record.Record{}).red(c, ofKind(gate.KindRed, c, red))
}

func judgeCheck(c gate.Check, red, green []record.Step) (receipt.CheckResult, *gate.Reason) {
	proof := &record.Room{ID: "proof", Steps: ofKind(gate.KindCheck, c, green)}
	rec := &record.Record{
		Patch: &record.Patch{PatchSummary: gate.PatchSummary{Paths: []string{"app"}}},
		Rooms: []*record.Room{{ID: "red", Steps: ofKind(gate.KindRed, c, red)}, proof},
	}
	return newJudge(&gate.Gate{Patch: &gate.Patch{}, Checks: []gate.Check{c}}, rec).check(c, proof)
}

// suite writes a report. A name that starts with "!" fails, and one with "~" is
// skipped.
func suite(names ...string) string {
	xml := `<testsuite name="s">`
	for _, name := range names {
		inner := map[byte]string{'!': "<failure/>", '~': "<skipped/>"}[name[0]]
		xml += `<testcase classname="c" name="` + html.EscapeString(strings.TrimLeft(name, "!~")) + `">` + inner + "</testcase>"
	}
	return xml + "</testsuite>"
}

func orNone(r *gate.Reason) gate.Reason { return *cmp.Or(r, &gate.Reason{}) }

var junitCheck = gate.Check{Command: gate.Command{Name: "unit"}, JUnit: "r.xml", RedBefore: true, Repeat: 1}

func TestJudgeRed(t *testing.T) {
	for i, tc := range []struct {
		junit string
		red   []record.Step
		code  gate.Code
		log   string
	}{
		{"", attempts(1), "", ""},
		{"", attempts(2, 139), "", ""},
		{"", attempts(137), gate.NotRed, "log1"},
		{"", attempts(0, 0), gate.NotRed, "log1"},
		{"", attempts(1, 127), gate.NotRed, "log2"},
		{"", attempts(126), gate.NotRed, "log1"},
		{"", attempts(timedOut), gate.NotRed, "log1"},
		{"", attempts(-1), gate.NotRed, "log1"},
		{"", attempts(1, 0, 1), gate.Flaky, "log2"},
		{"r.xml", reported(0, suite("!a")), "", ""},
		{"r.xml", reported(0, suite()), gate.NotRed, ""},
		{"r.xml", attempts(2), "", ""},
		{"r.xml", reported(4, suite()), gate.NotRed, ""},
		{"r.xml", reported(1, strings.TrimSuffix(suite("!a"), "</testsuite>")), gate.NotRed, ""},
		{"r.xml", []record.Step{{Step: receipt.Step{ExitCode: 2}, ReportProblem: "too large"}}, gate.NotRed, ""},
	} {
		if got := orNone(judgeRed(gate.Check{RedBefore: true, JUnit: tc.junit}, tc.red)); got.Code != tc.code || got.Log != tc.log {
			t.Errorf("case %d: got %#v", i, got)
		}
	}
}

func TestACheckThatCannotStartNamesItsDir(t *testing.T) {
	c := gate.Check{Command: gate.Command{Name: "unit", Dir: "web"}, Repeat: 1}
	for code, want := range map[int]string{126: `its dir, "web"`, 127: "install the command"} {
		_, green := judgeCheck(c, nil, attempts(code))
		for _, reason := range []*gate.Reason{green, judgeRed(c, attempts(code))} {
			if hint := orNone(reason).Hint; !strings.Contains(hint, want) {
				t.Errorf("exit %d has the hint %q, want %q", code, hint, want)
			}
		}
	}
}

func TestJudgeCheck(t *testing.T) {
	for _, tc := range []struct {
		repeat  int
		exits   []int
		outcome receipt.Outcome
		code    gate.Code
		exit    int
		log     string
	}{
		{1, []int{0}, receipt.CheckPassed, "", 0, "log1"},
		{3, []int{0, 0, 0}, receipt.CheckPassed, "", 0, "log3"},
		{2, []int{3, 4}, receipt.CheckFailed, gate.CheckFailed, 3, "log1"},
		{1, []int{127}, receipt.CheckFailed, gate.CheckFailed, 127, "log1"},
		{1, []int{timedOut}, receipt.CheckFailed, gate.CheckFailed, 0, "log1"},
		{3, []int{0, 1, 0}, receipt.CheckFlaky, gate.Flaky, 1, "log2"},
		{2, []int{timedOut, 0}, receipt.CheckFlaky, gate.Flaky, 0, "log1"},
		{3, []int{0, 0}, receipt.CheckNotRun, "", 0, "log2"},
		{1, []int{-1}, receipt.CheckNotRun, "", -1, "log1"},
		{0, nil, receipt.CheckNotRun, "", -1, ""},
	} {
		got, reason := judgeCheck(gate.Check{Repeat: tc.repeat}, nil, attempts(tc.exits...))
		if got.Outcome != tc.outcome || got.ExitCode != tc.exit || got.Log != tc.log || got.Seconds != float64(len(tc.exits)) ||
			orNone(reason).Code != tc.code || reason != nil && reason.Log != tc.log {
			t.Errorf("%+v: got %+v, %#v", tc, got, reason)
		}
	}
}

// expectReport judges a green run that exited 0. An empty want is a pass.
func expectReport(t *testing.T, red, green, want string) {
	t.Helper()
	result, reason := judgeCheck(junitCheck, reported(1, red), reported(0, green))
	if (reason == nil) != (want == "") || !strings.Contains(result.Detail, want) {
		t.Errorf("red %s\ngreen %s\ngot %q, want %q", red, green, result.Detail, want)
	}
}

func TestJUnit(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + suite("é"))
	for _, tc := range [][3]string{
		{"", suite("a", "~b"), ""},
		{suite("!a", "~b"), suite("new", "~b", "a"), ""},
		{suite("!a", "b"), suite("b"), `now absent: "c.a"`},
		{suite("!a", "b"), suite("~a", "b"), `now skipped: "c.a"`},
		{suite("!a", "a"), suite("a"), `now absent: "c.a"`},
		{suite("!a", gate.RoomRoot+"/work/src/x.js"), suite("a", gate.RoomRoot+"/proof/src/x.js"), ""},
		{"", suite(), "no test ran"},
		{"", suite("~a"), "no test ran"},
		{"", `<testsuite><testcase name="a" status="notrun"/></testsuite>`, "no test ran"},
		{"", suite("a", "!b"), `failures in "c.b"`},
		{"", `<testsuites><testsuite><testsuite><testcase name="a"><error/></testcase></testsuite></testsuite></testsuites>`, `failures in "a"`},
		{"", `<testsuite><testcase name="a"><failure/><skipped/></testcase></testsuite>`, `failures in "a"`},
		{"", `<testsuite errors="1"><testcase name="a"/></testsuite>`, "failures or errors"},
		{"", `<testsuite><testcase name="a"/><error/></testsuite>`, "failures or errors"},
		{"", suite("a") + suite("!b"), `failures in "c.b"`},
		{"", `<testsuite><testcase name="a"><system-out><![CDATA[<failure/>]]></system-out></testcase></testsuite>`, ""},
		{"", "", "not a JUnit report"},
		{"", suite("!" + strings.Repeat("x", 2000)), "a name of 2002 bytes"},
		{"", "ok", "not a JUnit report"},
		{"", `<html>` + suite("a") + `</html>`, "not a JUnit report"},
		{"", strings.Repeat("<testsuite>", 1e5), "nested too deeply"},
		{"", `<?xml version="1.0" encoding="nope"?>` + suite("a"), "not a JUnit report"},
		{suite("!é"), "\ufeff<?xml version=\"1.0\" encoding=\"utf-8\"?>\r\n" + suite("é") + "\r\n", ""},
		{suite("!é"), `<?xml version="1.0" encoding="ISO-8859-1"?>` + suite("\xe9"), ""},
		{suite("!é"), utf16, ""},
	} {
		expectReport(t, tc[0], tc[1], tc[2])
	}
	for problem, want := range map[string]string{"": "wrote no report", "too large": "too large"} {
		if result, reason := judgeCheck(junitCheck, nil, []record.Step{{Finished: true, ReportProblem: problem}}); reason == nil || !strings.Contains(result.Detail, want) {
			t.Errorf("%v: got %+v", problem, result)
		}
	}
}

// The reports are from pytest 7.2.1, gotestsum 1.13.0 and Node 20, on a test
// that calls a function which does not exist yet.
func TestLoadErrorsAreNotTests(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile("../testreport/testdata/" + name + ".xml")
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for _, runner := range []string{"pytest", "gotestsum", "node"} {
		red := read(runner + "-red")
		expectReport(t, red, read(runner+"-green"), "")
		expectReport(t, red, red, "failures in")
	}
	// Deleting what did not load is no fix.
	expectReport(t, read("pytest-red"), strings.ReplaceAll(read("pytest-green"), "test_add", "test_add2"), `now absent: "tests.test_add"`)
	expectReport(t, read("gotestsum-red"), strings.ReplaceAll(read("gotestsum-green"), "example/a", "example/c"), `now absent: "example/a"`)
}

func TestJUnitPassesOnlyWhenEveryTestStillRuns(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	names, states := []string{"a", "b[<1>]", `é "x"`}, []string{"absent", "", "", "", "!", "~"}
	for range 3000 {
		var red, green []string
		ran, wrong := false, false
		for _, name := range names {
			was, is := states[rng.IntN(len(states))], states[rng.IntN(len(states))]
			if was != "absent" {
				red = append(red, was+name)
				wrong = wrong || is == "absent" || is == "~" && was != "~"
			}
			if is != "absent" {
				green = append(green, is+name)
			}
			ran, wrong = ran || is == "", wrong || is == "!"
		}
		xml := suite(green...)
		if _, reason := judgeCheck(junitCheck, reported(1, suite(red...)), reported(0, xml)); (reason == nil) != (ran && !wrong) {
			t.Fatalf("red %q, green %q: got %v", red, green, reason)
		}
		cut := xml[:rng.IntN(len(xml))]
		if _, reason := judgeCheck(junitCheck, nil, reported(0, cut)); reason == nil {
			t.Fatalf("a report that was cut short passed: %s", cut)
		}
	}
}
