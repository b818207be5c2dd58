//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// story is one gate, named g, and how it must end. Its repository has a bug: the
// file app.txt says "broken" where its check wants "fixed".
type story struct {
	name   string
	files  testkit.Files // further files of the commit
	agent  string        // the agent's script
	change testkit.Files // or a branch to gate as a patch; with neither, the gate is cold
	limits string        // default: a long wall clock
	policy string        // an agent's allowed_paths is ["**"] unless set here
	checks string        // default: isFixed
	more   string        // further blocks
	env    []string
	args   []string

	want  []gate.Code
	says  []string // in the output
	steps string   // if set, every step, as kind:name=exit
	then  func(*testing.T, *project, *receipt.Result)
}

const (
	fixApp    = "echo fixed > app.txt\n"
	goodAgent = traced + "\n" + fixApp
	isFixed   = "grep -qx fixed app.txt"
	// hangs outlasts any test, so a story that holds it ends only by being stopped.
	hangs = "\nsleep 3600\n"
)

var fixedApp = testkit.Files{"app.txt": "fixed\n"}

func because(codes ...gate.Code) []gate.Code { return codes }

// hclCommand returns a setup or check block.
func hclCommand(kind, name, script string, attributes ...string) string {
	return fmt.Sprintf("%s %q {\nrun = %s%s\n}\n", kind, name, heredoc(script), strings.Join(attributes, "\n"))
}

func hclCheck(script string, attributes ...string) string {
	return hclCommand("check", "unit", script, attributes...)
}

func hclAssert(name, condition string) string {
	return fmt.Sprintf("assert %q {\ncondition = %s\n}\n", name, condition)
}

// tracesCommand makes an agent's script say that it ran a command.
func tracesCommand(command string) string {
	return fmt.Sprintf("cat >>\"$TRACE_PATH\" <<'END'\n{\"tool\":\"shell\",\"args\":{\"command\":%q}}\nEND\n", command)
}

func (s story) hcl(name string) string {
	body := "limits {\n" + s.limits + "\n"
	if !strings.Contains(s.limits, "wall_clock") {
		body += "wall_clock = \"10m\"\n"
	}
	body += "}\n"
	switch {
	case s.agent != "":
		secrets := ""
		if strings.Contains(s.agent, "$TOKEN") {
			secrets = `secrets = ["TOKEN"]`
		}
		body += "task = \"Fix app.txt.\"\nagent {\nrun = " + heredoc(s.agent) + secrets + "\n}\n"
		if !strings.Contains(s.policy, "allowed_paths") {
			s.policy += "\nallowed_paths = [\"**\"]"
		}
	case s.change != nil:
		body += "patch {\nref = \"change\"\n}\n"
	}
	if s.policy != "" {
		body += "policy {\n" + s.policy + "\n}\n"
	}
	return fmt.Sprintf("gate %q {\n%s%s\n%s\n}\n", name, body, cmp.Or(s.checks, hclCheck(isFixed)), s.more)
}

func (s story) project(t *testing.T) *project {
	t.Helper()
	files := testkit.Files{"app.txt": "broken\n", "gate.hcl": s.hcl("g")}
	maps.Copy(files, s.files)
	p := newProject(t, files)
	p.Env = append(p.Env, s.env...)
	if s.change != nil {
		testkit.Git(t, p.Dir, "switch", "-qc", "change")
		testkit.Commit(t, p.Dir, s.change)
		testkit.Git(t, p.Dir, "switch", "-q", "main")
	}
	return p
}

// tell runs each story. However it ends, its evidence must be whole.
func tell(t *testing.T, stories ...story) {
	t.Parallel()
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			p := s.project(t)
			run := p.apply(s.args...)
			result := run.ends(s.want...)
			run.says(s.says...)
			var steps []string
			for _, step := range result.Steps {
				steps = append(steps, fmt.Sprintf("%s:%s=%d", step.Kind, step.Name, step.ExitCode))
			}
			if got := strings.Join(steps, " "); s.steps != "" && got != s.steps {
				t.Errorf("the steps are %q, want %q", got, s.steps)
			}
			requireWholeEvidence(t, p, result)
			if s.then != nil {
				s.then(t, p, result)
			}
		})
	}
}

func requireWholeEvidence(t *testing.T, p *project, r *receipt.Result) {
	t.Helper()
	files := []string{receipt.FileGate, receipt.FileText, receipt.FileSteps, receipt.FileJUnit, receipt.FileSummary, receipt.FileReport}
	for _, step := range r.Steps {
		files = append(files, step.Log)
		if step.Kind == gate.KindAgent {
			files = append(files, receipt.FileTask, receipt.FileTrace, receipt.FileNetwork)
		}
	}
	if r.Patch != nil {
		files = append(files, receipt.FilePatch)
	}
	for _, file := range files {
		if r.Files[file] == "" || !exists(filepath.Join(p.Out, r.Gate, file)) {
			t.Errorf("the evidence lacks %s", file)
		}
	}
	userdel := slices.ContainsFunc(r.Teardown.Actions, func(a receipt.Action) bool { return a.What == "userdel" && a.OK })
	if !r.Teardown.Confirmed || len(r.Steps) > 0 && !userdel {
		t.Errorf("the teardown is %+v", r.Teardown)
	}
}

// evidenceHolds requires text in files of the evidence, given as name, text, name, text.
func evidenceHolds(pairs ...string) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, p *project, r *receipt.Result) {
		t.Helper()
		for pair := range slices.Chunk(pairs, 2) {
			if got := p.evidence(r.Gate, pair[0]); !strings.Contains(got, pair[1]) {
				t.Errorf("%s lacks %q:\n%.2000s", pair[0], pair[1], got)
			}
		}
	}
}

// checksEnd requires the outcome of each check.
func checksEnd(want ...receipt.Outcome) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, _ *project, r *receipt.Result) {
		t.Helper()
		if !slices.EqualFunc(r.Checks, want, func(c receipt.CheckResult, o receipt.Outcome) bool { return c.Outcome == o }) {
			t.Errorf("the checks are %+v, want %v", r.Checks, want)
		}
	}
}
