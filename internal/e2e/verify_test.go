//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestVerifyTiesEvidenceToAGateFileAndATree(t *testing.T) {
	t.Parallel()
	config := `variable "max" { default = 1 }
host "local" "box" {}
locals { slack = 0 }
gate "g" {
  task_file = "task.md"
  limits { wall_clock = "5m" }
  agent {
    run = ` + heredoc(traced+"; seq 3 >lines") + `
  }
  check "c" { run = "test -s lines" }
  policy { allowed_paths = ["app"] }
  assert "small" {
    condition     = patch.lines_added <= var.max + local.slack
    error_message = "too large"
  }
}`
	p := newProject(t, testkit.Files{"app/gate.hcl": config, "app/task.md": "Add lines."})
	p.Env = append(p.Env, "GATEKEEPER_VAR_max=987654")
	p.apply("app", "--host", "local").ends()

	clone := filepath.Join(p.Home, "clone")
	testkit.Git(t, p.Home, "clone", "-q", p.Dir, clone)
	verify := func(args ...string) *process {
		return p.run(append([]string{"verify", p.Out, "--config", filepath.Join(clone, "app")}, args...)...)
	}
	verify("--host", "local").exits(1).says(`variable "max" was 987654 in the run`)
	verify("--var", "max=987654").exits(1).says("the run was on host local, not on local.box")
	same := []string{"--host", "local", "--var", "max=987654"}
	verify(same...).exits(0)
	for want, edited := range map[string]string{
		"in checks[0].run": strings.Replace(config, "test -s", "test -e", 1),
		"byte for byte":    strings.Replace(config, "slack = 0", "slack = -1", 1),
	} {
		testkit.Write(t, clone, "app/gate.hcl", edited)
		verify(same...).exits(1).says(want)
	}
	testkit.Write(t, clone, "app/task.md", "Do nothing.")
	verify(same...).exits(1).says("another task", "not those of the run: task.md")

	p.run("verify", p.Out, "--result", "HEAD").exits(1).says("the tree that was proved is")
	testkit.Commit(t, p.Dir, testkit.Files{"app/lines": "1\n2\n3\n"})
	var found struct{ Verified bool }
	printed := p.run("verify", p.Out, "--result", "HEAD", "--repo", p.Dir, "--proof", "exit_code", "--json").exits(0).Stdout.String()
	if err := json.Unmarshal([]byte(printed), &found); err != nil || !found.Verified {
		t.Errorf("%v: %s", err, printed)
	}
	p.run("verify", p.Out, "--proof", "canary").exits(1).says("lacks canary")
	for _, args := range [][]string{{"--result", ""}, {"--result", "nowhere"}, {"--config", ""}, {"--proof", ""}, {"--var", "max=1"}} {
		p.run(append([]string{"verify", p.Out}, args...)...).exits(2)
	}
}

func TestShowSaysThatAGateIsRunning(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": checkOnly("echo holding; sleep 300")})
	apply := p.startApply().await("holding")
	if out := p.run("show", p.Out).exits(0).says("RUNNING  g", "running").Output(); strings.Contains(out, "left behind") {
		t.Error(out)
	}
	apply.signal(syscall.SIGTERM).ends(gate.Interrupted)
	p.run("show", p.Out).exits(0).says("BLOCKED  g")
	p.run("replay", p.Out).exits(2).says("ran no check")
}

func TestHugeEvidenceIsRefusedAtAStatedLimit(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": checkOnly("false")})
	log := p.apply().ends(gate.CheckFailed).Checks[0].Log
	if err := os.Truncate(filepath.Join(p.Out, "g", log), 1<<40); err != nil {
		t.Fatal(err)
	}
	p.run("show", p.Out).exits(0)
	p.run("verify", p.Out).exits(1).says("larger than 64 MiB")
	p.run("replay", p.Out).exits(1).says("larger than 64 MiB")
	for _, step := range []string{"{},", `"",`} {
		testkit.Write(t, p.Out, "g/receipt.json", `{"format":1,"gate":"g","steps":[`+strings.Repeat(step, 2<<20)+`{}]}`)
		for _, command := range []string{"show", "verify", "replay"} {
			p.run(command, p.Out).exits(2).says("more than 100000 steps")
		}
	}
}

func TestThePatchAndTheReceiptComeBeforeLogs(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"the log fills the disk":   "seq 1000000; echo fixed >new",
		"the patch fills the rest": "seq 130000; seq 50000 >new; echo fixed >>new",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, testkit.Files{"gate.hcl": checkOnly("true", `task = "Fix it."`, `policy { allowed_paths = ["new"] }`,
				"agent {\nrun = "+heredoc(traced+"; "+script)+"}")})
			// The small disk exists only in a mount namespace of this command's own.
			cmd := p.command("apply", "--out", p.Out+".small")
			cmd.Args = append([]string{"sh", "-c", `mkdir "$0.small" && mount -t tmpfs -o size=1m none "$0.small" || exit 99
"$@"; code=$?; cp -r "$0.small" "$0"; exit $code`, p.Out}, cmd.Args...)
			cmd.Path = "/bin/sh"
			cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
			apply := p.launch(cmd).exits(2).says("the disk is full")
			if !strings.Contains(p.evidence("g", receipt.FilePatch), "+fixed") {
				t.Errorf("the patch is lost:\n%s", apply.Output())
			}
			p.run("verify", p.Out, "--expect", "blocked").exits(0)
		})
	}
}
