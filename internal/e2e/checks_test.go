//go:build linux

package e2e

import (
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestCheckAttributes(t *testing.T) {
	const red = "red_before = true"
	frozen := hclCheck("true") + hclCommand("check", "costly", "false", `frozen = "costs money"`)
	withTest := testkit.Files{"app.txt": "fixed\n", "tests/new.sh": isFixed}
	const runTests = `for f in tests/*.sh; do bash "$f"; done`
	oldTest := testkit.Files{"tests/old.sh": "true"}
	tell(t,
		story{name: "all run, in order", checks: hclCommand("check", "z", "exit 2") + hclCommand("check", "a", "true") + hclCommand("check", "m", "no-such-command"),
			want: because(gate.CheckFailed), steps: "check:z=2 check:a=0 check:m=127"},
		story{name: "any line and any part of a pipe", checks: hclCommand("check", "line", "false\ntrue") + hclCommand("check", "pipe", "false | cat"),
			want: because(gate.CheckFailed), then: checksEnd(receipt.CheckFailed, receipt.CheckFailed)},
		story{name: "timeout", checks: hclCheck("trap 'exit 0' TERM INT HUP; sleep 3600 & wait", `timeout = "500ms"`) + hclCommand("check", "next", "true"),
			want: because(gate.CheckFailed), says: []string{"timed out after 500ms"}, then: checksEnd(receipt.CheckFailed, receipt.CheckPassed)},
		story{name: "command_timeout", limits: `command_timeout = "200ms"`, checks: hclCheck(hangs), want: because(gate.CheckFailed), says: []string{"timed out after 200ms"}},
		story{name: "secrets reach only their command", env: []string{"TOKEN=hunter2"},
			checks: hclCheck(`test "${#TOKEN}" = 7`, `secrets = ["TOKEN"]`) + hclCommand("check", "other", `test -z "${TOKEN+set}"`)},

		story{name: "red_before: green", agent: goodAgent, checks: hclCheck("true", red), want: because(gate.NotRed), steps: "red:unit=0"},
		story{name: "red_before: not found", agent: goodAgent, checks: hclCheck("no-such-command", red), want: because(gate.NotRed), steps: "red:unit=127"},
		story{name: "red_before: timed out", change: fixedApp, checks: hclCheck(isFixed+" || sleep 3600", red, `timeout = "200ms"`), want: because(gate.NotRed)},
		story{name: "red_before: still red", agent: traced + "; touch other", checks: hclCheck(isFixed, red), want: because(gate.CheckFailed)},
		story{name: "red_before: green with no change", agent: traced, policy: "require_change = false", checks: hclCheck("[[ $PWD = */proof/* ]]", red),
			want: because(gate.Flaky), then: checksEnd(receipt.CheckFlaky)},

		story{name: "red_with", files: oldTest, change: withTest, checks: hclCheck(runTests, red, `red_with = ["tests/"]`), steps: "red:unit=1 check:unit=0"},
		story{name: "red_with left out", files: oldTest, change: withTest, checks: hclCheck(runTests, red), want: because(gate.NotRed)},
		story{name: "red_with a test that proves nothing", change: testkit.Files{"app.txt": "fixed\n", "tests/new.sh": "true"},
			checks: hclCheck("test -f tests/new.sh; "+runTests, red, `red_with = ["tests/"]`), want: because(gate.NotRed)},
		story{name: "red_with matching nothing", change: withTest, checks: hclCheck("test -f tests/new.sh", red, `red_with = ["spec/"]`), want: because(gate.NotRed)},
		story{name: "red_with the whole patch", change: withTest, checks: hclCheck("[[ $PWD = */proof/* ]]", red, `red_with = ["**"]`), want: because(gate.Flaky)},

		story{name: "repeat", change: fixedApp, checks: hclCheck(isFixed, red, "repeat = 2"), steps: "red:unit=1 red:unit=1 check:unit=0 check:unit=0"},
		story{name: "repeat: flaky when green", checks: hclCheck("mkdir /tmp/once", "repeat = 3"), want: because(gate.Flaky), says: []string{"1 of 3"}},
		story{name: "repeat: flaky when red", change: fixedApp, checks: hclCheck("mkdir /tmp/once", red, "repeat = 2"), want: because(gate.Flaky), steps: "red:unit=0 red:unit=1"},

		story{name: "when_changed", change: testkit.Files{"src/a b.go": "x", "é.txt": "x"},
			checks: hclCheck(`diff "$CHANGED_FILES" <(printf '%s\n' 'src/a b.go' é.txt)`, `when_changed = ["*.go"]`) + hclCommand("check", "web", "false", `when_changed = ["web/"]`),
			then:   checksEnd(receipt.CheckPassed, receipt.CheckSkipped)},
		story{name: "when_changed skips them all", change: fixedApp, checks: hclCheck("true", `when_changed = ["web/"]`), want: because(gate.NoChecks)},
		story{name: "frozen", checks: frozen, says: []string{"1 skipped"}, then: evidenceHolds(receipt.FileReceipt, "frozen: costs money")},
		story{name: "--run-frozen", checks: frozen, args: []string{"--run-frozen"}, want: because(gate.CheckFailed)},
	)
}

func TestJUnitReports(t *testing.T) {
	const junit, passing = `junit = "report.xml"`, `<testsuite><testcase name="a"/></testsuite>`
	writes := func(xml string) string { return "echo '" + xml + "' > report.xml" }
	// Each file in tests is a test, and one that exits 77 is skipped.
	runner := hclCheck(`
		failed=0
		{
			echo '<testsuite>'
			for f in tests/*; do
				code=0; bash "$f" || code=$?
				case $code in 0) inner= ;; 77) inner='<skipped/>' ;; *) inner='<failure/>' failed=1 ;; esac
				echo "<testcase name=\"$PWD/$f\">$inner</testcase>"
			done
			echo '</testsuite>'
		} > report.xml
		exit $failed`, junit, "red_before = true")
	tests := testkit.Files{"tests/bug": isFixed, "tests/other": "true"}
	failed := because(gate.CheckFailed)
	tell(t,
		story{name: "red to green", files: tests, agent: goodAgent, checks: runner, then: func(t *testing.T, _ *project, r *receipt.Result) {
			if len(r.Patch.Paths) != 1 {
				t.Errorf("the red run's report is in the patch: %q", r.Patch.Paths)
			}
		}},
		story{name: "the failing test is deleted", files: tests, agent: traced + "; rm tests/bug", checks: runner, want: failed, says: []string{"now absent", "tests/bug"}},
		story{name: "the failing test is skipped", files: tests, agent: traced + "; echo exit 77 > tests/bug", checks: runner, want: failed, says: []string{"now skipped", "tests/bug"}},
		story{name: "no test ran", checks: hclCheck(writes("<testsuite/>"), junit), want: failed, says: []string{"no test ran"}},
		story{name: "a failure behind exit 0", checks: hclCheck(writes(`<testsuite><testcase name="a"><failure/></testcase></testsuite>`), junit), want: failed},
		story{name: "a committed report", files: testkit.Files{"report.xml": passing}, checks: hclCheck("true", junit), want: failed, says: []string{"wrote no report"}},
		story{name: "an earlier check's report", checks: hclCheck(writes(passing), junit) + hclCommand("check", "second", "true", junit),
			want: failed, then: checksEnd(receipt.CheckPassed, receipt.CheckFailed)},
		story{name: "a report that cannot be deleted", files: testkit.Files{"out/report.xml": passing}, more: hclCommand("setup", "lock", "chmod a-w out"),
			checks: hclCheck("true", `junit = "out/report.xml"`), want: failed},
		story{name: "a pipe", checks: hclCheck("mkfifo report.xml", junit), want: failed, says: []string{"not a regular file"}},
		story{name: "too large", checks: hclCheck("truncate -s 33M report.xml", junit), want: failed, says: []string{"32 MiB"}},
		story{name: "a secret that is also an XML word", env: []string{"TOKEN=test"}, checks: hclCheck(writes(passing), junit, `secrets = ["TOKEN"]`)},
		story{name: "from source.dir", files: testkit.Files{"sub/x": ""}, more: `source { dir = "sub" }`, checks: hclCheck(writes(passing), junit)},
	)
}
