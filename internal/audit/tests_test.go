package audit_test

import (
	"strings"
	"testing"

	"gatekeeper/internal/audit"
)

func TestChangesToTestsAreJudged(t *testing.T) {
	const wider, narrower = audit.Widened, audit.Narrowed
	const check, other = `check "d" { run = "x" };`, `check "e" { run = "x" };`
	tests := func(lines string) string { return `tests "d" {;framework = "go";run = "x";` + lines + `;};` }
	const own = `junit = "r";paths = ["t"]`
	for _, c := range []struct {
		before, after string
		want          audit.Effect
	}{
		{check, tests(``), narrower},
		{check + other, tests(`may_change = ["a"]`) + other, narrower},
		{check + other, other + tests(``), wider},
		{check, strings.Replace(tests(``), `"x"`, `"y"`, 1), wider},
		{`check "d" {;run = "x";red_before = true;}`, tests(``), wider},
		{check, tests(`ignore_old_failures = true`), wider},
		{check, tests(`must_fail = ["a"]`), wider},
		{check, `variable "v" { default = ["a"] }|` + tests(`paths = var.v`), wider},
		{tests(``), check, wider},
		{``, tests(``), narrower},
		{check, `tests "f" { framework = "go" };` + check, wider},
		{strings.Replace(tests(own), `"go"`, `"junit"`, 1), tests(own), narrower},
		{tests(``), tests(`paths = ["a_test.go"]`), wider},
		{tests(``), tests(`hidden = ["a"];must_pass = ["b"]`), narrower},
		{tests(``), tests(`must_fail = ["a"]`), wider},
		{tests(`hidden_patch = "+++ a"`), tests(``), wider},
		{`source { exclude = ["a", "b"] }`, `source { exclude = ["a"] }`, wider},
		{``, `source { exclude = ["a"] }`, wider},
		{`source { exclude = ["a", "b"] }`, `source { exclude = ["b", "a"] }`, ""},
	} {
		dir := t.TempDir()
		changes := audit.Changes(report(t, dir, file(c.before)), report(t, dir, file(c.after)))
		if got := worst(changes); got != c.want {
			t.Errorf("from %s\n  to %s\nis %q, want %q: %+v", c.before, c.after, got, c.want, changes)
		}
	}
}

func TestAHiddenPatchIsNeverShown(t *testing.T) {
	for _, expr := range []string{`"+++ answer"`, `"+++ answer ${var.u}"`, `var.v`, `"${var.v} ${var.u}"`} {
		top := `variable "u" {};`
		if strings.Contains(expr, "var.v") {
			top += `variable "v" { default = "+++ answer" }`
		}
		dir := t.TempDir()
		r := report(t, dir, file(top+`|tests "d" {;framework = "go";hidden_patch = `+expr+`;}`))
		shown := r.Text()
		r.Base = &audit.Comparison{Changes: audit.Changes(report(t, dir, file("")), r)}
		encoded, err := r.JSON()
		if shown += r.Text() + encoded; err != nil || strings.Contains(shown, "answer") || !strings.Contains(shown, "tests.d.hidden_patch") {
			t.Errorf("%s: %v\n%s", expr, err, shown)
		}
	}
}
