//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// checkedGate returns the gate "g" with the given blocks and one check.
func checkedGate(blocks, check string) string {
	return "gate \"g\" {\nlimits { wall_clock = \"2m\" }\n" + blocks + "\ncheck \"c\" {\nrun = " + heredoc(check) + "}\n}\n"
}

// scriptedAgent returns the blocks of an agent that may change any path.
func scriptedAgent(script string, policy ...string) string {
	return "task = \"Change something.\"\nagent {\nrun = " + heredoc(traced+"\n"+script) + "}\n" +
		"policy {\nallowed_paths = [\"**\"]\n" + strings.Join(policy, "\n") + "\n}\n"
}

// setupScript returns a setup block.
func setupScript(script string) string { return "setup \"s\" {\nrun = " + heredoc(script) + "}\n" }

// useGate replaces the gate file, without committing it.
func (p *project) useGate(text string) *project {
	testkit.Write(p.t, p.Dir, "gate.hcl", text)
	return p
}

// addSubmodule commits a new repository as a submodule, and returns where that repository is.
func (p *project) addSubmodule(path string, files testkit.Files) string {
	origin := p.t.TempDir()
	testkit.Commit(p.t, origin, files)
	testkit.Git(p.t, p.Dir, "submodule", "add", "-q", origin, path)
	p.SHA = testkit.Commit(p.t, p.Dir, nil)
	return origin
}

func warnedOf(result *receipt.Result, code gate.Code) bool {
	return slices.ContainsFunc(result.Warnings, func(w gate.Reason) bool { return w.Code == code })
}

func TestSourceSHA(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"version": "1"})
	testkit.Git(t, p.Dir, "tag", "-a", "-m", "first", "v1")
	head := testkit.Commit(t, p.Dir, testkit.Files{"version": "2"})
	testkit.Write(t, p.Dir, "version", "uncommitted")
	for block, want := range map[string][2]string{"": {head, "2"}, `source { sha = "v1" }`: {p.SHA, "1"}, `source { sha = "` + p.SHA[:10] + `" }`: {p.SHA, "1"}} {
		check := `test "$(git rev-parse HEAD) $(cat version) $(git rev-list --count HEAD)" = "` + want[0] + " " + want[1] + ` 1"`
		result := p.useGate(checkedGate(block, check)).apply().says("2 uncommitted files").ends()
		if result.Inputs.SHA != want[0] || !warnedOf(result, "uncommitted") {
			t.Errorf("with %q the receipt has %s and the warnings %v, want %s", block, result.Inputs.SHA, result.Warnings, want[0])
		}
	}
	p.useGate(checkedGate(`source { sha = "v2" }`, "true")).apply().says(`"v2" is not a commit`).ends(gate.BadSource)
}

func TestAnUncommittedGateFileIsUsedAndSaidToBe(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", "false")})
	testkit.Write(t, p.Dir, "gate.hcl", coldGate("", "true"))
	p.apply().ends()
	p.run("verify", p.Out).exits(0).says("the gate is made from the uncommitted gate.hcl")
}

func TestSourceRepo(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"which": "this one"})
	other := filepath.Join(p.Dir, "../other")
	sha := testkit.Commit(t, other, testkit.Files{"which": "the other"})
	if err := os.RemoveAll(filepath.Join(p.Dir, ".git")); err != nil {
		t.Fatal(err)
	}
	const check = `test "$(cat which)" = "the other"; test -z "$(git remote)"`
	for _, repo := range []string{"../other", other, "file://" + other} {
		if result := p.useGate(checkedGate(`source { repo = "`+repo+`" }`, check)).apply().ends(); result.Inputs.SHA != sha {
			t.Errorf("%s gave commit %s, want %s", repo, result.Inputs.SHA, sha)
		}
	}
	p.useGate(checkedGate("", check)).apply().says("not in a git repository", "git init").ends(gate.BadSource)
}

func TestSourceDir(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"my api/main": "", "web/main": ""})
	for block, prefix := range map[string]string{"": "my api/", `source { dir = "web" }`: "web/", `source { dir = "." }`: ""} {
		testkit.Write(t, p.Dir, "my api/gate.hcl", checkedGate(block, `test "$(git rev-parse --show-prefix)" = "`+prefix+`"`))
		p.apply("my api").ends()
	}
	testkit.Write(t, p.Dir, "new/gate.hcl", checkedGate("", "true"))
	p.apply("new").says(`"new"`, "commit that folder").ends(gate.BadSource)
}

func TestSourceExcludeAndKeep(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"deploy/prod.pem": "PRODUCTION KEY", "testdata/fake.pem": "harmless"})
	const check = `test -e testdata/fake.pem; test ! -e deploy; test -z "$(git status --porcelain)"`
	p.useGate(checkedGate("", check)).apply().says("deploy/prod.pem, testdata/fake.pem", `exclude = ["/deploy/prod.pem", "/testdata/fake.pem"]`).ends(gate.BadSource)
	p.useGate(checkedGate(`source { exclude = ["deploy/"] }`, check)).apply().says("credential: testdata/fake.pem").ends(gate.BadSource)

	p.useGate(checkedGate("source {\nexclude = [\"deploy/\", \"tpyo\"]\nkeep = [\"testdata/**\"]\n}", check))
	result := p.apply().says(`"tpyo"`).ends()
	if sent := p.evidence("g", receipt.FileSent); sent != "testdata/fake.pem\n" || result.Inputs.SHA != p.SHA || !warnedOf(result, "unused_exclude") {
		t.Errorf("sent %q of commit %s, with the warnings %v", sent, result.Inputs.SHA, result.Warnings)
	}
	if plan := p.run("plan", "--files").exits(0).says("testdata/fake.pem").Output(); strings.Contains(plan, "prod.pem") {
		t.Errorf("the plan lists the excluded file:\n%s", plan)
	}
}

func TestSourceLFSFilesArePointers(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{
		".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
		"model.bin":      "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 5\n",
	})
	if result := p.useGate(checkedGate("", "grep '^oid ' model.bin")).apply().says("model.bin").ends(); !warnedOf(result, "lfs_pointers") {
		t.Errorf("the warnings are %v", result.Warnings)
	}
}

func TestSourceSHA256(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	p.Dir = t.TempDir()
	testkit.Git(t, p.Dir, "init", "-q", "--object-format=sha256")
	p.SHA = testkit.Commit(t, p.Dir, testkit.Files{"a": "1\n", "gate.hcl": checkedGate(scriptedAgent("echo 2 > a"), "grep 2 a")})
	if result := p.apply().ends(); result.Inputs.SHA != p.SHA || len(p.SHA) != 64 {
		t.Errorf("the receipt has commit %s, want %s", result.Inputs.SHA, p.SHA)
	}
}

func TestSubmoduleAtACommitOnNoBranch(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": checkedGate("", `grep pinned vendor/lib/state; test -z "$(git status --porcelain)"; git submodule status | grep '^ '`)})
	origin := p.addSubmodule("vendor/lib", testkit.Files{"state": "first"})
	lib := filepath.Join(p.Dir, "vendor/lib")
	testkit.Git(t, lib, "checkout", "-q", "--detach")
	testkit.Commit(t, lib, testkit.Files{"state": "pinned"})
	testkit.Commit(t, p.Dir, nil)
	p.apply().ends()

	// A clone without it can only fetch it, which works once it is pushed, though not as a tip.
	clone := t.TempDir()
	testkit.Git(t, clone, "clone", "-q", p.Dir, ".")
	testkit.Git(t, p.Home, "config", "--file", ".gitconfig", "protocol.file.allow", "always")
	p.apply(clone).says("submodule vendor/lib", "git submodule update").ends(gate.BadSource)
	testkit.Commit(t, lib, testkit.Files{"state": "later"})
	testkit.Git(t, lib, "push", "-q", origin, "HEAD:refs/heads/next")
	p.apply(clone).ends()
}

func TestApplyFromAGitHook(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": checkedGate("", "test -z \"${GIT_INDEX_FILE-}\"; test -e new")})
	hook := testkit.Write(t, p.Dir, ".git/hooks/post-commit",
		"#!/bin/sh\nenv '"+strings.Join(p.Env, "' '")+"' GIT_DIR=.git '"+testkit.Binary(t)+"' apply --out '"+p.Out+"'\n")
	if err := os.Chmod(hook, 0o755); err != nil {
		t.Fatal(err)
	}
	sha := testkit.Commit(t, p.Dir, testkit.Files{"new": ""})
	if result := p.receipt("g"); result.Verdict != gate.Pass || result.Inputs.SHA != sha {
		t.Errorf("got %v on %s, want a pass on %s: %v", result.Verdict, result.Inputs.SHA, sha, result.Reasons)
	}
}
