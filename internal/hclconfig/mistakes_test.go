package hclconfig_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/audit"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/view"
)

// TestMistakes also holds each mistake to a single message.
func TestMistakes(t *testing.T) {
	const patch = "patch { ref = \"x\" }\n"
	const agent = "task = \"t\"\npolicy { allowed_paths = [\"a\"] }\n"
	block := func(header string, lines ...string) string {
		return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
	}
	check := func(lines ...string) string { return block(`check "d"`, append(lines, `run = "x"`)...) }
	run := func(command string) string { return inGate(block(`setup "s"`, `run = "`+command+`"`)) }
	host := func(provider string, lines ...string) string {
		return block(`host "`+provider+`" "h"`, lines...) + inGate("")
	}
	hetzner := func(line string) string { return host("hetzner", `server_type = "a"`, `image = "b"`, line) }
	model := func(lines ...string) string { return block("model", append(lines, `api = "anthropic"`)...) }
	condition := func(expr string) string { return inGate(block(`assert "a"`, "condition = "+expr)) }
	for _, c := range [][2]string{
		{"", "declares no gate"},
		{strings.ReplaceAll("# a\n"+inGate(""), "\n", "\r"), "bare carriage returns"},
		{"\xff\xfeg\x00", "save it as UTF-8"},
		{"a = " + strings.Repeat("[", 1<<15), "nested more than"},
		{`gate "g" { ` + "\n" + `check "c" { run = "x" }` + "\n}", "no time limit"},
		{`gate "g" { ` + "\n" + `limits { wall_clock = "1m" }` + "\n}", "no check"},
		{strings.Replace(inGate(""), `"g"`, `"../g"`, 1), "not a valid name"},
		{strings.Replace(inGate(""), `"1m"`, `20`, 1), `needs a unit, such as "20m"`},
		{strings.Replace(inGate(""), `"1m"`, `"1d"`, 1), "must be a duration"},
		{strings.Replace(inGate(""), `"1m"`, `"0s"`, 1), "more than zero"},
		{strings.Replace(inGate(""), `"1m"`, `null`, 1), "limits needs wall_clock"},
		{strings.Replace(inGate(""), `wall_clock`, `wallclock`, 1), `Did you mean "wall_clock"`},
		{inGate("") + strings.Replace(inGate(""), `"g"`, `"G"`, 1), "already declared on line 1"},
		{inGate("env {}\nenv {}"), "already has its env block"},
		{inGate("steps = 1"), "belongs in: limits"},
		{condition(`patch.paths != "a"`), "never equal"},
		{inGate(check(`frozen = false`)), "remove the line to run"},
		{inGate(check(`frozen = "false"`)), "remove the line to run"},
		{inGate(`policy { forbidden_paths = ["!src/"] }`), "can match nothing"},
		{inGate(`policy { forbidden_paths = ["*.{js,ts}"] }`), "a pattern for each"},
		{run(`grep \d x`), "heredoc"},
		{run("echo ${HOME}"), "write $${HOME}"},
		{run("echo ${A:-b}"), "write $${VAR}"},
		{run("echo ${#A}"), "write $${VAR}"},
		{run("echo ${1}"), "write $${VAR}"},
		{run("curl -w %{http_code}"), "write %%{"},
		{run(`a\u0000`), "NUL"},
		{run(" "), "it is empty"},
		{run(`${true ? "a" : uper("b")}`), `did you mean "upper"`},
		{run("${each.key}"), "only in a block that has for_each"},
		{"locals {\na = local.b\nb = local.a\n}\n" + run("${local.a}"), "depends on itself"},
		{block(`variable "n"`, "default = 0", block("validation", "condition = var.n > 0", `error_message = "Be positive."`)) + inGate(""), "Be positive."},
		{inGate(`for_each = ["a"]`), "toset"},
		{inGate(`for_each = toset(["a/b"])`), "not a valid name"},
		{inGate(`for_each = { a = 1, A = 2 }`), "differ only in case"},
		{inGate("for_each = { a = 1, b = 2 }\n" + check("repeat = 0")), "whole number"},
		{inGate(`env { allow = ["HCLOUD_TOKEN"] }`), "never leaves your machine"},
		{inGate(`env { allow = ["PATH"] }`), "use set"},
		{inGate(`env { allow = "CI" }`), "must be a list"},
		{inGate(`env { set = { https_proxy = "x" } }`), "set by gatekeeper"},
		{inGate(`env { set = { "A=B" = "x" } }`), "not the name of an environment variable"},
		{inGate(check(`secrets = ["SSH_AUTH_SOCK"]`)), "never leaves your machine"},
		{inGate(`env { allow = ["A"] }` + "\n" + check(`secrets = ["A"]`)), "also in env.allow"},
		{inGate(model() + check(`secrets = ["ANTHROPIC_API_KEY"]`)), "the model's key"},
		{inGate(model(`key_env = "K"`) + `env { allow = ["K"] }`), "the model's key"},
		{inGate(model(`key_env = "DIGITALOCEAN_TOKEN"`)), "never leaves your machine"},
		{inGate(model(`base_url = "http://a.example"`)), "must use https"},
		{inGate(model(`base_url = "http://localhost@a.example"`)), "no user"},
		{inGate(model(`second_opinion = true`)), "needs the model's name"},
		{inGate(`network { setup = ["https://a.example"] }`), "no scheme"},
		{inGate(`source { sha = "--output=x" }`), "not a commit"},
		{inGate(`source { sha = 1234567 }`), "put it in quotes"},
		{inGate(`source { repo = "ext::sh" }`), "not a path or a git URL"},
		{inGate(`source { repo = "https://a:b@c.example/d" }`), "password"},
		{inGate(`source { dir = "../x" }`), "inside the checkout"},
		{inGate(`source { exclude = ["./a"] }`), "can match nothing"},
		{inGate(check(`junit = "/tmp/r.xml"`)), "inside the checkout"},
		{inGate(check(`red_before = true`)), "needs an agent or a patch"},
		{inGate(check(`when_changed = ["a"]`)), "needs an agent or a patch"},
		{inGate(patch + check(`when_changed = []`)), "is empty"},
		{inGate(patch + check(`red_before = true`, `frozen = "x"`)), "cannot go with red_before"},
		{inGate(patch + check(`red_with = ["a"]`, `when_changed = ["x"]`)), "cannot go with red_before"},
		{inGate(patch + check(`red_with = ["a"]`, `red_before = false`)), "asks for a red run"},
		{inGate(check(`red_with = ["a"]`)), "red_with needs an agent or a patch"},
		{inGate(agent + patch + `agent { run = "x" }`), "both an agent and a patch"},
		{inGate(agent + `agent {}`), "needs run or preset"},
		{inGate(agent + `agent { preset = "claude-code" }`), "needs a model block"},
		{inGate(agent + model() + `agent { preset = "codex" }`), "cannot use the anthropic API"},
		{inGate(agent + model() + block("agent", `preset = "claude-code"`, `version = "latest"`)), "exact version"},
		{inGate(agent + block("agent", `run = "x"`, `args = []`)), "only with preset"},
		{inGate("task = \"t\"\nagent { run = \"x\" }"), "needs policy.allowed_paths"},
		{inGate("policy { allowed_paths = [] }\nagent { run = \"x\" }"), "needs task or task_file"},
		{inGate("patch {}"), "needs file or ref"},
		{inGate(`host = "local"`), "with no quotes"},
		{host("hetzer"), `did you mean "hetzner"`},
		{host("local") + `host "local" "i" {}`, "must choose one"},
		{host("local", `prepare = ["x"]`), "belongs in: host.digitalocean, host.docker, host.hetzner"},
		{host("local", `packages = ["-oX"]`), "Debian package"},
		{host("local", `packages = ["bash-"]`), "Debian package"},
		{host("local", `tools = ["/bin/x"]`), "on your PATH"},
		{host("docker"), "host needs image"},
		{host("ssh", `address = "-oProxyCommand=x"`), "not a host name"},
		{host("ssh", `address = "a"`, `jump = "-x"`), "not a jump host"},
		{host("ssh", `address = "a"`, `host_key = "x"`), "not a public key"},
		{hetzner(`ssh_from = []`), "is empty"},
		{hetzner(`ssh_from = ["203.0.113.7"]`), "not a CIDR"},
		{hetzner(`labels = { gatekeeper-expires = "1" }`), "reserved"},
		{condition(`patch.lines < 1`), `patch has no "lines"`},
		{condition(`checks["d"].passed`), `checks has no "d"`},
		{condition(`patch.lines_added`), "must be a bool"},
		{condition(`patch.text`), "must be a bool"},
		{condition(`null`), "not null"},
		{condition(`patch.paths > 1`), "number required"},
		{condition(`alltrue([for p in patch.paths : nope(p)])`), `no function "nope"`},
	} {
		_, err := tryLoad(t, c[0], hclconfig.Options{})
		if err == nil || !strings.Contains(err.Error(), c[1]) || strings.Count(err.Error(), "error: ") != 1 {
			t.Errorf("%.400s\nwant one error, with %q, got:\n%v", c[0], c[1], err)
		}
	}
}

func TestEveryMistakeIsShownInOnePass(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Write(t, ".", "gate.hcl", "gate \"g\" {\n\tlimits { wall_clock = 20 } # \x1b[2J\n  check \"é\" { run = var.x }\n}\n")
	_, err := hclconfig.Load(".", hclconfig.Options{})
	found, _ := errors.AsType[hclconfig.Diagnostics](err)
	var shown strings.Builder
	view.Diagnostics(&shown, found)
	wantError(t, errors.New(shown.String()), `gate.hcl:2:24: error: wall_clock needs a unit, such as "20m" or "90s"
   2 |   limits { wall_clock = 20 } # \x1b[2J
     |                         ^^

gate.hcl:3:9: error: "é" is not a valid name: use letters, digits, _ and -
   3 |   check "é" { run = var.x }
     |         ^^^

gate.hcl:3:21: error: there is no variable "x"
   3 |   check "é" { run = var.x }
     |                     ^^^^^
hint: none is declared`)
}

func TestInvisibleCharactersAreNamed(t *testing.T) {
	for want, src := range map[string]string{
		"U+00A0": strings.Replace(inGate(""), " ", "\u00a0", 1), "bare carriage return": strings.ReplaceAll(inGate(""), "\n", "\r"),
	} {
		_, err := tryLoad(t, src, hclconfig.Options{})
		wantError(t, err, want)
	}
}

func TestSizeLimit(t *testing.T) {
	src := inGate("")
	_, err := tryLoad(t, src+"#"+strings.Repeat("x", gate.MaxGateFile-len(src)), hclconfig.Options{})
	wantError(t, err, "limit of 4 MiB")
}

// TestDamagedFilesGetDiagnostics swaps the values of a file that uses the whole
// language for others of every type.
func TestDamagedFilesGetDiagnostics(t *testing.T) {
	whole, err := os.ReadFile(filepath.Join(testkit.ModuleRoot(t), "internal/audit/testdata/whole.hcl"))
	if err != nil {
		t.Fatal(err)
	}
	values := []string{`null`, `""`, `"x"`, `-1`, `1e99`, `true`, `[]`, `[null]`, `[[1]]`, `{}`, `{ a = null }`, `toset([])`, `toset([null])`,
		`var.none`, `[var.none]`, `{ a = var.none }`, `var.none[0]`, `each.value`, `host`, `host.local`, `host.local.here`, `tostring(null)`, `"${`, `checks[0]`, `local.a[null]`}
	r := rand.New(rand.NewPCG(3, 4))
	dir := folder(t)
	valid := 0
	for range 600 {
		lines := strings.Split(string(whole)+"variable \"none\" { default = null }\nlocals { a = [var.none] }", "\n")
		if r.IntN(2) == 0 {
			lines[len(lines)-2] = `variable "none" {}`
		}
		for range 1 + r.IntN(2) {
			i := r.IntN(len(lines) - 2)
			if name, _, ok := strings.Cut(lines[i], " = "); ok {
				lines[i] = name + " = " + values[r.IntN(len(values))]
			}
		}
		file, err := hclconfig.Load(testkit.Write(t, dir, "gate.hcl", strings.Join(lines, "\n")), hclconfig.Options{Inspect: true})
		if err == nil {
			valid++
			if report := audit.New(file); len(audit.Changes(report, audit.New(file))) > 0 {
				t.Fatalf("it differs from itself:\n%s", strings.Join(lines, "\n"))
			}
		} else if _, ok := errors.AsType[hclconfig.Diagnostics](err); !ok {
			t.Fatal(err)
		}
	}
	if valid == 0 || valid == 600 {
		t.Errorf("%d of 600 were valid", valid)
	}
}
