package revision_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/revision"
	"gatekeeper/internal/testkit"
)

const rootFile = `
variable "command" { default = "default" }
module "ticket" {
  source   = "./ticket"
  for_each = { for f in fileset("tickets", "*.md") : trimsuffix(f, ".md") => f }
  task     = "tickets/${each.value}"
  command  = var.command
}`

const moduleFile = `
variable "task" {}
variable "command" {}
gate "fix" {
  task_file = "${path.root}/${var.task}"
  limits { wall_clock = "1m" }
  patch { ref = "x" }
  check "c" { run = var.command }
}`

var baseFiles = testkit.Files{
	"ci/gate.hcl": rootFile, "ci/ticket/gate.hcl": moduleFile, "ci/tickets/a.md": "task\n", "ci/pr.vars": `command = "honest"`,
	"gate.hcl": smallGate("", ""), "pr.vars": `command = "another"`,
}

func smallGate(top, body string) string {
	return top + "\ngate \"g\" {\n" + body + "\nlimits { wall_clock = \"1m\" }\ncheck \"c\" { run = \"true\" }\n}\n"
}

func newRepo(t *testing.T, files testkit.Files) (repo, commit string) {
	t.Helper()
	repo, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return repo, testkit.Commit(t, repo, files)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// resolved is all that decides what a gate file runs.
func resolved(t *testing.T, file *hclconfig.File) string {
	t.Helper()
	var all strings.Builder
	for _, g := range file.Gates {
		data, err := json.Marshal(g)
		must(t, err)
		fmt.Fprintf(&all, "%s %q %v %s\n", data, g.Task, g.Config.Files, g.Config.Folder())
	}
	return all.String()
}

func TestAPullRequestCannotChangeWhatIsLoaded(t *testing.T) {
	repo, base := newRepo(t, baseFiles)
	evil := testkit.Files{
		"gate.hcl": strings.Replace(rootFile, "var.command\n", "\"evil\"\n", 1), "ticket/gate.hcl": strings.Replace(moduleFile, "var.command", `"evil"`, 1),
		"tickets/a.md": "evil", "pr.vars": `command = "evil"`,
	}
	outside, _ := newRepo(t, evil)
	testkit.Git(t, outside, "branch", "base")
	testkit.Git(t, repo, "branch", "base")
	load := func() string {
		t.Helper()
		file, err := revision.Load(repo+"/ci", "base", hclconfig.Options{VarFiles: []string{repo + "/ci/pr.vars"}})
		must(t, err)
		return resolved(t, file)
	}
	want := load()
	if !strings.Contains(want, `"run":"honest"`) || !strings.Contains(want, `"sha":"`+base) || strings.Count(want, "\n") != 1 {
		t.Fatalf("the base loads as %s", want)
	}

	remove := func(name string) { must(t, os.RemoveAll(filepath.Join(repo, name))) }
	link := func(name, target string) {
		remove(name)
		must(t, os.Symlink(target, filepath.Join(repo, name)))
	}
	changes := map[string]func(){
		"a new ticket":                 func() { testkit.Write(t, repo, "ci/tickets/b.md", "evil") },
		"an ignored ticket":            func() { testkit.Write(t, repo, ".gitignore", "*.md\n") },
		"attributes":                   func() { testkit.Write(t, repo, ".gitattributes", "* text eol=crlf export-ignore\n") },
		"var files that no flag names": func() { testkit.Write(t, repo, "ci/gate.auto.vars", evil["pr.vars"]) },
		"no folder":                    func() { remove("ci") },
		"a link to the root":           func() { link("ci", ".") },
		"a link to another repository": func() { link("ci", outside) },
		"a link to a module":           func() { link("ci/ticket", outside+"/ticket") },
		"a submodule": func() {
			remove("ci")
			testkit.Git(t, repo, "rm", "-rq", "ci")
			testkit.Git(t, repo, "clone", "-q", outside, "ci")
		},
	}
	for name, text := range evil {
		changes["another "+name] = func() { testkit.Write(t, repo, "ci/"+name, text) }
		changes["a link as "+name] = func() { link("ci/"+name, filepath.Join(outside, name)) }
		changes["no "+name] = func() { remove("ci/" + name) }
	}
	for name, change := range changes {
		change()
		testkit.Git(t, repo, "add", "-A")
		testkit.Git(t, repo, "commit", "-qm", name)
		if got := load(); got != want {
			t.Errorf("%s changed the gates to\n%swant\n%s", name, got, want)
		}
		remove("ci")
		testkit.Git(t, repo, "reset", "-q", "--hard", base)
	}
}

func TestTheOperatorsOwnPathsAreFollowed(t *testing.T) {
	outer, _ := newRepo(t, testkit.Files{"a": ""})
	testkit.Commit(t, outer+"/project", baseFiles)
	elsewhere := t.TempDir()
	must(t, os.Symlink(outer+"/project/ci", elsewhere+"/link"))
	testkit.Write(t, outer, "project/ci/pr.vars", `command = "edited"`)
	for varFile, want := range map[string]string{elsewhere + "/link/pr.vars": "honest", testkit.Write(t, elsewhere, "own", `command = "own"`): "own"} {
		file, err := revision.Load(elsewhere+"/link/gate.hcl", "HEAD", hclconfig.Options{VarFiles: []string{varFile}})
		must(t, err)
		if g := file.Gates[0]; g.Checks[0].Run != want || g.Config.Path != outer+"/project/ci/gate.hcl" {
			t.Errorf("with %s, %s runs %q", varFile, g.Config.Path, g.Checks[0].Run)
		}
	}
}

func TestALinkCannotBringAVarFileIntoTheRepository(t *testing.T) {
	workspace := t.TempDir()
	repo := workspace + "/project"
	base := testkit.Commit(t, repo, baseFiles)
	testkit.Write(t, workspace, "own", `command = "own"`)
	must(t, os.RemoveAll(repo+"/ci"))
	must(t, os.Symlink("a/b", repo+"/ci"))
	testkit.Commit(t, repo, testkit.Files{"a/b/keep": "", "own": `command = "evil"`})
	file, err := revision.Load(repo+"/ci", base, hclconfig.Options{VarFiles: []string{repo + "/ci/../../own"}})
	must(t, err)
	if run := file.Gates[0].Checks[0].Run; run != "own" {
		t.Errorf("it runs %q", run)
	}
}

func TestWhatHEADMeans(t *testing.T) {
	files := testkit.Files{}
	sources := [][2]string{{``, "BASE"}, {`sha = "HEAD~1"`, "BASE~1"}, {`sha = "@"`, "BASE"}, {`sha = "HEADS"`, "HEADS"}, {`repo = "."`, "BASE"}, {`repo = "https://example.com/r"`, "HEAD"}}
	for i, source := range sources {
		files[fmt.Sprint(i, "/gate.hcl")] = smallGate("", "source {\n"+source[0]+"\n}")
	}
	repo, base := newRepo(t, files)
	for i, source := range sources {
		file, err := revision.Load(fmt.Sprint(repo, "/", i), "main", hclconfig.Options{})
		must(t, err)
		if got := strings.Replace(file.Gates[0].Source.SHA, base, "BASE", 1); got != source[1] {
			t.Errorf("with %s the commit is %s, want %s", source[0], got, source[1])
		}
	}
}

func TestWhatOnlyThePullRequestHasIsRefused(t *testing.T) {
	ssh := func(line string) string { return smallGate("host \"ssh\" \"h\" {\naddress = \"a\"\n"+line+"\n}", "") }
	repo, base := newRepo(t, testkit.Files{
		"gate.hcl": smallGate("", ""), "task.hcl": smallGate("", `task_file = "added"`), "repo.hcl": smallGate("", `source { repo = "added" }`),
		"ca.hcl": ssh(`ca_file = "added"`), "known.hcl": ssh(`known_hosts_file = "edited"`), "edited": "old", "kept": "old",
		"fine.hcl": ssh("known_hosts_file = \"kept\"\nidentity_file = \"untracked\""),
	})
	testkit.Commit(t, repo, testkit.Files{"added": "", "edited": "new", "new/gate.hcl": smallGate("", "")})
	testkit.Write(t, repo, "untracked", "")
	for _, c := range []struct {
		path, ref string
		opts      hclconfig.Options
		want      string
	}{
		{"new", base, hclconfig.Options{}, "has no gate file"},
		{"task.hcl", base, hclconfig.Options{}, "cannot read added: file does not exist in commit"},
		{"repo.hcl", base, hclconfig.Options{}, "the work tree could replace"},
		{"ca.hcl", base, hclconfig.Options{}, "added, which is not as commit"},
		{"known.hcl", base, hclconfig.Options{}, "edited, which is not as commit"},
		{"", base, hclconfig.Options{VarFiles: []string{repo + "/added"}}, "does not exist in commit"},
		{"", base, hclconfig.Options{Vars: []string{"tpyo=1"}}, "no such variable"},
		{"", "", hclconfig.Options{}, `no commit ""`},
		{"fine.hcl", base, hclconfig.Options{}, "<nil>"},
	} {
		if _, err := revision.Load(filepath.Join(repo, c.path), c.ref, c.opts); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: want %q, got %v", c.path, c.want, err)
		}
	}
}
