//go:build linux

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func TestARunWithNoTestProvesNothing(t *testing.T) {
	node := testkit.Tool(t, "node", "nodejs")
	if !strings.HasPrefix(node, "/usr/") {
		testkit.Missing(t, "a node in /usr, which rooms can see")
	}
	if exec.Command("/usr/bin/python3", "-c", "import pytest").Run() != nil {
		testkit.Missing(t, "pytest: install the Debian package python3-pytest")
	}
	const junit, red = `junit = "r.xml"`, "red_before = true"
	tell(t,
		story{name: "a Node file that exits early", agent: goodAgent + "echo 'process.exit(0)' > sum.js", want: because(gate.CheckFailed), says: []string{"no test ran"},
			files:  testkit.Files{"sum.test.js": "require('./sum'); require('node:test')('adds', () => { throw new Error() })"},
			checks: hclCheck("node --test --test-reporter=junit --test-reporter-destination=r.xml sum.test.js", junit, red)},
		story{name: "a file that pytest does not find", agent: goodAgent + "echo 'def test_it(): pass' > test_new.py", want: because(gate.NotRed),
			checks: hclCheck("python3 -m pytest --junitxml=r.xml test_new.py", junit, red)},
	)
}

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
