package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"gatekeeper/internal/testkit"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheExampleWorkflowsPassActionlint(t *testing.T) {
	if home, err := os.UserHomeDir(); err == nil {
		t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Join(home, "go/bin"))
	}
	actionlint, err := exec.LookPath("actionlint")
	if err != nil {
		testkit.Missing(t, "actionlint: go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12")
	}
	root := testkit.ModuleRoot(t)
	workflows, _ := filepath.Glob(filepath.Join(root, "examples/github/*.y*ml"))
	if len(workflows) == 0 {
		t.Fatal("no workflows found")
	}
	workflows = append(workflows, filepath.Join(root, "examples/nightly/workflow.yml"))
	// Laid out as in a job, so that a use of the action is checked against its inputs.
	files := testkit.Files{"gatekeeper/action.yml": read(t, filepath.Join(root, "action.yml"))}
	for _, path := range workflows {
		files[".github/workflows/"+filepath.Base(path)] = read(t, path)
	}
	cmd := exec.Command(actionlint)
	cmd.Dir = t.TempDir()
	testkit.Commit(t, cmd.Dir, files)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("actionlint: %v\n%s", err, out)
	}
}

// On a fork's pull request vars are empty, and a checkout of an empty
// repository is one of the pull request.
func TestNoPullRequestChoosesTheGatekeeperThatJudgesIt(t *testing.T) {
	for _, name := range []string{"audit.yml", "pull-request.yml"} {
		var workflow struct {
			Jobs map[string]struct {
				Steps []struct {
					With struct{ Path, Repository, Ref string }
				}
			}
		}
		if err := yaml.Unmarshal([]byte(read(t, filepath.Join(testkit.ModuleRoot(t), "examples/github", name))), &workflow); err != nil {
			t.Fatal(err)
		}
		literal := 0
		for _, job := range workflow.Jobs {
			for _, s := range job.Steps {
				if w := s.With; w.Path == "gatekeeper" && w.Repository != "" && w.Ref != "" && !strings.Contains(w.Repository+w.Ref, "${{") {
					literal++
				}
			}
		}
		if literal != len(workflow.Jobs) || literal == 0 {
			t.Errorf("%s does not write out gatekeeper's repository and commit", name)
		}
	}
}

type step struct {
	Name, If, Run, Uses string
}

func actionSteps(t *testing.T) []step {
	t.Helper()
	var action struct{ Runs struct{ Steps []step } }
	if err := yaml.Unmarshal([]byte(read(t, filepath.Join(testkit.ModuleRoot(t), "action.yml"))), &action); err != nil {
		t.Fatal(err)
	}
	if len(action.Runs.Steps) != 4 {
		t.Fatalf("the action has %d steps, want build, apply, destroy and upload", len(action.Runs.Steps))
	}
	return action.Runs.Steps
}

// command is a step as a job runs it.
func (s step) command(dir string, env ...string) *exec.Cmd {
	cmd := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", s.Run)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	return cmd
}

func TestTheActionAlwaysDestroysAndKeepsTheEvidence(t *testing.T) {
	steps := actionSteps(t)
	destroy, upload := steps[2], steps[3]
	if destroy.Run != "gatekeeper destroy" || !strings.HasPrefix(upload.Uses, "actions/upload-artifact@") {
		t.Errorf("its last steps are %+v and %+v", destroy, upload)
	}
	for _, s := range []step{destroy, upload} {
		if !strings.HasPrefix(s.If, "always()") {
			t.Errorf("%q runs only if %q", s.Name, s.If)
		}
	}
}

func TestTheActionsInputsStayText(t *testing.T) {
	steps := actionSteps(t)
	for _, s := range steps {
		if strings.Contains(s.Run, "${{") {
			t.Errorf("%q puts an expression into its script", s.Name)
		}
	}
	dir := t.TempDir()
	if err := os.Chmod(testkit.Write(t, dir, "gatekeeper", "#!/bin/sh\nprintf '%s\\n' \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	title := `title= it's $(echo a) "b" \n * ; `
	out, err := steps[1].command(dir, "PATH="+dir+":"+os.Getenv("PATH"), "EVIDENCE=/an out", "INPUT_SUDO=true",
		"INPUT_PATH=-my gates", "INPUT_GATES=a\r\n\r\nb.c\r\n", "INPUT_VARS="+title, "INPUT_ARGS=").Output()
	want := []string{"apply", "--out=/an out", "--sudo=true", "--gate=a", "--gate=b.c", "--var=" + title, "--", "-my gates", ""}
	if got := strings.Split(string(out), "\n"); err != nil || !slices.Equal(got, want) {
		t.Errorf("gatekeeper got %q, %v; want %q", got, err, want)
	}
}
