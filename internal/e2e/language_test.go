//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestFmtAndValidate(t *testing.T) {
	const untidy = "gate \"g\" {\nlimits { wall_clock=20 }\ncheck \"c\" { run=var.x }\n}\n"
	p := newProject(t, testkit.Files{"ci/gate.hcl": untidy, "broken.hcl": "gate   \"g\" {\n"})
	p.run("validate").exits(2).says("no gate file", "gatekeeper init")
	p.run("validate", "ci").exits(2).says("ci/gate.hcl:2:21: error: wall_clock needs a unit", `no variable "x"`)
	p.run("fmt", "broken.hcl").exits(2).says("broken.hcl:1:")
	p.run("fmt", "ci", "--check").exits(1).says("ci/gate.hcl")
	if status := testkit.Git(t, p.Dir, "status", "--porcelain"); status != "" {
		t.Fatal(status)
	}
	p.run("fmt", "ci").exits(0)
	p.run("fmt", "--check", "ci").exits(0)
	if status := testkit.Git(t, p.Dir, "status", "--porcelain"); status != "M ci/gate.hcl" {
		t.Error(status)
	}
}

func TestAuditExitCodes(t *testing.T) {
	with := func(hosts string) string {
		return "gate \"g\" {\nlimits { wall_clock = \"1m\" }\nnetwork { setup = " + hosts + " }\ncheck \"c\" { run = \"touch ran\" }\n}\n"
	}
	p := newProject(t, testkit.Files{"gate.hcl": with(`["*.example.com", "b.test"]`)})
	p.run("audit").exits(0).says("*.example.com, b.test", "touch ran")
	for _, src := range []string{
		with(`["b.test", "*.example.com"]`),
		with(`["a.example.com"]`),
		with("local.hosts") + `locals { hosts = ["*.example.com", "b.test"] }`,
	} {
		testkit.Write(t, p.Dir, "gate.hcl", src)
		p.run("audit", "--base", "HEAD").exits(0).says("nothing widened")
	}
	testkit.Write(t, p.Dir, "gate.hcl", with(`["*"]`))
	p.run("audit", "--base", "").exits(2)
	var report struct {
		Base struct {
			Widened bool
			Changes []struct{ Effect, Kind, Name, Setting string }
		}
	}
	out := p.run("audit", "--json", "--base", "HEAD").exits(1).Stdout.String()
	if err := json.Unmarshal([]byte(out), &report); err != nil || !report.Base.Widened || len(report.Base.Changes) != 1 || report.Base.Changes[0].Setting != "network.setup" {
		t.Errorf("%v\n%s", err, out)
	}
	if exists(filepath.Join(p.Dir, "ran")) {
		t.Error("audit ran a command")
	}
}

// TestTheLanguageReachesTheRun follows variables, for_each, files and an
// assertion from the command line into a room and the verdict.
func TestTheLanguageReachesTheRun(t *testing.T) {
	p := newProject(t, testkit.Files{"tasks/one.md": "1\r\n", "tasks/two.md": "2", "vars.json": `{"most": 0}`, "gate.hcl": `
variable "word" {}
variable "most" { default = 1 }
gate "t" {
  for_each  = { for f in fileset(".", "tasks/*.md") : trimsuffix(basename(f), ".md") => f }
  task_file = each.value
  env { set = { WORD = var.word } }
  limits { wall_clock = "2m" }
  agent {
    run = ` + heredoc(traced+"\ncp \"$TASK_PATH\" out") + `
  }
  check "c" { run = "cmp out ${each.value}; echo \"$${WORD} ${each.key}\"" }
  policy { allowed_paths = ["out"] }
  assert "said" { condition = trimspace(checks.c.output) == "a $b ${each.key}" && strcontains(patch.text, "+++ b/out") }
  assert "small" {
    condition     = patch.lines_added <= var.most
    error_message = "It adds ${patch.lines_added}."
  }
}`})
	p.run("validate").exits(0).says("2 gates")
	p.apply().exits(2).says(`variable "word" has no value`)
	p.Env = append(p.Env, "GATEKEEPER_VAR_word=a $b")
	p.apply("--gate", "t.one").ends()
	p.apply("--gate", "t.one", "--var-file", "vars.json").says("It adds 1.").ends(gate.AssertFailed)
	p.apply().exits(0)
	if _, err := os.Stat(filepath.Join(p.Out, "t.two", receipt.FileReceipt)); err != nil || !strings.Contains(p.evidence("t.one", receipt.FileTask), "\r\n") {
		t.Errorf("the evidence is not whole: %v", err)
	}
}
