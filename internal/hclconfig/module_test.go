package hclconfig_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

// inFolder writes files, in which ";" is a line's end, and returns their folder.
func inFolder(t *testing.T, files testkit.Files) string {
	t.Helper()
	dir := folder(t)
	for name, text := range files {
		testkit.Write(t, dir, name, strings.ReplaceAll(text, ";", "\n"))
	}
	return dir
}

func loadAll(t *testing.T, files testkit.Files) *hclconfig.File {
	t.Helper()
	file, err := hclconfig.Load(inFolder(t, files), hclconfig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func describeGates(gates []*gate.Gate, describe func(*gate.Gate) string) (all []string) {
	for _, g := range gates {
		all = append(all, strings.TrimSpace(g.Name+" "+describe(g)))
	}
	return all
}

func gateNames(gates []*gate.Gate) []string {
	return describeGates(gates, func(*gate.Gate) string { return "" })
}

func TestAModuleMakesGatesFromItsArguments(t *testing.T) {
	dir := inFolder(t, testkit.Files{
		"gate.hcl": `variable "word" { default = "root" }
			module "ticket" {
				source   = "./mod ules/ticket"
				for_each = toset(["a", "b"])
				path     = "tickets/${each.key}.md"
				word     = each.key == "a" ? "given" : null
			}
			module "once" {;source = "./mod ules/note";text = var.word;}`,
		"mod ules/ticket/gate.hcl": `variable "path" {};variable "word" { default = "own" }
			locals { text = "${var.word} ${file("${path.root}/${var.path}")} ${file("${path.module}/rules.md")}" }
			module "inner" {;source = "../note";text = local.text;}` + "\n" + inGate(`task_file = "rules.md"`),
		"mod ules/note/gate.hcl":   `variable "text" { type = string };` + inGate("task = var.text"),
		"mod ules/ticket/rules.md": "rules", "tickets/a.md": "A", "tickets/b.md": "B",
	})
	file, err := hclconfig.Load(dir, hclconfig.Options{Environ: []string{"GATEKEEPER_VAR_word=set", "GATEKEEPER_VAR_text=never"}})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "gates", describeGates(file.Gates, func(g *gate.Gate) string { return string(g.Task) }), []string{
		"ticket.a.inner.g given A rules", "ticket.a.g rules", "ticket.b.inner.g own B rules", "ticket.b.g rules", "once.g set",
	})
	g := file.Gates[0]
	read := []string{"mod ules/note/gate.hcl", "mod ules/ticket/gate.hcl", "mod ules/ticket/rules.md", "tickets/a.md", "tickets/b.md"}
	equal(t, "recorded", slices.Sorted(maps.Keys(g.Config.Files)), read)
	equal(t, "protected", strings.ReplaceAll(strings.Join(g.Config.Reads, ","), dir+"/", ""), strings.Join(read, ","))
	equal(t, "variables", slices.Collect(maps.Keys(g.Config.Variables)), []string{"word"})
	equal(t, "where commands start", []string{g.Config.Path, g.Source.Dir}, []string{dir + "/gate.hcl", ""})

	names, err := hclconfig.Files(dir)
	equal(t, "files to format", fmt.Sprint(names, err), fmt.Sprintf("[%[1]s/gate.hcl %[1]s/mod ules/ticket/gate.hcl %[1]s/mod ules/note/gate.hcl] <nil>", dir))
}

func TestWhichHostAGateGets(t *testing.T) {
	docker := func(name, lines string) string { return `host "docker" "` + name + `" {;` + lines + `;};` }
	a, b := docker("a", `image = "a"`), docker("b", `image = "b"`)
	each := docker("each", `for_each = { x = "1", y = "2" };image = "i:${each.value}"`)
	call := func(lines string) string { return `module "m" {;source = "./m";` + lines + `;}` }
	for _, c := range []struct{ root, module, want string }{
		{call(""), inGate(""), "m.g local"},
		{a + call(""), inGate(""), "m.g docker.a a"},
		{a + b + call("host = host.docker.b"), inGate(""), "m.g docker.b b"},
		{a + call(""), b + inGate(""), "m.g docker.m.b b"},
		{a + call("host = host.docker.a"), b + inGate("host = host.docker.b"), "m.g docker.a a"},
		{call(`for_each = toset(["x", "y"]);v = each.key`), `variable "v" {};` + docker("h", "image = var.v") + inGate(""), "m.x.g docker.m.x.h x, m.y.g docker.m.y.h y"},
		{each + call(`for_each = toset(["x", "y"]);host = host.docker.each[each.key]`), inGate(""), "m.x.g docker.each.x i:1, m.y.g docker.each.y i:2"},
		{each + inGate(`for_each = toset(["y"]);host = host.docker.each[each.key]`), "", "g.y docker.each.y i:2"},
	} {
		file := loadAll(t, testkit.Files{"gate.hcl": c.root, "m/gate.hcl": c.module})
		got := describeGates(file.Gates, func(g *gate.Gate) string { return g.Host.Ref() + " " + g.Host.Image })
		equal(t, c.root, strings.Join(got, ", "), c.want)
	}
	gates, err := loadAll(t, testkit.Files{"gate.hcl": each + inGate(`host = host.docker.each.y`)}).Select(nil, "docker.each.x")
	if err != nil || gates[0].Host.Image != "i:1" {
		t.Errorf("--host gave %+v, %v", gates, err)
	}
}

// TestMistakesWithModules holds each mistake to one message, at its file and line.
func TestMistakesWithModules(t *testing.T) {
	call := func(lines string) string { return `module "m" {;source = "./m";` + lines + `;};` }
	calling := func(source string) string { return `;;module "n" {;source = ` + source + `;}` }
	number := `variable "n" {;type = number;validation {;condition = var.n > 0;};};` + inGate("")
	each := `host "docker" "m" {;for_each = toset(["h"]);image = "i";};`
	for _, c := range [][3]string{
		{call(""), calling(`"../"`), `m/gate.hcl:4:10: error: module "n" makes a cycle: gate.hcl calls m/gate.hcl calls gate.hcl`},
		{call(""), calling(`"./"`), `m/gate.hcl:4:10: error: module "n" makes a cycle: m/gate.hcl calls m/gate.hcl`},
		{call(""), calling(`"./self"`), `m/gate.hcl:4:10: error: module "n" makes a cycle`},
		{call(""), calling(`"./none"`), `m/gate.hcl:4:10: error: module "n": cannot read none/gate.hcl: no such file`},
		{calling(`"../.."`), "", `gate.hcl:4:10: error: module "n": cannot read ../../gate.hcl: it is outside`},
		{calling(`"example.com/m"`), "", `gate.hcl:4:10: error: source: "example.com/m" is not a local folder`},
		{calling(`"./${path.root}"`), "", `gate.hcl:4:10: error: source must be a constant`},
		{`module "m" {}`, "", `gate.hcl:1:1: error: module needs source`},
		{call(`n = 1;for_each = toset(["a", "b"]);nn = 1`), number, `gate.hcl:5:1: error: module "m" has no variable "nn"`},
		{call(``), number, `gate.hcl:1:1: error: module "m" needs the argument "n"`},
		{call(`n = null`), number, `gate.hcl:1:1: error: module "m" needs the argument "n"`},
		{call(`n = "x"`), number, `gate.hcl:3:5: error: this value does not fit variable "n"`},
		{call(`for_each = { a = 1, b = 0 };n = each.value`), number, `gate.hcl:4:5: error: module "m.b" does not allow this value for "n"`},
		{call(`n = var.none`), number, `gate.hcl:3:5: error: there is no variable "none"`},
		{call(`limits {}`), inGate(""), `gate.hcl:3:1: error: unexpected "limits" block`},
		{call(``), `variable "host" { default = 1 };` + inGate(""), `m/gate.hcl:1:1: error: a module's variable cannot be called "host"`},
		{call(``), `;gate {`, `m/gate.hcl:2:6: error: unclosed configuration block`},
		{call(``), ``, `m/gate.hcl:1:1: error: the file declares no gate`},
		{`variable "v" { default = "x" };` + call(``), inGate("task = var.v"), `m/gate.hcl:2:8: error: there is no variable "v"`},
		{call(`for_each = {}`), inGate("tusk = 1"), `m/gate.hcl:2:1: error: unsupported argument`},
		{call(``) + strings.Replace(inGate(""), `"g"`, `"M"`, 1), inGate(""), `gate.hcl:5:1: error: module "m" is already declared on line 1`},
		{each + call(``), inGate(""), `gate.hcl:5:1: error: the file declares several hosts, so the module must choose one`},
		{each + call(`host = host.docker.m`), inGate(""), `gate.hcl:7:8: error: host must refer to one host`},
		{each + call(`host = host.docker.m["x"]`), inGate(""), `gate.hcl:7:8: error: host.docker.m has no "x"`},
		{each + call(``), `host "docker" "h" { image = "j" };` + inGate(""), `m/gate.hcl:1:1: error: the host docker.m.h is already declared at gate.hcl:1`},
	} {
		dir := inFolder(t, testkit.Files{"gate.hcl": c[0], "m/gate.hcl": c[1]})
		if err := os.Symlink(".", filepath.Join(dir, "m/self")); err != nil {
			t.Fatal(err)
		}
		_, err := hclconfig.Load(dir, hclconfig.Options{})
		found, _ := errors.AsType[hclconfig.Diagnostics](err)
		found = slices.DeleteFunc(found, func(d hclconfig.Diagnostic) bool { return d.Severity == hclconfig.Warning })
		if len(found) != 1 || !strings.HasPrefix(strings.ReplaceAll(found[0].Headline(), dir+"/", ""), c[2]) {
			t.Errorf("want only %s, got:\n%v", c[2], err)
		}
	}
}

func TestModulesCannotMultiplyWithoutBound(t *testing.T) {
	chain := func(depth int, lines string) string {
		files := testkit.Files{strings.Repeat("m/", depth) + "gate.hcl": `module "m" {;source = "./leaf";for_each = {};}`, strings.Repeat("m/", depth) + "leaf/gate.hcl": inGate("")}
		for i := range depth {
			files[strings.Repeat("m/", i)+"gate.hcl"] = `module "m" {;source = "./m";` + lines + `;}`
		}
		return inFolder(t, files)
	}
	_, err := hclconfig.Load(chain(16, ""), hclconfig.Options{})
	wantError(t, err, "nested more than 16 deep")
	_, err = hclconfig.Load(chain(12, `for_each = { a = 1, b = 2, c = 3, d = 4 }`), hclconfig.Options{})
	wantError(t, err, "at most 10000")
	_, err = hclconfig.Load(chain(3, `for_each = { `+strings.Repeat("k", 100)+` = 1 }`), hclconfig.Options{})
	wantError(t, err, "name has at most 220 characters")
}

func TestAnEmptyModuleLeavesOnlyAWarning(t *testing.T) {
	file := loadAll(t, testkit.Files{
		"gate.hcl":   `module "m" {;source = "./m";for_each = {};v = each.value;};` + inGate(""),
		"m/gate.hcl": `variable "v" {};host "docker" "h" { image = var.v };` + inGate("for_each = var.v"),
	})
	equal(t, "what is left", fmt.Sprint(gateNames(file.Gates), file.Hosts, file.Empty), "[g] [] [m]")
}

func TestOnlyASelectedGateNeedsItsFiles(t *testing.T) {
	named := func(name, body string) string { return strings.Replace(inGate(body), `"g"`, `"`+name+`"`, 1) }
	dir := inFolder(t, testkit.Files{
		"gate.hcl": `locals {;lost = file("none");upper = upper(local.lost);};` +
			named("fine", `task = try(file("none"), "fallback")`) +
			named("task", `task_file = "none"`) +
			named("local", `task = local.upper`) +
			named("template", `task = templatefile("t.tpl", {})`) +
			named("assert", `assert "a" { condition = patch.text != local.lost }`) +
			named("keys", `for_each = jsondecode(file("none"))`) +
			named("each", `for_each = toset(["here", "gone"]);task_file = each.key`) +
			`module "m" {;source = "./m";for_each = toset(["here", "gone"]);text = file(each.key);};module "absent" { source = "./none" }`,
		"m/gate.hcl": `variable "text" {};` + inGate("task = var.text"), "here": "text", "t.tpl": `${file("none")}`,
	})
	for pattern, want := range map[string]string{
		"fine": "fine", "each.here": "each.here", "m.here": "m.here.g", "f*e": "fine", "m.h*": "m.here.g", "each.*ere": "each.here",
		"task": "", "local": "", "template": "", "assert": "", "keys": "", "keys.a": "", "each": "", "m.gone.g": "", "m.*.g": "", "absent.g": "", "*": "", "*.here": "",
	} {
		file, err := hclconfig.Load(dir, hclconfig.Options{Gates: []string{pattern}})
		if want == "" {
			wantError(t, err, "no such file")
			continue
		}
		if err != nil {
			t.Fatalf("%s: %v", pattern, err)
		}
		equal(t, "whole gates", gateNames(file.Gates), []string{"fine", "each.here", "m.here.g"})
		gates, err := file.Select([]string{pattern}, "")
		equal(t, pattern, fmt.Sprint(gateNames(gates), err), "["+want+"] <nil>")
	}
	_, err := tryLoad(t, named("a", "")+named("b", "task_file = \"none\"\ntusk = 1"), hclconfig.Options{Gates: []string{"a"}})
	wantError(t, err, "unsupported argument")
}
