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

// wantStored requires what git stores for some files once the patch is applied.
func (p *project) wantStored(want testkit.Files) {
	p.t.Helper()
	testkit.Git(p.t, p.Dir, "apply", "--cached", filepath.Join(p.Out, "g", receipt.FilePatch))
	for name, content := range want {
		plain := filepath.Join(p.Home, "plain")
		testkit.Write(p.t, p.Home, "plain", content)
		if testkit.Git(p.t, p.Dir, "rev-parse", ":"+name) != testkit.Git(p.t, p.Dir, "hash-object", "--no-filters", plain) {
			p.t.Errorf("%s is stored as %q, want %q", name, testkit.Git(p.t, p.Dir, "show", ":"+name), content)
		}
	}
}

func TestWhatARedRunWroteIsUndone(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{
		"notes": "untidy\n", "gone": "1\n", "dir/in": "1\n", "tool": "1\n", "lock": "1\n", "dos.bat": "1\n",
		".gitattributes": "*.bat eol=crlf\n", ".gitignore": "cache\n",
	})
	p.addSubmodule("lib", testkit.Files{"b": "1\n"})
	const fix = "echo tidy >notes; mkdir gen; echo made >gen/code"
	const state = `{ git status --porcelain; git rev-parse HEAD; ` + describeTree + `; }`
	red := `test ! -e gen || exit 0; ` + fix + `; rm -r gone dir; ln -s /tmp dir; chmod +x tool; echo red | tee -a lock dos.bat lib/b
		git add -A; git -c user.name=a -c user.email=a@b commit -qm red; touch cache; false`
	result := p.useGate(checkedGate(
		setupScript("echo setup >>lock; "+state+" >/tmp/before")+
			"check \"red\" {\nred_before = true\nrun = "+heredoc(red)+"}\n"+
			scriptedAgent("rm cache; "+state+" | diff /tmp/before -; "+fix), "true")).apply().ends()
	wantPatchPaths(t, result, "gen/code", "notes")
}

func TestSetupsLinesStayOutOfAFileThatTheAgentEdits(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{
		"apart": "1\n2\n3\n", "appended": "1\n", "same-line": "1\n", "mode": "1\n", "dos.bat": "1\n2\n", "moved": strings.Repeat("line\n", 30),
		".gitattributes": "*.bat eol=crlf\n",
	})
	result := p.useGate(checkedGate(
		setupScript("sed -i s/1/setup/ apart same-line dos.bat; echo setup | tee -a appended moved made; chmod +x mode")+
			scriptedAgent("sed -i s/2/agent/ apart dos.bat; sed -i s/setup/agent/ same-line; echo agent | tee -a appended mode made; mv moved renamed"),
		"true")).apply().ends()
	p.wantStored(testkit.Files{"apart": "1\nagent\n3\n", "appended": "1\nagent\n", "same-line": "agent\n", "mode": "1\nagent\n", "dos.bat": "1\nagent\n"})
	if diff := p.evidence("g", receipt.FilePatch); strings.Contains(diff, "new mode") {
		t.Errorf("setup's chmod is in the patch:\n%s", diff)
	}
	if !slices.ContainsFunc(result.Warnings, func(w gate.Reason) bool {
		return w.Code == gate.SetupInPatch && strings.Contains(w.Message, "wrote made, renamed") && strings.Contains(w.Message, "same-line, and their")
	}) {
		t.Errorf("the warnings are %v", result.Warnings)
	}
}

func TestLineEndingsChangeOnlyWhereTheAgentChangedThem(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"a.txt": "1\r\n2\r\n", "touched.txt": "1\r\n", "mixed.bat": "1\r\n2\n3\n", "old.cmd": "1\n"})
	testkit.Write(t, p.Dir, ".gitattributes", "*.txt text\n*.bat text eol=crlf\n.gitattributes eol=crlf\n")
	testkit.Write(t, p.Dir, "gate.hcl", checkedGate(scriptedAgent(`sed -i s/2/agent/ a.txt; sed -i s/1/agent/ mixed.bat; touch touched.txt
		printf 'raw.txt -text\r\n*.cmd eol=crlf\r\n' >>.gitattributes; printf 'new\r\n' | tee raw.txt new.cmd new.txt`),
		`grep -q $'\r' old.cmd; grep -q $'\r' new.cmd; grep -q $'\r' raw.txt`))
	testkit.Git(t, p.Dir, "add", ".gitattributes", "gate.hcl")
	testkit.Git(t, p.Dir, "commit", "-qm", "Add attributes")
	wantPatchPaths(t, p.apply().ends(), ".gitattributes", "a.txt", "mixed.bat", "new.cmd", "new.txt", "raw.txt")
	p.wantStored(testkit.Files{
		"a.txt": "1\r\nagent\r\n", "mixed.bat": "agent\r\n2\n3\n", "raw.txt": "new\r\n", "new.cmd": "new\n", "new.txt": "new\n",
		".gitattributes": "*.txt text\n*.bat text eol=crlf\n.gitattributes eol=crlf\nraw.txt -text\n*.cmd eol=crlf\n",
	})
}

func TestAFileThatTheAgentStopsIgnoringIsInThePatch(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{".gitignore": "lib/\n*.log\n", "web/a": "1\n", "old/.gitignore": "*.o\n"})
	result := p.useGate(checkedGate(
		setupScript("mkdir -p web/lib; touch web/lib/by-setup old/by-setup.o")+
			scriptedAgent("echo '!web/lib/' >>.gitignore; rm old/.gitignore; mkdir lib; echo x | tee lib/out web/lib/api web/lib/debug.log old/new.o"),
		"true")).apply().ends()
	wantPatchPaths(t, result, ".gitignore", "old/.gitignore", "old/new.o", "web/lib/api")
}

func TestCommitPatchMakesHEADHoldThePatch(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"a": "1\n", "gone": "1\n"})
	p.useGate(checkedGate("source { commit_patch = true }\n"+scriptedAgent("echo 2 >a; rm gone; echo 3 >new"),
		`test -z "$(git status --porcelain)"; git show HEAD:a | grep 2; git show HEAD~:a | grep 1
		test "$(git log -1 --format='%an %at %cn %ct')" = "gatekeeper 946684800 gatekeeper 946684800"`)).apply().ends()
}

func TestADeepFileIsTakenOrRefusedAndThenRemoved(t *testing.T) {
	t.Parallel()
	for depth, want := range map[string][]gate.Code{"400": nil, "4000": {gate.UnportableChange}} {
		p := newProject(t, testkit.Files{".gitignore": "**/x/y\n", ".gitattributes": "* text\n"})
		descend := `perl -e 'for (1..` + depth + `) { mkdir "d"; chdir "d" or die } open F, ">f"; print F "x\n"'`
		result := p.useGate(checkedGate(scriptedAgent(descend), "true")).apply().ends(want...)
		if want == nil {
			wantPatchPaths(t, result, strings.Repeat("d/", 400)+"f")
		}
		if left, _ := os.ReadDir(p.Temp); len(left) > 0 {
			t.Errorf("%v is left in TMPDIR", left)
		}
	}
}
