package audit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/audit"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

func since(t *testing.T, path, ref string) (*audit.Report, string, error) {
	t.Helper()
	opts := hclconfig.Options{Inspect: true}
	file, err := hclconfig.Load(path, opts)
	if err != nil {
		t.Fatal(err)
	}
	r := audit.New(file)
	note, err := r.CompareWith(ref, opts)
	return r, note, err
}

func TestBaseReadsItsFilesFromTheRef(t *testing.T) {
	repo := t.TempDir()
	if err := os.Symlink("real lists", filepath.Join(repo, "lists")); err != nil {
		t.Fatal(err)
	}
	testkit.Commit(t, repo, testkit.Files{
		"ci/gate.hcl": file(`variable "on" { default = false }|network {
setup = [for f in fileset("../lists", "*.txt") : trimspace(file("../lists/${f}"))]
check = var.on ? [trimspace(file("spare"))] : []
}`),
		"real lists/a.txt": "a.example\n", "ci/spare": "a.example",
	})
	for _, c := range []struct{ name, text, want string }{
		{"real lists/a.txt", "a.example\r\n", "nothing widened since HEAD"},
		{"real lists/a.txt", "b.example\n", "network.setup\n          - a.example\n          + b.example\n"},
		{"real lists/b.txt", "a.example\n", `WIDENED   file "../lists/b.txt": now read`},
		{"ci/spare", "*", `WIDENED   gate "g" network.check`},
	} {
		testkit.Write(t, repo, c.name, c.text)
		r, note, err := since(t, repo+"/ci", "HEAD")
		if err != nil || note != "" {
			t.Fatal(note, err)
		}
		if !strings.Contains(r.Text(), c.want) || r.Base.Widened == strings.HasPrefix(c.want, "nothing") {
			t.Errorf("want %q, got:\n%s", c.want, r.Text())
		}
		testkit.Git(t, repo, "stash", "-q", "-u")
	}
}

func TestAGivenValueHidesNoWiderDefault(t *testing.T) {
	repo := t.TempDir()
	with := func(host string) string {
		return file(`variable "h" { default = "` + host + `" }|network { setup = [var.h] }`)
	}
	testkit.Commit(t, repo, testkit.Files{"gate.hcl": with("*.example")})
	opts := hclconfig.Options{Inspect: true, Vars: []string{"h=a.example"}}
	for host, want := range map[string]bool{"*": true, "b.example": false} {
		loaded, err := hclconfig.Load(testkit.Write(t, repo, "gate.hcl", with(host)), opts)
		if err != nil {
			t.Fatal(err)
		}
		r := audit.New(loaded)
		if _, err := r.CompareWith("HEAD", opts); err != nil || r.Base.Widened != want {
			t.Errorf("the default %q: %v\n%s", host, err, r.Text())
		}
	}
}

func TestATagCannotPassForTheBaseBranch(t *testing.T) {
	repo := t.TempDir()
	testkit.Commit(t, repo, testkit.Files{"gate.hcl": file("")})
	testkit.Git(t, repo, "tag", "main")
	if _, _, err := since(t, repo, "main^0"); err == nil || !strings.Contains(err.Error(), "refs/tags/main or refs/heads/main") {
		t.Errorf("got %v", err)
	}
	if _, _, err := since(t, repo, "refs/heads/main"); err != nil {
		t.Error(err)
	}
}

func TestABaseWithNoGoodGateFileMakesAllNew(t *testing.T) {
	for want, files := range map[string]testkit.Files{"has no gate.hcl": {"a": ""}, "does not load": {"gate.hcl": "gate {"}} {
		repo := t.TempDir()
		testkit.Commit(t, repo, files)
		r, note, err := since(t, testkit.Write(t, repo, "gate.hcl", file("")), "HEAD")
		if err != nil || !r.Base.Widened || !strings.Contains(note, want) {
			t.Errorf("%s: %q, %v", want, note, err)
		}
	}
}

func TestAShallowCheckoutGetsAFetchThatWorks(t *testing.T) {
	origin := t.TempDir()
	first := testkit.Commit(t, origin, testkit.Files{"gate.hcl": file("")})
	testkit.Git(t, origin, "checkout", "-q", "-b", "change")
	testkit.Commit(t, origin, testkit.Files{"gate.hcl": file(`env { allow = ["CI"] }`)})
	for _, ref := range []string{"origin/main", "main", "HEAD~1", first} {
		clone := t.TempDir()
		testkit.Git(t, clone, "clone", "-q", "--depth=1", "file://"+origin, ".")
		_, _, err := since(t, clone, ref)
		if err == nil || !strings.Contains(err.Error(), "shallow") {
			t.Fatalf("%s: %v", ref, err)
		}
		_, command, _ := strings.Cut(gate.ReasonOf(err, gate.BadConfig).Hint, ": git ")
		testkit.Git(t, clone, strings.Fields(command)...)
		if r, _, err := since(t, clone, ref); err != nil || r.Base.Commit != first || !r.Base.Widened {
			t.Errorf("%s, after git %s: %+v, %v", ref, command, r.Base, err)
		}
	}
	for _, ref := range []string{"", "--all"} {
		if _, _, err := since(t, origin, ref); err == nil {
			t.Errorf("%q was taken for a ref", ref)
		}
	}
}
