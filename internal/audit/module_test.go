package audit_test

import (
	"strings"
	"testing"

	"gatekeeper/internal/audit"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

// withModule audits a root file that calls a module with these arguments.
func withModule(t *testing.T, arguments, module string) *audit.Report {
	t.Helper()
	dir := t.TempDir()
	testkit.Write(t, dir, "m/gate.hcl", file(module))
	top := `variable "v" { default = "a.example" };host "local" "a" {};host "local" "b" {};`
	if !strings.Contains(arguments, "host =") {
		arguments += ";host = host.local.a"
	}
	return report(t, dir, strings.ReplaceAll(top+`module "m" {;source = "./m";`+arguments+`;}`, ";", "\n"))
}

func TestAuditSeesThroughModules(t *testing.T) {
	const none, wider, narrower = audit.Effect(""), audit.Widened, audit.Narrowed
	const reach = `variable "h" { default = "a.example" }|network { setup = [var.h] }`
	const asserts = `variable "h" { default = "a" }|assert "a" { condition = patch.text != var.h }`
	const validated = `variable "h" {;validation { condition = var.h != "*" };}|network { setup = [var.h] }`
	const two = `for_each = { a = "a.example", b = "b.example" };h = each.value`
	for _, c := range []struct {
		before, after [2]string // the arguments and the module
		want          audit.Effect
	}{
		{[2]string{``, reach}, [2]string{`h = "a.example"`, reach}, none},
		{[2]string{``, reach}, [2]string{`h = "*"`, reach}, wider},
		{[2]string{`h = "*"`, reach}, [2]string{``, reach}, narrower},
		{[2]string{``, reach}, [2]string{``, strings.Replace(reach, "a.example", "*", 1)}, wider},
		{[2]string{``, reach}, [2]string{`h = var.v`, reach}, wider},
		{[2]string{`h = var.v`, reach}, [2]string{`h = var.v`, reach}, none},
		{[2]string{`h = var.v`, reach}, [2]string{`h = var.v == "x" ? "*" : var.v`, reach}, wider},
		{[2]string{`h = var.v == "x" ? null : var.v`, reach}, [2]string{`h = var.v == "x" ? null : var.v`, strings.Replace(reach, "a.example", "*", 1)}, wider},
		{[2]string{`h = var.v`, validated}, [2]string{`h = var.v`, `variable "h" {}|network { setup = [var.h] }`}, wider},
		{[2]string{two, asserts}, [2]string{strings.Replace(two, "b.example", "c.example", 1), asserts}, wider},
		{[2]string{two, `variable "h" {};locals { h = var.h }|assert "a" { condition = patch.text != local.h }`}, [2]string{two, `variable "h" {}|assert "a" { condition = patch.text != var.h }`}, none},
		{[2]string{``, reach}, [2]string{`host = host.local.b`, reach}, wider},
		{[2]string{``, reach}, [2]string{`host = var.v == "x" ? host.local.b : host.local.a`, reach}, wider},
		{[2]string{`for_each = { a = 1 }`, reach}, [2]string{`for_each = var.v == "x" ? { b = 1 } : { a = 1 }`, reach}, wider},
	} {
		changes := audit.Changes(withModule(t, c.before[0], c.before[1]), withModule(t, c.after[0], c.after[1]))
		if got := worst(changes); got != c.want {
			t.Errorf("from %q\n  to %q\nis %q, want %q: %+v", c.before, c.after, got, c.want, changes)
		}
	}
}

func TestAModulesHiddenPatchIsNeverShown(t *testing.T) {
	const module = `variable "d" { default = "+++ the answer" }|tests "t" {;framework = "go";hidden_patch = var.d;}`
	for _, arguments := range []string{``, `d = "+++ the answer ${var.v}"`} {
		if out, err := withModule(t, arguments, module).JSON(); err != nil || strings.Contains(out, "answer") || !strings.Contains(out, "hidden_patch") {
			t.Errorf("%v:\n%s", err, out)
		}
	}
}

func TestACommittedVarFileIsComparedToo(t *testing.T) {
	repo := t.TempDir()
	testkit.Commit(t, repo, testkit.Files{"gate.hcl": file(`variable "h" { default = "a.example" }|network { setup = [var.h] }`), "old.vars": `h = "*.example"`})
	widened := func(name, text string, add bool) bool {
		opts := hclconfig.Options{Inspect: true, VarFiles: []string{testkit.Write(t, repo, name, text)}}
		if add {
			testkit.Git(t, repo, "add", name)
		}
		loaded, err := hclconfig.Load(repo, opts)
		if err != nil {
			t.Fatal(err)
		}
		r := audit.New(loaded)
		if note, err := r.CompareWith("HEAD", opts); err != nil || note != "" {
			t.Fatal(note, err)
		}
		return r.Base.Widened
	}
	if !widened("old.vars", `h = "*"`, false) || widened("old.vars", `h = "b.example"`, false) {
		t.Error("a committed var file is not compared with its old self")
	}
	if widened("own.vars", `h = "*"`, false) || !widened("new.vars", `h = "*"`, true) {
		t.Error("only a var file that git does not track goes to both sides")
	}
}
