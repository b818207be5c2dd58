//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
)

// ticketAgent fixes the ticket about slugs, and gives up on the other.
const ticketAgent = traced + `
grep -q slug "$TASK_PATH" || exit 1
sed -i 's/toLowerCase()/&.replace(\/[,!]\/g, "")/' src/words.mjs
{ head -3 test/words.test.mjs; echo 'test("punctuation", () => assert.equal(slug("Hello, world!"), "hello-world"));'; } >test/slug.test.mjs`

// ghStandIn keeps the arguments of each pull request in a file, named after its branch.
const ghStandIn = `#!/bin/sh
case "$1 $2" in
"pr list") ls "$HOME/pulls/$6" 2>/dev/null | wc -l ;;
"pr create") test -s "$8" && mkdir -p "$HOME/pulls/gatekeeper" && printf '%s\n' "$@" >"$HOME/pulls/$4" ;;
esac
`

// The workflow's own scripts run in a shallow checkout. Only the agent, gh and the wait are replaced.
func TestTheNightlyExampleTurnsTicketsIntoPullRequests(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "node", "nodejs")
	testkit.Tool(t, "sudo", "sudo")
	p := newProject(t, nil)
	if err := os.CopyFS(p.Dir, os.DirFS(filepath.Join(testkit.ModuleRoot(t), "examples/nightly"))); err != nil {
		t.Fatal(err)
	}
	module, err := os.ReadFile(filepath.Join(p.Dir, "ticket/gate.hcl"))
	if err != nil {
		t.Fatal(err)
	}
	testkit.Commit(t, p.Dir, testkit.Files{"ticket/gate.hcl": strings.NewReplacer(
		`preset = "claude-code"`, "run = "+heredoc(ticketAgent),
		"model {", "model {\nkey_env = \"ANTHROPIC_API_KEY\"\nbase_url = \""+model.Dead(t).BaseURL(gate.Anthropic)+`"`,
	).Replace(string(module))})

	bin := t.TempDir()
	for name, script := range map[string]string{"gh": ghStandIn, "sleep": "#!/bin/sh\n"} {
		if err := os.Chmod(testkit.Write(t, bin, name, script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	steps := readYAML[struct{ Jobs map[string]workflowSteps }](t, "examples/nightly/workflow.yml").Jobs["tickets"].Steps
	var workspace string
	checkOut := func() {
		workspace = t.TempDir()
		testkit.Git(t, workspace, "clone", "-q", "--depth=1", "file://"+p.Dir, "project")
	}
	step := func(name string, env ...string) *process {
		for _, s := range steps {
			if strings.HasPrefix(s.Name, name) {
				cmd := exec.Command("bash", "-eo", "pipefail", "-c", s.Run)
				cmd.Dir = filepath.Join(workspace, "project")
				cmd.Env = slices.Concat(p.Env, env, []string{"PATH=" + bin + ":" + filepath.Dir(testkit.Binary(t)) + ":" + os.Getenv("PATH")})
				return p.launch(cmd)
			}
		}
		t.Fatalf("the workflow has no step %q", name)
		return nil
	}

	checkOut()
	step("Find").exits(0)
	step("Run").exits(2).says("2 BLOCKED") // for want of the key
	step("Finish", "ANTHROPIC_API_KEY="+model.Key).exits(1).says("1 PASS, 1 FAIL")
	step("Open").exits(0)
	pull, _ := os.ReadFile(filepath.Join(p.Home, "pulls/gatekeeper/slug"))
	if branches := testkit.Git(t, p.Dir, "branch", "--list", "gatekeeper/*"); branches != "gatekeeper/slug" || !strings.Contains(string(pull), "--title\nMake slug drop punctuation\n") {
		t.Fatalf("pushed %q, and opened %q", branches, pull)
	}
	p.run("verify", filepath.Join(workspace, "evidence/ticket.slug.fix"), "--result", "gatekeeper/slug", "--proof", "canary").exits(0)

	checkOut()
	step("Find").exits(0)
	if gates, _ := os.ReadFile(filepath.Join(workspace, "gates")); string(gates) != "--gate=ticket.count\n" {
		t.Errorf("the next night runs %q", gates)
	}
}
