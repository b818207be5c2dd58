//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

type workflowSteps struct {
	Steps []struct {
		Name, Run, Uses string
		With            map[string]string
	}
}

func readYAML[T any](t *testing.T, name string) (doc T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testkit.ModuleRoot(t), name))
	if err == nil {
		err = yaml.Unmarshal(data, &doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// The checkout is made as the workflow asks for it, and the action's script gets the workflow's inputs.
func TestThePullRequestWorkflowJudgesByTheBase(t *testing.T) {
	t.Parallel()
	steps := readYAML[struct{ Jobs map[string]workflowSteps }](t, "examples/github/pull-request.yml").Jobs["gates"].Steps
	checkout, inputs := steps[0].With, steps[len(steps)-1].With
	script := readYAML[struct{ Runs workflowSteps }](t, "action.yml").Runs.Steps[1].Run

	p := newProject(t, testkit.Files{"answer": "41", "gate.hcl": checkedGate("", "grep 42 answer")})
	job := func(branch string, files testkit.Files) *process {
		testkit.Git(t, p.Dir, "checkout", "-q", "-b", branch, p.SHA)
		testkit.Commit(t, p.Dir, files)
		testkit.Git(t, p.Dir, "checkout", "-q", "-b", branch+"-merged", p.SHA)
		testkit.Commit(t, p.Dir, testkit.Files{"later": "the base has moved on"})
		testkit.Git(t, p.Dir, "merge", "-q", "--no-ff", "-m", "merge", branch)
		workspace := t.TempDir()
		testkit.Git(t, workspace, "clone", "-q", "--depth="+checkout["fetch-depth"], "file://"+p.Dir, checkout["path"])
		cmd := exec.Command("bash", "-eo", "pipefail", "-c", script)
		cmd.Dir = workspace
		cmd.Env = slices.Concat(p.Env, []string{
			"PATH=" + filepath.Dir(testkit.Binary(t)) + ":" + os.Getenv("PATH"), "EVIDENCE=" + p.Out,
			"INPUT_SUDO=false", "INPUT_PATH=" + inputs["path"], "INPUT_ARGS=" + inputs["args"],
		})
		return p.launch(cmd)
	}
	if paths := job("honest", testkit.Files{"answer": "42"}).ends().Patch.Paths; !slices.Equal(paths, []string{"answer"}) {
		t.Errorf("the patch is of %q", paths)
	}
	job("cheat", testkit.Files{"gate.hcl": checkedGate("", "true")}).ends(gate.CheckFailed, gate.PathForbidden)
}

func TestTheSWEBenchExample(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "/usr/bin/pytest", "python3-pytest") // or the example would download it
	p := newProject(t, nil)
	if err := os.CopyFS(p.Dir, os.DirFS(filepath.Join(testkit.ModuleRoot(t), "examples/swe-bench"))); err != nil {
		t.Fatal(err)
	}
	p.launch(exec.Command("sh", filepath.Join(p.Dir, "make-repo.sh"))).exits(0)

	// This change leaves the visible tests green, and fixes nothing.
	p.apply("--gate", "*-1", "--var", "agent=! grep -r many_spaces . && echo >>words.py").says("test_slug_of_many_spaces").ends(gate.CheckFailed)
	p.apply().exits(0)
	for _, name := range []string{"task.example__words-1", "task.example__words-2"} {
		if r := p.receipt(name); !slices.Contains(r.Proof, receipt.ProofHidden) || len(r.Checks[0].Tests.Fixed) != 1 || strings.Join(r.Patch.Paths, " ") != "words.py" {
			t.Errorf("%s has the proof %v and the tests %+v", name, r.Proof, r.Checks[0].Tests)
		}
	}
}
