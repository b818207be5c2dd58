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
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// describeTree prints a digest of every file's name, kind, executable bit and content.
const describeTree = `echo tree $({
	find . -name .git -prune -o -type l -printf 'link %p %l\0' -o -type f -perm -u+x -printf 'executable %p\0'
	find . -name .git -prune -o -type f -exec sha256sum --zero {} +
} | LC_ALL=C sort -z | sha256sum)`

// logOfKind returns the log of the gate's first step of a kind.
func (p *project) logOfKind(result *receipt.Result, kind gate.Kind) string {
	p.t.Helper()
	i := slices.IndexFunc(result.Steps, func(s receipt.Step) bool { return s.Kind == kind })
	if i < 0 {
		p.t.Fatalf("no %s step among %+v", kind, result.Steps)
	}
	return p.evidence(result.Gate, result.Steps[i].Log)
}

func wantPatchPaths(t *testing.T, result *receipt.Result, want ...string) {
	t.Helper()
	if result.Patch == nil || !slices.Equal(result.Patch.Paths, want) {
		t.Errorf("the patch is %+v, want the paths %q", result.Patch, want)
	}
}

func TestThePatchIsTheAgentsTree(t *testing.T) {
	t.Parallel()
	const commit = "git -c user.name=a -c user.email=a@b commit -q"
	for name, c := range map[string]struct {
		script string
		paths  []string
	}{
		"edits": {`echo 3 >> text; printf '\0\1\377' > binary; rm gone; mv long renamed; chmod +x tool; ln -s /etc/hostname link; : > empty`,
			[]string{"binary", "empty", "gone", "link", "long", "renamed", "text", "tool"}},
		"names": {`for name in $'new\nline' ':(top)x' '-rf' 'é "q"' 'a\b' '*'; do echo "$name" > "./$name"; done`,
			[]string{"*", "-rf", ":(top)x", `a\b`, "new\nline", `é "q"`}},
		"a name that is not UTF-8": {`echo x > $'caf\xe9'`, nil},
		"kinds": {`rm text; mkdir text; echo x > text/in; rm -r dir; ln -s /etc dir`,
			[]string{"dir", "dir/passwd", "text", "text/in"}},
		"the same size and time": {`touch -r text /tmp/time; printf '1\nX\n' > text; touch -r /tmp/time text`, []string{"text"}},
		"only touched":           {`touch text dos.bat; cp tool /tmp; mv /tmp/tool .; echo x > new`, []string{"new"}},
		"CRLF by attribute":      {`printf 'two\r\n' >> dos.bat; printf 'new\r\n' > new.bat`, []string{"dos.bat", "new.bat"}},
		"its own git": {`echo x > committed; git add -A; ` + commit + ` -m x; git checkout -q -b side; echo y > staged; git add staged
			git update-index --assume-unchanged text; echo 3 >> text; echo hidden > .git/info/exclude; echo z > hidden`,
			[]string{"committed", "hidden", "staged", "text"}},
		"no git left": {`rm -rf .git; echo x > new`, []string{"new"}},
		"nested repositories": {`git init -q unborn; echo x > unborn/a; git init -q nested; cd nested; echo y > b; git add b; ` + commit + ` -m x; cd ..`,
			[]string{"nested/b", "unborn/a"}},
		"FIFOs":              {`mkdir d e; mkfifo d/.gitignore d/.gitattributes pipe; echo x > d/new`, []string{"d/new"}},
		"its own .gitignore": {`echo backdoor > .gitignore; echo x > backdoor`, []string{".gitignore", "backdoor"}},
		"its own .gitattributes": {`echo '* ident -diff' > dir/.gitattributes; printf 'raw\r\n' > dir/new`,
			[]string{"dir/.gitattributes", "dir/new"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, testkit.Files{
				"text": "1\n2\n", "binary": "\x00", "gone": "gone\n", "long": strings.Repeat("line\n", 30), "tool": "tool\n", "dir/passwd": "ours\n",
				".gitattributes": "*.bat eol=crlf\n", "dos.bat": "one\n",
				"gate.hcl": checkedGate(scriptedAgent(c.script+"\n"+describeTree), describeTree),
			})
			result := p.apply().ends()
			if c.paths != nil {
				wantPatchPaths(t, result, c.paths...)
			}
			left := p.logOfKind(result, gate.KindAgent)
			if proved := p.logOfKind(result, gate.KindCheck); !strings.HasPrefix(left, "tree ") || proved != left {
				t.Errorf("the agent left %q, and the proof room had %q", left, proved)
			}

			clone := t.TempDir()
			testkit.Git(t, clone, "clone", "-q", p.Dir, ".")
			testkit.Git(t, clone, "apply", filepath.Join(p.Out, "g", receipt.FilePatch))
			describe := exec.Command("bash", "-c", describeTree)
			describe.Dir = clone
			if got, err := describe.Output(); err != nil || string(got) != left {
				t.Errorf("the agent left %q, and patch.diff gives %q, %v:\n%s", left, got, err, p.evidence("g", receipt.FilePatch))
			}
		})
	}
}

// A planted program that ran would write into the checkout, and so into the
// patch, or beside the evidence. The agent shows that each is armed.
func TestNoProgramThatTheAgentPlantedRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"a.txt": "1\n", ".gitattributes": "*.txt text filter=x diff=x\n"})
	p.addSubmodule("lib", testkit.Files{"b.txt": "1\n"})
	outside := filepath.Join(p.Home, "ran")
	result := p.useGate(checkedGate(scriptedAgent(`
		printf '#!/bin/sh\necho $1 >> %s/ran\n(echo > "%s") 2>/dev/null\nexit 1\n' "$PWD" '`+outside+`' > plant; chmod +x plant
		git init -q nested; echo 1 > nested/c.txt
		for repo in . lib nested; do
			for key in core.fsmonitor filter.x.clean diff.x.textconv diff.external; do git -C $repo config $key "$PWD/plant $repo:$key"; done
			mkdir -p $repo/.git/hooks; cp plant $repo/.git/hooks/post-index-change
		done
		echo 2 > a.txt
		git add --dry-run -u >/dev/null 2>&1; git diff >/dev/null 2>&1 || git -C nested status >/dev/null
		grep -qx .:filter.x.clean ran; grep -qx lib:core.fsmonitor ran; grep -qx nested:core.fsmonitor ran; rm ran`, "allow_sandbox_paths = true"), "test ! -e ran")).apply().ends()
	wantPatchPaths(t, result, "a.txt", "nested/c.txt", "plant")
	if exists(outside) {
		t.Error("a planted program ran outside the room")
	}
}

func TestLeftoversStayOutOfThePatch(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"lock": "1\n", "stale": "1\n", "both": "1\n", "build/tracked": "1\n", "sub/.gitignore": "!wanted.log\n"})
	testkit.Commit(t, p.Dir, testkit.Files{".gitignore": "build/\n*.log\n"})
	result := p.useGate(checkedGate(
		setupScript(`echo setup >> lock; rm -f stale; echo setup > generated; echo setup > adopted; echo setup > discarded; echo setup >> both`)+
			"check \"red\" {\nrun = \"echo red > report.xml; test -e fix\"\nred_before = true\n}\n"+
			scriptedAgent(`echo x > fix; touch generated lock; echo agent > adopted; rm discarded; echo agent >> both
				echo x | tee build/out build/tracked debug.log sub/wanted.log forced.log; git add -f forced.log
				mkdir -p node_modules/x sub/__pycache__; touch node_modules/x/y sub/__pycache__/z
				mkdir .mypy_cache .ruff_cache a.egg-info; touch .coverage .mypy_cache/x .ruff_cache/x a.egg-info/x`),
		"test ! -e debug.log; test ! -e node_modules")).apply().says("forced.log").ends()
	wantPatchPaths(t, result, "adopted", "both", "build/tracked", "fix", "sub/wanted.log")
}

func TestIgnorePathsReplacesItsDefault(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"cache/tracked": "1\n"})
	agent := scriptedAgent("mkdir node_modules; echo 2 | tee cache/tracked cache/new node_modules/x", `ignore_paths = ["cache/"]`)
	wantPatchPaths(t, p.useGate(checkedGate(agent, "test ! -e cache/new")).apply().ends(), "cache/tracked", "node_modules/x")
}

func TestWhatAPatchCannotCarry(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"a": "1\n", "deploy/prod.conf": "1\n"})
	p.addSubmodule("lib", testkit.Files{"b": "1\n", ".gitignore": "*.o\n", ".gitattributes": "*.bat eol=crlf\n", "c.bat": "1\n"})
	run := func(script string) *process {
		return p.useGate(checkedGate("source { exclude = [\"deploy/\"] }\n"+scriptedAgent("echo 2 > a; "+script), "grep 2 a")).apply()
	}
	for script, path := range map[string]string{
		"echo 2 > lib/b": "lib/b", "echo 2 > lib/new": "lib/new", "rm -rf lib": "lib/b",
		"mkdir deploy; echo 2 > deploy/prod.conf": "deploy/prod.conf", "echo 2 > deploy": "deploy",
	} {
		wantPatchPaths(t, run(script).says(path).ends(gate.UnportableChange), "a")
		testkit.Git(t, p.Dir, "apply", "--check", filepath.Join(p.Out, "g", receipt.FilePatch))
	}
	// Building in a submodule is no change to it.
	wantPatchPaths(t, run("touch lib/b lib/b.o").ends(), "a")
}

func TestAChangeThatCannotBeTakenFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, says string
		code         gate.Code
	}{
		"past the limit":    {"truncate -s 257M big", "256 MiB", gate.PatchRejected},
		"far past it":       {"truncate -s 1T huge", "huge", gate.PatchRejected},
		".git in disguise":  {"mkdir .GIT; echo x > .GIT/config", ".GIT/config", gate.PatchRejected},
		"an unreadable one": {"mkdir locked; echo x > locked/new; chmod 0 locked", "locked", gate.UnportableChange},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, testkit.Files{"gate.hcl": checkedGate(scriptedAgent(c.script), "true")})
			p.apply().says(c.says).ends(c.code)
			if left, _ := os.ReadDir(p.Temp); len(left) > 0 {
				t.Errorf("%v is left in TMPDIR", left)
			}
		})
	}
}
