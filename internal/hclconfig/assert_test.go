package hclconfig_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/fstest"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

func facts() *gate.Facts {
	return &gate.Facts{
		Patch: gate.PatchFacts{
			PatchSummary: gate.PatchSummary{Paths: []string{"a.go", "b\xff"}, LinesAdded: 3, LinesDeleted: 4},
			Open:         func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("+TODO")), nil },
		},
		Trace:       gate.TraceFacts{TraceSummary: gate.TraceSummary{Steps: 5, Tokens: 6}, Commands: []string{"ls"}},
		Checks:      []gate.CheckFacts{{Name: "c", Ran: true, Passed: true, Seconds: 1.5, Log: "c.log"}, {Name: "skipped"}},
		Allowed:     []string{"a.example"},
		Fingerprint: map[string]string{"arch": "x86_64"},
		Evidence:    fstest.MapFS{"c.log": {Data: []byte("7 passed")}},
	}
}

func assertion(t *testing.T, attrs string) gate.Assert {
	t.Helper()
	dir := folder(t)
	testkit.Write(t, dir, "want.txt", "passed")
	testkit.Write(t, dir, "message.tpl", "${n} lines")
	src := "locals { most = 3 }\n" + inGate("check \"skipped\" { run = \"x\" }\nassert \"a\" {\n"+attrs+"\n}")
	file, err := hclconfig.Load(testkit.Write(t, dir, "gate.hcl", src), hclconfig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return file.Gates[0].Asserts[0]
}

func TestAssertSeesEveryFact(t *testing.T) {
	for _, condition := range []string{
		`patch.lines_added == local.most && patch.lines_deleted == 4 && length(patch.paths) == 2`,
		`strcontains(patch.text, "TODO")`,
		`strcontains(lookup(patch, "text", ""), "TODO")`,
		`trace.steps == 5 && trace.tokens == 6 && contains(trace.commands, "ls")`,
		`checks["c"].passed && checks.c.exit_code == 0 && checks.c.seconds == 1.5`,
		`!checks.skipped.passed && checks.skipped.exit_code == -1`,
		`anytrue([for c in checks : endswith(c.output, file("want.txt"))])`,
		`checks.c.output == "7 passed"`,
		`network.allowed[0] == "a.example" && length(network.denied) == 0`,
		`fingerprint.arch == "x86_64"`,
	} {
		if ok, _, err := assertion(t, "condition = "+condition).Eval(facts()); !ok || err != nil {
			t.Errorf("%s: %v, %v", condition, ok, err)
		}
		if ok, message, err := assertion(t, "condition = !("+condition+")").Eval(facts()); ok || err != nil || !strings.Contains(message, condition) {
			t.Errorf("not %s: %v, %q, %v", condition, ok, message, err)
		}
	}
	_, message, _ := assertion(t, "condition = false\nerror_message = templatefile(\"message.tpl\", { n = patch.lines_added })").Eval(facts())
	equal(t, "message", message, "3 lines")
}

func TestAssertThatCannotTellNeverPasses(t *testing.T) {
	for _, condition := range []string{
		`patch.lines_added > 0 ? null : true`, `fingerprint.none != ""`, `patch.paths[9] != ""`, `file(patch.paths[0]) != ""`,
	} {
		if ok, _, err := assertion(t, "condition = "+condition).Eval(facts()); ok || err == nil {
			t.Errorf("%s: %v, %v", condition, ok, err)
		}
	}
}

func TestAssertComparesByValue(t *testing.T) {
	f := facts()
	f.Denied, f.Patch.Paths = nil, []string{"a", "b"}
	for sides, same := range map[string]bool{
		`network.denied OP []`: true, `patch.paths OP ["a", "b"]`: true, `toset(patch.paths) OP toset(["b", "a"])`: true,
		`[for p in patch.paths : p if p OP "c"] == []`: true, `tostring(checks.c.exit_code) OP checks.c.exit_code`: true,
		`patch.paths OP []`: false, `patch.paths OP ["b", "a"]`: false, `patch.paths OP null`: false,
	} {
		for op, want := range map[string]bool{"==": same, "!=": !same} {
			condition := strings.Replace(sides, "OP", op, 1)
			if got, _, err := assertion(t, "condition = "+condition).Eval(f); got != want || err != nil {
				t.Errorf("%s: %v, %v", condition, got, err)
			}
		}
	}
}

func TestAssertReadsOnlyWhatItNames(t *testing.T) {
	f := facts()
	f.Evidence = fstest.MapFS{}
	f.Patch.Open = func() (io.ReadCloser, error) { return nil, errors.New("opened") }
	for condition, readsIt := range map[string]bool{
		`patch.lines_added > 0 && checks.c.passed && checks.skipped.output == ""`: false,
		`patch.text == ""`: true, `checks.c.output == ""`: true,
	} {
		if ok, _, err := assertion(t, "condition = "+condition).Eval(f); ok == readsIt || (err != nil) != readsIt {
			t.Errorf("%s: %v, %v", condition, ok, err)
		}
	}
}
