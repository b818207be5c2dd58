package hclconfig_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

const (
	withPatch = "patch { ref = \"x\" }\n"
	anyRunner = `framework = "junit";run = "x";junit = "out/*.xml";paths = ["t/"];`
)

func testsBlock(name, lines string) string {
	return strings.ReplaceAll(`tests "`+name+`" {;`+lines+`;};`, ";", "\n")
}

func TestATestsBlockRunsInOrderAmongTheChecks(t *testing.T) {
	g := load(t, inGate(withPatch+"check \"a\" { run = \"x\" }\n"+testsBlock("b", anyRunner+
		`may_change = ["t/a"];hidden = ["t/h"];hidden_patch = "+++ b/x";must_pass = ["p"];must_fail = ["f"];ignore_old_failures = true`))).Gates[0]
	equal(t, "order", g.Checks[0].Name+g.Checks[1].Name+g.Checks[2].Name, "abc")
	equal(t, "tests", g.Checks[1].Tests, &gate.Tests{
		Framework: "junit", Paths: []string{"t/"}, MayChange: []string{"t/a"}, Hidden: []string{"t/h"}, HiddenPatch: "+++ b/x",
		MustPass: []string{"p"}, MustFail: []string{"f"}, IgnoreOldFailures: true,
	})
	equal(t, "a check's tests", g.Checks[0].Tests, nil)
	equal(t, "commit_patch", g.Source.CommitPatch, true)
	equal(t, "commit_patch turned off", load(t, inGate("source { commit_patch = false }\n"+testsBlock("b", anyRunner))).Gates[0].Source.CommitPatch, false)
}

func TestAFrameworkGivesTheDefaults(t *testing.T) {
	for _, name := range framework.Names() {
		if f, ok := framework.For(name); ok {
			c := load(t, inGate(testsBlock("t", `framework = "`+name+`"`))).Gates[0].Checks[0]
			equal(t, name+"'s command", c.Run, f.Usual().Run)
			equal(t, name+"'s files", c.Tests.Paths, f.Usual().Paths)
		}
	}
}

func TestMistakesInATestsBlock(t *testing.T) {
	without := func(part string) string { return testsBlock("t", strings.Replace(anyRunner, part, "", 1)) }
	for body, want := range map[string]string{
		testsBlock("t", `run = "x"`):                                               "tests needs framework",
		testsBlock("t", `framework = "junti"`):                                     `did you mean "junit"`,
		testsBlock("C", anyRunner):                                                 `tests "C" is already declared`,
		without(`run = "x"`):                                                       "needs run",
		without(`junit = "out/*.xml"`):                                             "needs junit",
		without(`paths = ["t/"]`):                                                  "needs paths",
		strings.Replace(without("none"), `"t/"`, "", 1):                            "paths is empty",
		testsBlock("t", anyRunner+`hidden = ["a"]`):                                "hidden needs an agent or a patch",
		testsBlock("t", anyRunner+`may_change = ["a"]`):                            "may_change needs an agent or a patch",
		testsBlock("t", anyRunner+`ignore_old_failures=true`):                      "needs an agent or a patch",
		withPatch + testsBlock("t", anyRunner+`hidden_patch = "x.diff"`):           "the text of a diff",
		withPatch + testsBlock("t", anyRunner+`hidden = ["a"];may_change = ["a"]`): "both hidden and may_change",
		testsBlock("t", anyRunner+`must_pass = ["a"];must_fail = ["a"]`):           "both must_pass and must_fail",
		`assert "a" { condition = length(checks["c"].tests.removed) == 0 }`:        `has no "tests"`,
	} {
		_, err := tryLoad(t, inGate(body), hclconfig.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "error: ") != 1 {
			t.Errorf("%s\nwant one error, with %q, got:\n%v", body, want, err)
		}
	}
}

func TestAnAssertionSeesWhichTestsChanged(t *testing.T) {
	g := load(t, inGate(testsBlock("t", anyRunner)+`assert "a" {
condition     = false
error_message = jsonencode(checks["t"].tests)
}`)).Gates[0]
	changes := gate.TestChanges{Fixed: []string{"f"}, Broken: []string{"b"}, Added: []string{"a"}, Removed: []string{"r"}}
	_, message, _ := g.Asserts[0].Eval(&gate.Facts{Checks: []gate.CheckFacts{{Name: "t", Tests: changes}}})
	equal(t, "tests", message, `{"added":["a"],"broken":["b"],"fixed":["f"],"removed":["r"]}`)
}

func TestAGateRecordsItsInputs(t *testing.T) {
	dir := folder(t)
	want := map[string]string{}
	for name, content := range map[string]string{"task.md": "a\r\n", "sub/base": "b", "v.hcl": `c = { k = [1] }`, "cmd": "d"} {
		testkit.Write(t, dir, name, content)
		want[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	}
	src := "variable \"a\" { default = null }\nvariable \"b\" { default = 1 }\nvariable \"c\" {}\nvariable \"d\" {}\n" +
		inGate("task_file = \"task.md\"\nfingerprint { baseline = \"sub/base\" }\nsetup \"s\" { run = file(\"cmd\") }")
	opts := hclconfig.Options{Environ: []string{"GATEKEEPER_VAR_b=2"}, VarFiles: []string{dir + "/v.hcl"}, Vars: []string{"d=x"}}
	file, err := hclconfig.Load(testkit.Write(t, dir, "gate.hcl", src), opts)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "files", file.Gates[0].Config.Files, want)
	equal(t, "variables", file.Gates[0].Config.Variables, map[string]gate.Variable{
		"a": {Value: []byte(`null`), Source: "default"},
		"b": {Value: []byte(`2`), Source: "environment"},
		"c": {Value: []byte(`{"k":[1]}`), Source: "file"},
		"d": {Value: []byte(`"x"`), Source: "flag"},
	})
}
