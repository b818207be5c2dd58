package hclconfig_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

// doubling returns locals in which each is made of the one before it, written as X.
func doubling(first, next string) string {
	src := "variable \"u\" {}\nlocals {\na0 = " + first + "\n"
	for i := range 60 {
		src += fmt.Sprintf("a%d = %s\n", i+1, strings.ReplaceAll(next, "X", fmt.Sprintf("local.a%d", i)))
	}
	return src + "}\n" + inGate("")
}

func TestCostlyExpressionsAreRefused(t *testing.T) {
	const work = "limit of 128 MiB"
	const megabyte = `format("%1000000s", "")`
	local := func(expr string) string { return "locals {\na = " + expr + "\n}\n" + inGate("") }
	loops := func(list string) string {
		return strings.ReplaceAll(`[for a in L : [for b in L : [for c in L : 1]]]`, "L", list)
	}
	thousand := "[" + strings.Repeat("1,", 1000) + "]"
	for name, c := range map[string]struct{ src, want string }{
		"setproduct":       {local(`setproduct(range(1000), range(1000), range(1000))`), work},
		"indent":           {local(`indent(9e9, "a\nb")`), work},
		"nested for":       {local(loops("range(1000)")), work},
		"inside try":       {local(`try(indent(9e9, "a\nb"), "")`), work},
		"in a default":     {"variable \"v\" {\ndefault = " + loops(thousand) + "\n}\n" + inGate(""), work},
		"in an assertion":  {inGate("assert \"a\" {\ncondition = indent(9e9, \"\") == patch.text\n}"), work},
		"in a template":    {local(`templatefile("loops.tpl", {})`), work},
		"format width":     {local(`format("%9000000000s", "")`), work},
		"format precision": {local(`format("%.9000000000f", 1)`), work},
		"format again":     {local(`format("` + strings.Repeat("%[1]s", 5000) + `", ` + megabyte + `)`), work},
		"formatlist":       {local(`formatlist("%9000000s", range(1000))`), work},
		"join":             {local(`join(` + megabyte + `, range(1000))`), work},
		"replace":          {local(`replace(` + megabyte + `, " ", ` + megabyte + `)`), work},
		"split":            {local(`split("", indent(9e6, "\n"))`), work},
		"range":            {local(`range(1e9)`), "1024"},
		"huge number":      {local(`tostring(1e600000000)`), work},
		"deep JSON":        {local(`jsondecode(replace(` + megabyte + `, " ", "["))`), work},
		"doubled text":     {doubling(`"ab"`, `"${X}${X}"`), work},
		"doubled list":     {doubling(`[1]`, `[X, X]`), work},
		"doubled type":     {doubling(`[1]`, `var.u ? [X, X] : [X, X]`), work},
		"sum":              {local("1" + strings.Repeat("+1", 500_000)), "2000 operators"},
		"negation":         {local(strings.Repeat("!", 2_000_000) + "true"), "2000 operators"},
		"indexes":          {local("a" + strings.Repeat("[a]", 3000)), "2000 operators"},
		"directives":       {local(`"` + strings.Repeat("%{if true}", 3000) + `"`), "2000 operators"},
		"100,000 keys":     {inGate(`for_each = toset(flatten([for a in range(100) : formatlist("k${a}-%d", range(1000))]))`), work},
		"11,000 keys":      {inGate(`for_each = toset(split(",", join(",", [for a in range(11) : join(",", formatlist("k${a}-%d", range(1000)))])))`), "at most 10000 gates"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := folder(t)
			testkit.Write(t, dir, "loops.tpl", "%{for a in range(1000)}%{for b in range(1000)}${indent(1e5, \"\\n\")}%{endfor}%{endfor}")
			_, err := hclconfig.Load(testkit.Write(t, dir, "gate.hcl", c.src), hclconfig.Options{Inspect: true})
			wantError(t, err, c.want)
			if found, _ := errors.AsType[hclconfig.Diagnostics](err); len(found) != 1 {
				t.Errorf("got %d messages, want one", len(found))
			}
		})
	}
	var memory runtime.MemStats
	if runtime.ReadMemStats(&memory); memory.Sys > 1<<30 {
		t.Errorf("the process grew to %d MiB", memory.Sys>>20)
	}
}

func TestALargeForEachLoads(t *testing.T) {
	src := `locals { tasks = { for i in range(1000) : "k${i}" => "echo ${i}" } }` + "\n" +
		inGate("for_each = local.tasks\nsetup \"s\" { run = local.tasks[each.key] }")
	file, err := tryLoad(t, src, hclconfig.Options{Inspect: true})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "gates", len(file.Gates), 1000)
}

func TestAnAssertionHasABudgetOfItsOwn(t *testing.T) {
	eval := load(t, inGate("assert \"a\" {\ncondition = can(indent(patch.lines_added, \"\\n\"))\n}")).Gates[0].Asserts[0].Eval
	for _, lines := range []int{1 << 30, 1, 1 << 30, 1} {
		var facts gate.Facts
		facts.Patch.LinesAdded = lines
		if ok, _, err := eval(&facts); ok != (lines == 1) || (err == nil) != ok {
			t.Errorf("with %d lines: %v, %v", lines, ok, err)
		}
	}
}
