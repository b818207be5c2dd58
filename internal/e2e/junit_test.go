//go:build linux

package e2e

import (
	"testing"

	"gatekeeper/internal/gate"
)

func TestJUnitEntriesThatDifferBetweenRuns(t *testing.T) {
	// runner writes these testcases before and after the fix. The shell expands them.
	runner := func(red, green string) string {
		write := func(cases string) string { return `echo "<testsuite>` + cases + `</testsuite>" > r.xml` }
		return hclCheck("if "+isFixed+"; then "+write(green)+"; else "+write(red)+"; exit 1; fi", `junit = "r.xml"`, "red_before = true")
	}
	const (
		passes   = `<testcase classname='t.Calc' name='adds'/>`
		fails    = `<testcase classname='t.Calc' name='adds'><failure/></testcase>`
		hook     = `<testcase classname='' name='setUpClass (t.Calc)'><error/></testcase>`
		changing = `<testcase classname='t.Calc' name='finds[$RANDOM$RANDOM]'/>`
		coloured = `<testcase name='loads'><system-out>$(printf '\033')[31m &#27;[0m</system-out></testcase>`
	)
	tell(t,
		story{name: "a hook", change: fixedApp, checks: runner(hook, passes)},
		story{name: "a changing id", change: fixedApp, checks: runner(fails+changing, passes+changing)},
		story{name: "a test deleted after a colour code", change: fixedApp, checks: runner(coloured+fails, coloured),
			want: because(gate.CheckFailed), says: []string{"now absent"}},
	)
}
