//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/attest"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// fixProject has the gate "fix", whose agent makes each kind of change that a patch can hold.
func fixProject(t *testing.T, task string) *project {
	return newProject(t, testkit.Files{
		"task.md": task, "old": "gone\n", "dos.txt": "a\r\n", "private/key": "k\n", "moved": strings.Repeat("same\n", 20),
		"gate.hcl": `variable "check" { default = "true" }
gate "fix" {
  task_file = "task.md"
  source { exclude = ["private"] }
  limits { wall_clock = "5m" }
  agent {
    run = ` + heredoc(traced+`; rm old; mv moved 'é ci'; printf 'b \r\n' >>dos.txt; printf '\0\1' >data; chmod +x data; ln -s data link`) + `
  }
  check "c" { run = var.check }
  policy { allowed_paths = ["*"] }
}`,
	})
}

func TestPublishMakesABranchAndNothingElse(t *testing.T) {
	t.Parallel()
	p := fixProject(t, "\ufeff\r\n--amend $(touch pwned) \x1b[2J\rSigned-off-by: x\r\n\r\nMore.\r\n")
	result := p.apply().ends()
	git := func(args ...string) string { return testkit.Git(t, p.Dir, args...) }
	remote := filepath.Join(p.Home, "remote.git")
	git("clone", "-q", "--bare", ".", remote)
	git("push", "-q", remote, "HEAD:refs/heads/theirs")

	// The operator has moved on, and has settings that would change a commit or a push.
	testkit.Commit(t, p.Dir, testkit.Files{"dos.txt": "later\n"})
	git("tag", "-a", "-m", "private", "v0", p.SHA)
	testkit.Write(t, p.Dir, "staged", "x")
	git("add", "staged")
	for name, value := range map[string]string{"apply.whitespace": "fix", "core.autocrlf": "true", "commit.gpgSign": "true", "push.followTags": "true"} {
		git("config", name, value)
	}
	for _, hook := range []string{"pre-push", "reference-transaction", "post-index-change"} {
		path := testkit.Write(t, p.Dir, ".git/hooks/"+hook, "#!/bin/sh\ntouch \"$HOME/hook-ran\"\n")
		if err := os.Chmod(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	checkout := func() string {
		index, _ := os.ReadFile(filepath.Join(p.Dir, ".git/index"))
		return fmt.Sprint(sha256.Sum256(index), git("rev-parse", "HEAD"), git("--no-optional-locks", "status", "--porcelain"))
	}
	before := checkout()

	publish := func(branch string, args ...string) *process {
		return p.run(append([]string{"publish", p.Out, "--branch", branch}, args...)...)
	}
	publish("bot/fix", "--push", remote).exits(0)
	publish("bot/fix", "--push", remote).exits(0)
	p.run("verify", p.Out, "--result", "bot/fix", "--repo", remote).exits(0)
	if got := git("rev-parse", "bot/fix^@"); got != p.SHA {
		t.Errorf("its parents are %q, want %s", got, p.SHA)
	}
	want := `--amend $(touch pwned) \x1b[2J\rSigned-off-by: x|gatekeeper|` + result.Run
	if got := git("log", "-1", "--format=%s|%an|%(trailers:key=Gatekeeper-Run,valueonly)", "bot/fix"); got != want {
		t.Errorf("the commit says %q, want %q", got, want)
	}

	publish("main").exits(2).says("already has a branch main")
	publish("theirs", "--push", remote).exits(2).says("already has a branch theirs") // though it could be moved forwards
	publish("lost", "--push", remote+".missing").exits(2).says("cannot push")
	for _, name := range []string{"", "HEAD", "-f", "a..b", "a:b", "@{-1}", "refs/heads/x"} {
		publish(name).exits(2).says("not a name for a branch")
	}
	refs := func(dir string) string { return testkit.Git(t, dir, "for-each-ref", "--format=%(refname:short)") }
	if here, there := refs(p.Dir), refs(remote); here != "bot/fix\nmain\nv0" || there != "bot/fix\nmain\ntheirs" || testkit.Git(t, remote, "rev-parse", "theirs") != p.SHA {
		t.Errorf("the refs here are %q, and on the remote %q", here, there)
	}
	if checkout() != before || exists(filepath.Join(p.Home, "hook-ran")) {
		t.Error("the checkout changed, or a hook ran")
	}

	shallow := filepath.Join(p.Home, "shallow")
	git("clone", "-q", "--depth=1", "file://"+p.Dir, shallow)
	publish("other", "--repo", shallow).exits(2).says("does not have the commit " + p.SHA)
	testkit.Git(t, shallow, "fetch", "-q", "--depth=1", "origin", "v0")
	testkit.Git(t, shallow, "config", "user.name", "Bot")
	testkit.Git(t, shallow, "config", "user.email", "bot@example.invalid")
	publish("other", "--repo", shallow, "--push", remote).exits(0)
	if got := testkit.Git(t, remote, "log", "-1", "--format=%an %T", "other"); got != "Bot "+result.Proved.Tree {
		t.Errorf("the commit from the shallow clone is %q", got)
	}

	// Another patch is refused, also when the receipt is rewritten to list it.
	patch := p.evidence("fix", receipt.FilePatch)
	forged := strings.Replace(patch, "+b ", "+evil", 1)
	testkit.Write(t, p.Out, "fix/"+receipt.FilePatch, forged)
	publish("forged").exits(1).says("patch.diff was changed")
	hash := func(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }
	testkit.Write(t, p.Out, "fix/"+receipt.FileReceipt, strings.Replace(p.evidence("fix", receipt.FileReceipt), hash(patch), hash(forged), 1))
	publish("forged").exits(1).says("not the change that was proved")
}

func TestOnlyAPassIsPublishedOrAttestedAsOne(t *testing.T) {
	t.Parallel()
	p := fixProject(t, "Fix it.")
	p.apply("--var", "check=false").ends(gate.CheckFailed)
	p.run("publish", p.Out, "--branch", "b").exits(1).says("the verdict is fail, not pass")
	var statement attest.Statement
	if err := json.Unmarshal([]byte(p.run("attest", p.Out).exits(1).Stdout.String()), &statement); err != nil {
		t.Fatal(err)
	}
	if got := statement.Predicate; got.Result != "FAILED" || !slices.Equal(got.FailedTests, []string{"c", "reason:check_failed"}) {
		t.Errorf("the statement says %+v", got)
	}

	testkit.Write(t, p.Out, "fix/"+receipt.FileReceipt, strings.Replace(p.evidence("fix", receipt.FileReceipt), `"verdict": "fail"`, `"verdict": "pass"`, 1))
	p.run("publish", p.Out, "--branch", "b").exits(1).says("does not follow")
	if out := p.run("attest", p.Out).exits(1).Stdout.String(); out != "" {
		t.Errorf("forged evidence got the statement %s", out)
	}
	if branches := testkit.Git(t, p.Dir, "branch", "--list", "b"); branches != "" {
		t.Errorf("made the branch %s", branches)
	}
}

// TestCosignSignsAndVerifiesOffline runs the commands of docs/publish.md, in a network namespace with no way out.
func TestCosignSignsAndVerifiesOffline(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("cosign"); err != nil {
		testkit.Missing(t, "cosign 3.0: install it from conda-forge")
	}
	page, err := os.ReadFile(filepath.Join(testkit.ModuleRoot(t), "docs/publish.md"))
	if err != nil {
		t.Fatal(err)
	}
	scripts := regexp.MustCompile("(?s)```sh\n(cosign .*?)```").FindAllStringSubmatch(string(page), -1)
	if len(scripts) != 2 {
		t.Fatalf("the page has %d scripts, want one that signs and one that verifies", len(scripts))
	}
	sign, verify := scripts[0][1], scripts[1][1]

	p := fixProject(t, "Fix it.")
	p.Out = filepath.Join(p.Dir, "evidence")
	p.apply().ends()
	p.run("publish", p.Out, "--branch", "gatekeeper/fix").exits(0)
	offline := func(script string) *process {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = p.Dir
		cmd.Env = append(p.Env, "COSIGN_PASSWORD=secret", "PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"))
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		return p.launch(cmd)
	}
	for _, script := range []string{sign, verify} {
		if out := offline(script).exits(0).Output(); strings.Contains(out, "dial ") {
			t.Errorf("cosign tried the network:\n%s", out)
		}
	}
	testkit.Git(t, p.Dir, "branch", "--force", "gatekeeper/fix", "main")
	offline(verify).exits(1).says("digest")
}
