package audit_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/audit"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

func load(t testing.TB, dir, src string, opts hclconfig.Options) *hclconfig.File {
	t.Helper()
	file, err := hclconfig.Load(testkit.Write(t, dir, "gate.hcl", src), opts)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func report(t testing.TB, dir, src string) *audit.Report {
	t.Helper()
	return audit.New(load(t, dir, src, hclconfig.Options{Inspect: true}))
}

// worst sums changes up as their most serious effect, or "" for none.
func worst(changes []audit.Change) audit.Effect {
	for _, effect := range []audit.Effect{audit.Widened, audit.Narrowed, audit.Changed} {
		if slices.ContainsFunc(changes, func(c audit.Change) bool { return c.Effect == effect }) {
			return effect
		}
	}
	return ""
}

// TestEveryAttributeHasAWideningRule walks the language's schema. Each
// attribute must be in testdata/whole.hcl, with another value that audit judges
// as the file says.
func TestEveryAttributeHasAWideningRule(t *testing.T) {
	whole, err := os.ReadFile("testdata/whole.hcl")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	before := report(t, dir, string(whole))
	header := regexp.MustCompile(`^\s*(host "\w+"|\w+)[^=]* \{$`)
	attribute := regexp.MustCompile(`^\s*(\w+) += .* # (harmless )?(.*)$`)
	lines := strings.Split(string(whole), "\n")
	var blocks []string
	judged := map[string]bool{}
	for i, line := range lines {
		if m := header.FindStringSubmatch(line); m != nil {
			blocks = append(blocks, strings.NewReplacer(` "`, ".", `"`, "").Replace(m[1]))
		} else if strings.TrimSpace(line) == "}" {
			blocks = blocks[:len(blocks)-1]
		} else if m := attribute.FindStringSubmatch(line); m != nil {
			path, want := strings.Join(blocks, ".")+"."+m[1], audit.Widened
			if m[2] != "" {
				want = audit.Changed
			}
			edited := slices.Clone(lines)
			edited[i] = m[1] + " = " + m[3]
			if got := worst(audit.Changes(before, report(t, dir, strings.Join(edited, "\n")))); got != want {
				t.Errorf("%s = %s is judged %q, want %q", path, m[3], got, want)
			}
			judged[path] = true
		}
	}
	for _, entry := range hclconfig.Reference() {
		if path := entry.Block + "." + entry.Name; !judged[path] {
			t.Errorf("the widening rule of %s is not tested: give it a line in testdata/whole.hcl", path)
		}
	}
}

// file makes a gate file. What stands before a "|" goes above the gate.
func file(parts string) string {
	top, body, ok := strings.Cut(parts, "|")
	if !ok {
		top, body = "", top
	}
	src := top + "\ngate \"g\" {\nlimits { wall_clock = \"1m\" }\npatch { ref = \"x\" }\ncheck \"c\" { run = \"x\" }\n" + body + "\n}\n"
	return strings.ReplaceAll(src, ";", "\n")
}

func TestChangesAreJudgedOnMeaning(t *testing.T) {
	const none, wider, narrower = audit.Effect(""), audit.Widened, audit.Narrowed
	const v, unset = `variable "v" { default = "a.example" };`, `variable "u" {};`
	hosts := func(list string) string { return "network { setup = " + list + " }" }
	policy := func(line string) string { return "policy { " + line + " }" }
	assert := func(condition string) string { return `assert "a" { condition = ` + condition + ` }` }
	check := func(lines string) string { return `check "d" {;run = "x";` + lines + `;}` }
	const secret = `secrets = ["S"];`
	const d, e = `check "d" { run = "x" };`, `check "e" { run = "x" };`
	for _, c := range []struct {
		before, after string
		want          audit.Effect
	}{
		{hosts(`["a.example", "b.example"]`), hosts(`["B.example.", "a.example:80", "a.example:443"]`), none},
		{hosts(`["a.example"]`), `locals { h = ["a.example"] }|` + hosts(`local.h`), none},
		{hosts(`["*.example.com"]`), hosts(`["a.example.com"]`), narrower},
		{hosts(`["*"]`), hosts(`["*.example.com"]`), narrower},
		{hosts(`["*.example.com"]`), hosts(`["example.com"]`), wider},
		{hosts(`["*.example.com"]`), hosts(`["*"]`), wider},
		{hosts(`["*.example.com"]`), hosts(`["a.example.com:22"]`), wider},
		{hosts(`["x.example"]`), hosts(`["*.example"]`), wider},
		{hosts(`["*"]`), hosts(`["10.0.0.1"]`), wider},
		{hosts(`["*"]`), hosts(`["localhost"]`), wider},
		{hosts(`["*"]`), hosts(`["127.1"]`), wider},
		{hosts(`["*"]`), hosts(`["localhost.localdomain"]`), wider},
		{hosts(`["a.example"]`), `network { agent = ["a.example"] }`, wider},

		{``, policy(`banned_commands = ["security dump", "pbcopy", "gcloud auth", "aws  sts", "ssh-add"]`), none},
		{``, policy(`banned_commands = ["security", "pbcopy", "gcloud", "aws", "ssh-add"]`), narrower},
		{``, policy(`banned_commands = ["curl"]`), wider},
		{``, policy(`identity_files = ["id_*", "*.pem", ".aws/", ".env*", "!.env.sample", "!.env.example", ".git-credentials", ".netrc"]`), narrower},
		{``, policy(`identity_files = ["id_*", "*.pem", ".aws/", ".git-credentials", ".netrc", ".env*", "!.env.s*"]`), wider},
		{``, policy(`identity_files = ["id_rsa", "id_ecdsa", "id_ed25519", "*.pem", ".aws/", ".git-credentials", ".netrc", ".env", ".env.*"]`), narrower},
		{``, policy(`allowed_paths = ["**"]`), none},
		{policy(`allowed_paths = ["src", "docs"]`), policy(`allowed_paths = ["docs", "src/a.go"]`), narrower},
		{policy(`allowed_paths = ["src", "!src/gen"]`), policy(`allowed_paths = ["!src/gen", "src"]`), wider},

		{d, ``, wider},
		{``, d, narrower},
		{d, e + d, wider},
		{d + e, e + d, wider},
		{``, `check "d" {;run = "x";secrets = ["S"];}`, wider},
		{check(``), check(`red_before = true`), narrower},
		{check(`frozen = "y"`), check(``), narrower},
		{check(secret), check(secret + `red_before = true`), wider},
		{check(secret + `frozen = "y"`), check(secret), wider},
		{check(secret + `when_changed = ["a"]`), check(secret), wider},
		{``, `setup "s" { run = "x" }`, wider},
		{`setup "s" { run = "x" }`, ``, wider},
		{``, assert(`true`), narrower},
		{assert(`true`), ``, wider},
		{assert(`trace.steps<5`), `locals { n = 5 }|` + assert(`trace.steps < local.n /* five */`), none},
		{`locals { n = 5 }|` + assert(`trace.steps < local.n`), `locals { n = 6 }|` + assert(`trace.steps < local.n`), wider},
		{`variable "n" { default = 5 }|` + assert(`trace.steps < var.n`), `variable "n" { default = 6 }|` + assert(`trace.steps < var.n`), wider},
		{assert(`patch.text != "a b"`), assert(`patch.text != "a  b"`), wider},
		{`for_each = { a = 1, b = 2 }`, `for_each = toset(["b", "a"])`, none},
		{`for_each = { a = 1, b = 2 }`, `for_each = { a = 1 }`, wider},

		{v + `|` + hosts(`["a.example"]`), v + `|` + hosts(`[var.v]`), wider},
		{v + `|` + hosts(`[]`), v + `locals { h = var.v == "x" ? ["*"] : [] }|` + hosts(`local.h`), wider},
		{v + `|` + hosts(`[var.v]`), v + `|` + hosts(`["a.example"]`), narrower},
		{v + `|` + hosts(`[var.v]`), `variable "v" { default = "*" }|` + hosts(`[var.v]`), wider},
		{v + `|` + hosts(`[var.v, "b.example"]`), v + `locals { h = [var.v] }|` + hosts(`concat(["b.example"], local.h)`), none},
		{v + `|` + hosts(`[var.v]`), v + `|` + hosts(`[var.v, "a.example"]`), wider},
		{v + `|` + hosts(`["${trimsuffix(var.v, ".example")}.example"]`), v + `|` + hosts(`[var.v]`), wider},
		{v + `|setup "s" { run = "x ${var.v}" }`, v + `locals { r = "x ${ var.v }" }|setup "s" { run = local.r }`, none},
		{unset + `|` + hosts(`[var.u, "b.example"]`), unset + `|` + hosts(`[var.u]`), narrower},
		{unset + v + `|setup "s" { run = "${var.u} ${var.v}" }`, unset + `variable "v" { default = "b" }|setup "s" { run = "${var.u} ${var.v}" }`, wider},
		{v + `variable "w" { default = [] }|` + hosts(`var.v == "prod" ? var.w : []`), v + `variable "w" { default = ["*"] }|` + hosts(`var.v == "prod" ? var.w : []`), wider},
		{`variable "o" { type = object({ h = optional(string, "a") }) }|` + hosts(`[var.o.h]`), `variable "o" { type = object({ h = optional(string, "*") }) }|` + hosts(`[var.o.h]`), wider},
		{unset + `|setup "s" {;run = <<EOT;${var.u};a;EOT;}`, unset + `|setup "s" {;run = <<EOT;${var.u};b;EOT;}`, wider},
		{unset + `|` + policy(`forbidden_paths = var.u`), unset + `|`, wider},
		{v + `|for_each = { "a" = "x" };` + hosts(`[each.value]`), v + `|for_each = { a = var.v == "" ? "*" : "x" };` + hosts(`[each.value]`), wider},
		{`variable "k" { default = {} }|for_each = var.k`, `variable "k" { default = {} }|for_each = var.k;` + hosts(`["*"]`), wider},
	} {
		dir := t.TempDir()
		changes := audit.Changes(report(t, dir, file(c.before)), report(t, dir, file(c.after)))
		if got := worst(changes); got != c.want {
			t.Errorf("from %s\n  to %s\nis %q, want %q: %+v", c.before, c.after, got, c.want, changes)
		}
	}
}

func TestANewCheckMayNotStandInForSkippedOnes(t *testing.T) {
	dir := t.TempDir()
	frozen := func(more string) string {
		return strings.Replace(file(more), `{ run = "x" }`, "{\nrun = \"x\"\nfrozen = \"y\"\n}", 1)
	}
	if got := worst(audit.Changes(report(t, dir, frozen("")), report(t, dir, frozen(`check "d" { run = "true" }`)))); got != audit.Widened {
		t.Errorf("got %q", got)
	}
}

func TestANewRedCheckRunsBeforeTheAgent(t *testing.T) {
	dir := t.TempDir()
	withAgent := func(more string) *audit.Report {
		return report(t, dir, strings.Replace(file(more+`;task = "t";policy { allowed_paths = ["a"] }`), `patch { ref = "x" }`, `agent { run = "x" }`, 1))
	}
	for red, want := range map[string]audit.Effect{"true": audit.Widened, "false": audit.Narrowed} {
		if got := worst(audit.Changes(withAgent(""), withAgent(`check "d" {;run = "x";red_before = `+red+`;}`))); got != want {
			t.Errorf("with red_before = %s: got %q, want %q", red, got, want)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	r := report(t, t.TempDir(), file(`setup "s" { run = "a\n::error::b\u001b[2J\u202e" }`))
	encoded, err := r.JSON()
	if err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{r.Text(), encoded} {
		if strings.ContainsAny(out, "\x1b\u202e") || regexp.MustCompile(`(?m)^\s*::`).MatchString(out) || !strings.Contains(out, "error::b") {
			t.Error(out)
		}
	}
}
