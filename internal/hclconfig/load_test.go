package hclconfig_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

// inGate returns the smallest gate with more in it.
func inGate(body string) string {
	return "gate \"g\" {\n" + body + "\nlimits { wall_clock = \"1m\" }\ncheck \"c\" { run = \"true\" }\n}\n"
}

func folder(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func tryLoad(t *testing.T, src string, opts hclconfig.Options) (*hclconfig.File, error) {
	t.Helper()
	return hclconfig.Load(testkit.Write(t, folder(t), "gate.hcl", src), opts)
}

func load(t *testing.T, src string) *hclconfig.File {
	t.Helper()
	file, err := tryLoad(t, src, hclconfig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got: %v", want, err)
	}
}

func minutes(n int) gate.Duration { return gate.Duration(time.Duration(n) * time.Minute) }

func TestSmallestGateHasEveryDefault(t *testing.T) {
	g := load(t, inGate("")).Gates[0]
	equal(t, "gate", *g, gate.Gate{
		Name: "g", Config: g.Config, Host: gate.LocalHost(), Attempts: 1, Source: gate.Source{SHA: "HEAD"},
		Limits: gate.Limits{WallClock: minutes(1), Steps: 80, CommandTimeout: minutes(15)},
		Checks: []gate.Check{{Command: gate.Command{Name: "c", Run: "true", Timeout: minutes(15)}, Repeat: 1}},
		Policy: gate.DefaultPolicy(),
	})
}

const hostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

func TestEveryAttributeArrives(t *testing.T) {
	dir := folder(t)
	t.Setenv("HOME", "/home/op")
	const task = "\ufeffbyte\r\nfor \xff byte"
	testkit.Write(t, dir, "task.md", task)
	testkit.Write(t, dir, "base.txt", "arch=x86_64\n")
	file, err := hclconfig.Load(testkit.Write(t, dir, "gate.hcl", `
host "local" "l" {
  tools        = ["node"]
  packages     = ["g++", "libc6:arm64=2.36-9"]
  boot_timeout = "2m"
  max_lifetime = "1h"
  shared       = true
}
host "ssh" "s" {
  address          = "::1"
  port             = 2222
  user             = "ci"
  identity_file    = "~/.ssh/k"
  known_hosts_file = "known"
  host_key         = "`+hostKey+`"
  jump             = "me@edge:22"
}
host "docker" "d" {
  image   = "debian:13"
  prepare = ["a\r\nb"]
}
host "hetzner" "h" {
  server_type = "cx23"
  image       = "debian-13"
  location    = ["fsn1", "nbg1"]
  ssh_from    = ["203.0.113.0/24"]
  labels      = { team = "a" }
}
host "digitalocean" "o" {
  size   = ["s-1", "s-2"]
  image  = "debian-13-x64"
  region = "ams3"
  tags   = ["team:a"]
}
gate "a" {
  host      = host.hetzner.h
  task_file = "task.md"
  source {
    repo    = "../other"
    sha     = "main"
    dir     = "./web/"
    exclude = ["*.pem"]
    keep    = ["test.pem"]
  }
  env {
    allow = ["CI"]
    set   = { TZ = "CET", N = 2 }
  }
  limits {
    wall_clock      = "1h30m"
    steps           = 5
    tokens          = 6
    command_timeout = "3m"
  }
  network {
    setup = ["a.example"]
    agent = ["*.b.example:8443"]
    check = ["*"]
  }
  setup "s" {
    run     = "echo $${A} %%{b}"
    timeout = "4m"
    secrets = ["S"]
  }
  model {
    api            = "openai"
    name           = "m"
    second_opinion = true
  }
  agent {
    preset  = "codex"
    version = "1.2.3"
    args    = ["--x"]
    secrets = ["T"]
  }
  check "c" {
    run        = "x"
    red_before = true
    junit      = "out/r.xml"
    repeat     = 3
  }
  check "d" {
    run          = "y"
    when_changed = ["*.go"]
    frozen       = "slow"
  }
  policy {
    allowed_paths       = []
    forbidden_paths     = ["f"]
    require_change      = false
    require_trace       = false
    identity_files      = ["i"]
    banned_commands     = []
    allow_servers       = true
    allow_sandbox_paths = true
    ignore_paths        = ["g/"]
  }
  fingerprint {
    baseline     = "base.txt"
    require      = ["arch"]
    env_template = "missing"
  }
}
gate "p" {
  host = host.local.l
  source { repo = "git@git.example:a/b.git" }
  limits { wall_clock = "1m" }
  patch { file = "x.diff" }
  check "c" {
    run      = "x"
    red_with = ["*_test.go"]
  }
}`), hclconfig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	list := func(items ...string) []string { return append([]string{}, items...) }
	boot := minutes(10)
	equal(t, "hosts", file.Hosts, []gate.Host{
		{Provider: "local", Name: "l", Tools: list("node"), Packages: list("g++", "libc6:arm64=2.36-9"), BootTimeout: minutes(2), MaxLifetime: minutes(60), Shared: true},
		{Provider: "ssh", Name: "s", BootTimeout: boot, Address: "::1", Port: 2222, User: "ci", IdentityFile: "/home/op/.ssh/k", KnownHostsFile: in("known"), HostKey: hostKey, Jump: "me@edge:22"},
		{Provider: "docker", Name: "d", BootTimeout: boot, Image: "debian:13", Prepare: list("a\nb")},
		{Provider: "hetzner", Name: "h", BootTimeout: boot, Image: "debian-13", Types: list("cx23"), Locations: list("fsn1", "nbg1"), SSHFrom: list("203.0.113.0/24"), Labels: map[string]string{"team": "a"}},
		{Provider: "digitalocean", Name: "o", BootTimeout: boot, Image: "debian-13-x64", Types: list("s-1", "s-2"), Locations: list("ams3"), Tags: list("team:a")},
	})
	a, p := file.Gates[0], file.Gates[1]
	equal(t, "gate", *a, gate.Gate{
		Name: "a", Host: file.Hosts[3], Task: []byte(task), TaskFile: in("task.md"), Attempts: 1,
		Config:  gate.Config{Path: in("gate.hcl"), SHA256: a.Config.SHA256, Files: a.Config.Files, Variables: a.Config.Variables, Reads: list(in("base.txt"), in("missing"), in("task.md"))},
		Source:  gate.Source{Repo: in("../other"), SHA: "main", Dir: "web", Exclude: list("*.pem"), Keep: list("test.pem")},
		Env:     gate.Env{Allow: list("CI"), Set: map[string]string{"TZ": "CET", "N": "2"}},
		Limits:  gate.Limits{WallClock: minutes(90), Steps: 5, Tokens: 6, CommandTimeout: minutes(3)},
		Network: gate.Network{Setup: list("a.example"), Agent: list("*.b.example:8443"), Check: list("*")},
		Setups:  []gate.Command{{Name: "s", Run: "echo ${A} %{b}", Timeout: minutes(4), Secrets: list("S")}},
		Model:   &gate.Model{API: gate.OpenAI, Name: "m", BaseURL: "https://api.openai.com/v1", KeyEnv: "OPENAI_API_KEY", SecondOpinion: true},
		Agent:   &gate.Agent{Preset: "codex", Version: "1.2.3", Args: list("--x"), Secrets: list("T"), MustFinish: new(true)},
		Checks: []gate.Check{
			{Command: gate.Command{Name: "c", Run: "x", Timeout: minutes(3)}, RedBefore: true, JUnit: "out/r.xml", Repeat: 3},
			{Command: gate.Command{Name: "d", Run: "y", Timeout: minutes(3)}, WhenChanged: list("*.go"), Frozen: "slow", Repeat: 1},
		},
		Policy: gate.Policy{AllowedPaths: list(), ForbiddenPaths: list("f"), IdentityFiles: list("i"), BannedCommands: list(),
			AllowServers: true, AllowSandboxPaths: true, IgnorePaths: list("g/")},
		Fingerprint: &gate.FingerprintRule{Baseline: in("base.txt"), BaselineText: []byte("arch=x86_64\n"), Require: list("arch"), EnvTemplate: in("missing")},
	})
	equal(t, "patch", *p.Patch, gate.Patch{File: in("x.diff")})
	equal(t, "repo", p.Source.Repo, "git@git.example:a/b.git")
	equal(t, "red_with implies red_before", p.Checks[0].RedBefore, true)
	if len(file.Warnings) != 1 || !strings.Contains(file.Warnings[0].Summary, "cannot read missing") {
		t.Errorf("warnings: %v", file.Warnings)
	}
}

func TestTheVendorsKeyGoesOnlyToTheVendor(t *testing.T) {
	for attrs, want := range map[string]string{
		``: "ANTHROPIC_API_KEY",
		`base_url = "https://api.anthropic.com/"`:              "ANTHROPIC_API_KEY",
		`base_url = "https://api.anthropic.com.evil.example"`:  "",
		`base_url = "http://127.0.0.1:8080"`:                   "",
		`key_env = ""`:                                         "",
		"base_url = \"https://a.example\"\nkey_env = \"MINE\"": "MINE",
	} {
		equal(t, attrs, load(t, inGate("model {\napi = \"anthropic\"\n"+attrs+"\n}")).Gates[0].Model.KeyEnv, want)
	}
}

func TestVariablePrecedence(t *testing.T) {
	src := `variable "v" { default = "default" }
variable "hosts" {
  type    = list(string)
  default = []
}
` + inGate("task = var.v\nnetwork { setup = var.hosts }")
	dir := t.TempDir()
	env := []string{"GATEKEEPER_VAR_v=env", "GATEKEEPER_VAR_other=ignored"}
	files := []string{testkit.Write(t, dir, "a.hcl", "\ufeffv = \"hcl\"\r\n"), testkit.Write(t, dir, "b.json", "\ufeff"+`{"v": "json ${x}"}`)}
	for want, opts := range map[string]hclconfig.Options{
		"default":   {},
		"env":       {Environ: env},
		"hcl":       {Environ: env, VarFiles: files[:1]},
		"json ${x}": {Environ: env, VarFiles: files},
		"a=${b},c":  {Environ: env, VarFiles: files, Vars: []string{"v=first", "v=a=${b},c"}},
	} {
		opts.Vars = append(opts.Vars, `hosts=["a.example"]`)
		file, err := tryLoad(t, src, opts)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "task", string(file.Gates[0].Task), want)
		equal(t, "hosts", file.Gates[0].Network.Setup, []string{"a.example"})
	}
	for flag, want := range map[string]string{"vv=1": `did you mean "v"`, "v": "has no value", "hosts=a.example": "is not a list(string)", "hosts=1": "does not fit"} {
		_, err := tryLoad(t, src, hclconfig.Options{Vars: []string{flag}})
		wantError(t, err, want)
	}
}

func TestAnUntypedVariableTakesTextAsItsDefaultIs(t *testing.T) {
	src := "variable \"b\" { default = false }\nvariable \"n\" { default = 2 }\nvariable \"l\" { default = [] }\n" +
		inGate(`network { setup = var.b == true && var.n == 3 ? var.l : [] }`)
	file, err := tryLoad(t, src, hclconfig.Options{Vars: []string{"b=true", "n=3", `l=["a.example"]`}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "hosts", file.Gates[0].Network.Setup, []string{"a.example"})
	for flag, want := range map[string]string{"b=yes": "does not fit", "l=a.example": "is not a list"} {
		_, err := tryLoad(t, src, hclconfig.Options{Vars: []string{flag}})
		wantError(t, err, want)
	}
}

func TestOnlyInspectionGoesWithoutAValue(t *testing.T) {
	src := `variable "v" {}
gate "g" {
  for_each = var.v
  task     = each.value
  model {
    api  = var.v
    name = var.v
  }
  agent { preset = "opencode" }
  policy { allowed_paths = var.v }
  limits { wall_clock = var.v }
  check "c" { run = "x ${each.key}" }
}`
	_, err := tryLoad(t, src, hclconfig.Options{})
	wantError(t, err, `variable "v" has no value`)
	if _, err := tryLoad(t, src, hclconfig.Options{Inspect: true}); err != nil {
		t.Error(err)
	}
}

func TestSelect(t *testing.T) {
	file := load(t, `
host "docker" "own" { image = "a" }
host "docker" "all" {
  image  = "a"
  shared = true
}
gate "t" {
  for_each = { b = "2m", a = "1m" }
  host     = host.docker.own
  limits { wall_clock = each.value }
  check "c" { run = "echo ${each.key}" }
}
gate "tt" {
  host = host.docker.all
  limits { wall_clock = "4m" }
  check "c" { run = "true" }
}`)
	for _, c := range []struct{ names, host, want string }{
		{"", "docker.all", "t.a docker.all 32m, t.b docker.all 32m, tt docker.all 32m"},
		{"", "", "t.a docker.own 26m, t.b docker.own 27m, tt docker.all 29m"},
		{"t", "docker.all", "t.a docker.all 28m, t.b docker.all 28m"},
		{"tt t.b t.b", "local", "t.b local 27m, tt local 29m"},
	} {
		gates, err := file.Select(strings.Fields(c.names), c.host)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, g := range gates {
			got = append(got, fmt.Sprint(g.Name, " ", g.Host.Ref(), " ", g.Host.MaxLifetime))
		}
		equal(t, c.names, strings.Join(got, ", "), c.want)
	}
	_, err := file.Select([]string{"t", "t.c"}, "")
	wantError(t, err, `no gate "t.c"`)
	_, err = file.Select(nil, "docker.al")
	equal(t, "hint", gate.ReasonOf(err, gate.BadConfig).Hint, `did you mean "docker.all"?`)
	_, err = load(t, inGate("for_each = {}")).Select(nil, "")
	wantError(t, err, "no gate to run")
}

func TestFunctionsBehaveAsTerraforms(t *testing.T) {
	for expr, want := range map[string]string{
		`length("héé")`: `3`, `length({a = 1})`: `1`, `index(["a", "b"], "b")`: `1`, `sum([1, 2])`: `3`,
		`replace("a1b", "/[0-9]/", "-")`: `"a-b"`, `replace("a/b", "/", "-")`: `"a-b"`, `coalesce("", null, "x")`: `"x"`,
		`alltrue([true, false])`: `false`, `alltrue([])`: `true`, `anytrue([false, true])`: `true`,
		`startswith("ab", "a")`: `true`, `basename("a/b.md")`: `"b.md"`, `try({}.a, 1)`: `1`, `toset(["b", "a", "b"])`: `["a","b"]`,
		`reverse([1, 2])`: `[2,1]`, `strrev("ab")`: `"ba"`, `lookup({a = 1}, "b", 2)`: `2`,
	} {
		equal(t, expr, string(load(t, inGate("task = jsonencode("+expr+")")).Gates[0].Task), want)
	}
}

func TestAnEditorsHabitsChangeNothing(t *testing.T) {
	clean := inGate("setup \"s\" {\nrun = <<-EOT\n  a\n  b\nEOT\n}")
	want := load(t, clean).Gates[0].Setups
	equal(t, "run", want[0].Run, "a\nb\n")
	for _, src := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.TrimSpace(clean)} {
		equal(t, src, load(t, src).Gates[0].Setups, want)
	}
}

func TestFormat(t *testing.T) {
	for src, want := range map[string]string{
		"a=1\nbcd=2\n":           "a   = 1\nbcd = 2\n",
		"\ufeffa=1 # x\r\n":      "\ufeffa = 1 # x\r\n",
		"\ufeffa = 1\r\nb = 2\n": "\ufeffa = 1\r\nb = 2\n",
	} {
		_, after, err := hclconfig.Format(testkit.Write(t, t.TempDir(), "gate.hcl", src))
		if err != nil || string(after) != want {
			t.Errorf("%q became %q, %v", src, after, err)
		}
	}
	_, _, err := hclconfig.Format(testkit.Write(t, t.TempDir(), "gate.hcl", "gate {"))
	wantError(t, err, "unclosed configuration block")
}

func TestAttributesAreUnique(t *testing.T) {
	var all []string
	for _, entry := range hclconfig.Reference() {
		all = append(all, entry.Block+"."+entry.Name)
	}
	slices.Sort(all)
	equal(t, "attributes", slices.Compact(slices.Clone(all)), all)
}
