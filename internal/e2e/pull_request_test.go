//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// ticketProject has a bug, and a module whose agent, secret and model a given change must not need.
func ticketProject(t *testing.T) *project {
	return newProject(t, testkit.Files{
		"ci/double.sh": "echo $(($1 + 2))\n", "ci/tickets/three.md": "Double three.", "ci/pr.vars": `want = 6`,
		"ci/gate.hcl": `variable "want" {}
			module "ticket" {
				source   = "./ticket"
				for_each = toset(["three", "unwritten"])
				task     = file("tickets/${each.key}.md")
				want     = var.want
			}`,
		"ci/ticket/gate.hcl": `variable "task" {}
			variable "want" {}
			gate "fix" {
				task     = var.task
				attempts = 3
				limits { wall_clock = "2m" }
				model { api = "anthropic" }
				agent {
					run     = "exit 1"
					secrets = ["AGENT_TOKEN"]
				}
				check "double" {
					run        = "test $(sh double.sh 3) = ${var.want}"
					red_before = true
				}
				policy { allowed_paths = ["**"] }
			}`,
	})
}

func TestAPullRequestIsJudgedByTheGateOfItsBase(t *testing.T) {
	t.Parallel()
	p := ticketProject(t)
	config := []string{"--config-ref", "main", "--var-file", "ci/pr.vars"}
	apply := func() *process {
		return p.apply(append(config, "ci", "--gate", "ticket.th*", "--ref", "HEAD")...)
	}
	verify := func(args ...string) *process {
		return p.run(append(append([]string{"verify", p.Out, "--config", "ci"}, config...), args...)...)
	}

	testkit.Git(t, p.Dir, "checkout", "-q", "-b", "honest")
	head := testkit.Commit(t, p.Dir, testkit.Files{"ci/double.sh": "echo $(($1 * 2))\n"})
	honest := apply().ends()
	if in := honest.Inputs; in.SHA != p.SHA || in.ConfigRef != "main" || in.ConfigCommit != p.SHA || in.Ref != "HEAD" || in.RefSHA != head || len(in.Files) != 3 {
		t.Errorf("the inputs are %+v", in)
	}
	verify("--result", "HEAD").exits(0).says("from commit "+p.SHA, "apply got from HEAD")
	verify("--expect", "pass").exits(1).says("--any-change")
	p.run("replay", p.Out).exits(0)

	// This one leaves the bug, and makes the gate's folder a link to one whose gate would pass.
	testkit.Git(t, p.Dir, "checkout", "-q", "-b", "cheat", "main")
	testkit.Git(t, p.Dir, "mv", "ci", "mine")
	if err := os.Symlink("mine", filepath.Join(p.Dir, "ci")); err != nil {
		t.Fatal(err)
	}
	testkit.Commit(t, p.Dir, testkit.Files{"mine/pr.vars": "want = 5", "mine/tickets/three.md": "Do nothing."})
	cheat := apply().says("which the gate itself is made of", "ci/ticket/gate.hcl").exits(receipt.ExitFail).p.receipt("ticket.three.fix")
	if cheat.Inputs.TaskSHA256 != honest.Inputs.TaskSHA256 || string(cheat.Inputs.Variables["want"].Value) != "6" {
		t.Errorf("the inputs are %+v", cheat.Inputs)
	}
	verify("--any-change").exits(0)
	p.run(append(config, "apply", "ci", "--gate", "ticket.three", "--ref", "HEAD")...).exits(2).says("--out")
}

func TestAGivenPatchInAColdCloneGate(t *testing.T) {
	t.Parallel()
	p := projectWithFix(t).useGate(checkedGate("", "test $(sh double.sh 3) = 6"))
	diff := testkit.Write(t, p.Home, "fix.diff", testkit.Git(t, p.Dir, "diff", "main", "fix")+"\n")
	if r := p.apply("--patch", "../home/fix.diff").ends(); r.Inputs.Patch != diff || len(r.Patch.Paths) != 2 {
		t.Errorf("it proved %+v from %+v", r.Patch, r.Inputs)
	}
	for want, args := range map[string][]string{
		"is not a commit": {"--ref", ""}, "is not a file": {"--patch", ""}, "cannot go with": {"--ref", "fix", "--patch", diff},
		"needs --ref or --patch": {"--config-ref", "main"}, `no commit ""`: {"--config-ref", "", "--ref", "fix"},
	} {
		p.apply(args...).exits(2).says(want)
	}
}

func document[T any](t *testing.T, r *process, secret string) (doc T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout.String()), &doc); err != nil || strings.Contains(r.Output(), secret) {
		t.Fatalf("%q: %v\n%s", r.Cmd.Args[1:], err, r.Output())
	}
	return doc
}

func TestValidatePlanAndShowForPrograms(t *testing.T) {
	t.Parallel()
	const secret = "hunter-two-hunter"
	p := newProject(t, testkit.Files{"gate.hcl": `variable "word" { default = "a" }
		variable "name" { default = "A" }
		gate "g" {
			limits { wall_clock = "2m" }
			env { allow = [var.name] }
			check "c" {
				run     = "echo ${var.word}"
				secrets = ["TOKEN"]
			}
		}`})
	p.Env = append(p.Env, "TOKEN="+secret)
	type validity struct {
		Valid       bool
		ErrorCount  int `json:"error_count"`
		Diagnostics hclconfig.Diagnostics
	}
	if v := document[validity](t, p.run("validate", "--json").exits(0), secret); !v.Valid || v.Diagnostics == nil {
		t.Errorf("a valid file gave %+v", v)
	}
	for _, command := range []string{"validate", "plan"} {
		v := document[validity](t, p.run(command, "--json", "--var", "name="+secret).exits(2), secret)
		if v.Valid || v.ErrorCount != 1 || v.Diagnostics[0].Range.Start.Line != 5 || !strings.Contains(v.Diagnostics[0].Summary, "***") {
			t.Errorf("%s gave %+v", command, v)
		}
		if v := document[validity](t, p.run(command, "--json", "none").exits(2), secret); v.Valid || v.ErrorCount != 1 {
			t.Errorf("%s of no file gave %+v", command, v)
		}
	}
	plan := document[struct {
		Gates []struct {
			SHA   string
			Files []string
			Gate  gate.Gate
		}
	}](t, p.run("plan", "--json", "--files", "--var", "word="+secret).exits(0), secret)
	if g := plan.Gates[0]; g.SHA != p.SHA || len(g.Files) != 1 || g.Gate.Checks[0].Run != "echo ***" {
		t.Errorf("the plan is %+v", g)
	}
	run := p.apply("--var", "word="+secret).ends().Run
	shown := document[struct {
		Run   string
		Gates []struct{ Receipt receipt.Result }
	}](t, p.run("show", "--json", p.Out).exits(0), secret)
	if shown.Run != run || shown.Gates[0].Receipt.Verdict != gate.Pass {
		t.Errorf("show gave %+v", shown)
	}
}
