//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// shellSuite is a project whose tests are shell scripts, with a runner that writes JUnit.
func shellSuite(more testkit.Files) testkit.Files {
	files := testkit.Files{
		"lib.sh":        "",
		"tests/bug.sh":  ". ./lib.sh; " + isFixed + "\n",
		"tests/fine.sh": "true\n",
		"run.sh": `{ echo '<testsuite>'; for test in tests/*.sh; do
			name=$(basename $test .sh); echo "<testcase classname='$name' name='$name'>"
			bash $test >&2 || { echo '<failure/>'; code=1; }; echo '</testcase>'
		done; echo '</testsuite>'; } > r.xml; exit $code`,
	}
	maps.Copy(files, more)
	return files
}

func hclShellTests(attributes ...string) string {
	return hclCommand("tests", "unit", "bash run.sh", append(attributes, `framework = "junit"`, `junit = "r.xml"`, `paths = ["tests/", "run.sh"]`, "red_before = true")...)
}

func proves(want ...receipt.Proof) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, _ *project, r *receipt.Result) {
		t.Helper()
		if !slices.Equal(r.Proof, want) {
			t.Errorf("the proof is %v, want %v", r.Proof, want)
		}
	}
}

func TestPinnedFiles(t *testing.T) {
	files, block := shellSuite(nil), hclShellTests()
	const rewrite = "echo true > tests/bug.sh"
	plants := func(code string) string { return fmt.Sprintf("%s\necho '%s' > lib.sh\n", traced, code) }
	tell(t,
		story{name: "a fix", files: files, agent: goodAgent, checks: block, steps: "before:unit=1 agent:agent=0 check:unit=0", then: proves(receipt.ProofExitCode, receipt.ProofTests)},
		story{name: "a fix with a new test", files: files, agent: goodAgent + "git mv tests/fine.sh tests/good.sh", checks: block,
			steps: "before:unit=1 agent:agent=0 check:unit=0 merged:unit=0", then: warnsOf(gate.TestsChanged, "fine")},
		story{name: "an edited test", files: files, agent: traced + "\n" + rewrite, checks: block, want: because(gate.CheckFailed), says: []string{"may_change"}},
		story{name: "a test that may change", files: files, agent: traced + "\n" + rewrite, checks: hclShellTests(`may_change = ["tests/bug.sh"]`)},
		story{name: "a setup of the change rewrites a test", files: files, agent: plants(rewrite), more: hclCommand("setup", "build", "bash lib.sh"), checks: block, want: because(gate.TestsTampered)},
		story{name: "an earlier check does", files: files, agent: plants(rewrite), checks: hclCommand("check", "lint", "bash lib.sh") + block, want: because(gate.TestsTampered)},
		story{name: "the tests themselves do", files: files, agent: goodAgent + plants("echo > tests/fine.sh"), checks: block,
			want: because(gate.TestsTampered)},
		story{name: "a formatter always does", files: files, agent: goodAgent, checks: hclCommand("check", "format", "echo >> tests/bug.sh") + block,
			steps: "before:unit=1 agent:agent=0 check:format=0 check:unit=0 before:format=0"},
		story{name: "no results on the untouched commit", files: shellSuite(testkit.Files{"run.sh": "exit 1"}), agent: goodAgent, checks: block, want: because(gate.BadConfig),
			steps: "before:unit=1", says: []string{"r.xml"}},
		story{name: "a cold gate", files: shellSuite(fixedApp), checks: strings.Replace(block, "red_before = true", "", 1), steps: "check:unit=0"},
	)
}

func TestRepeatAlsoRepeatsThePatchsOwnTests(t *testing.T) {
	tell(t, story{
		name: "it passes only once", files: shellSuite(nil), agent: goodAgent + "echo 'mkdir /tmp/once' > tests/new.sh",
		checks: hclShellTests("repeat = 2"), want: because(gate.Flaky), says: []string{"passed 1 of 2", "own test files"},
	})
}

func TestHiddenPatch(t *testing.T) {
	const read = `hidden_patch = file("tests.diff")`
	adds := func(line string) string { return "--- /dev/null\n+++ b/tests/more.sh\n@@ -0,0 +1 @@\n+" + line }
	crlf := testkit.Files{
		"tests/fine.sh": "true #\r\n",
		"tests.diff":    "--- a/tests/fine.sh\n+++ b/tests/fine.sh\n@@ -1 +1,2 @@\n true #\r\n+test $(tr -cd '\\r' < $0 | wc -c) = 2 #\r\n",
	}
	tell(t,
		story{name: "its failure is not an old one", files: shellSuite(testkit.Files{"tests.diff": adds("false\n")}), agent: goodAgent,
			checks: hclShellTests(read, "ignore_old_failures = true"), want: because(gate.CheckFailed), says: []string{"more"}},
		story{name: "it replaces a part of the change", files: shellSuite(testkit.Files{"tests.diff": adds("true\n--- a/lib.sh\n+++ b/lib.sh\n@@ -0,0 +1 @@\n+true\n")}),
			agent: goodAgent + "echo : > lib.sh", checks: hclShellTests(read), want: because(gate.BadConfig), says: []string{"lib.sh", "replaces"}},
		story{name: "it changes a file that has CRLF", files: shellSuite(crlf), agent: goodAgent, checks: hclShellTests(read)},
	)
}

func TestAReportThatIsNotWholeNeverPasses(t *testing.T) {
	var stories []story
	for cause, spoil := range map[string]string{
		"gave no test results": "rm r.xml",
		"cut short":            "truncate -s 60 r.xml",
		"not a JUnit report":   "echo '<html/>' > r.xml",
		"32 MiB":               "truncate -s 33M r.xml",
	} {
		stories = append(stories, story{
			name: cause, files: shellSuite(nil), agent: goodAgent, want: because(gate.CheckFailed), says: []string{cause},
			checks: strings.Replace(hclShellTests(), "bash run.sh", "bash run.sh\n"+spoil, 1),
		})
	}
	tell(t, stories...)
}

func TestAnAgentFindsNoByteOfAHiddenTest(t *testing.T) {
	const secret = "needle-5c1e"
	hiddenTest := isFixed + " # " + secret + "\n"
	// The agent looks in every file of its own, and in every object of its repository.
	search := `n=needle; n+=-5c1e
		find /opt/agent-gate "$HOME" /tmp /var/tmp /proc/self/environ -type f -readable -exec cat {} + > /dev/shm/all 2>/dev/null || true
		git cat-file --batch-all-objects --batch >> /dev/shm/all
		grep -qa broken /dev/shm/all
		if grep -qa $n /dev/shm/all || git ls-tree -r HEAD | grep more; then exit 9; fi
		echo true > tests/more.sh
	`
	noneInThePatch := func(t *testing.T, p *project, r *receipt.Result) {
		proves(receipt.ProofExitCode, receipt.ProofTests, receipt.ProofHidden)(t, p, r)
		if patch := p.evidence("g", receipt.FilePatch); strings.Contains(patch, secret) {
			t.Errorf("the patch is %s", patch)
		}
		evidenceHolds(receipt.FileTests("unit"), `"hidden":true,"before":"failed","after":"passed"`)(t, p, r)
	}
	diff := "--- /dev/null\n+++ b/tests/more.sh\n@@ -0,0 +1 @@\n+" + hiddenTest
	tell(t,
		story{name: "hidden", files: shellSuite(testkit.Files{"tests/more.sh": hiddenTest}), agent: search + goodAgent, checks: hclShellTests(`hidden = ["tests/more.sh"]`), then: noneInThePatch},
		story{name: "hidden_patch", files: shellSuite(testkit.Files{"tests.diff": diff}), agent: search + goodAgent, checks: hclShellTests(`hidden_patch = file("tests.diff")`), then: noneInThePatch},
		story{name: "the search would find it", files: shellSuite(testkit.Files{"tests/extra.sh": hiddenTest}), agent: goodAgent + search, checks: hclShellTests(), want: because(gate.AgentFailed), steps: "before:unit=1 agent:agent=9"},
		story{name: "a glob that hides nothing", files: shellSuite(nil), agent: goodAgent, checks: hclShellTests(`hidden = ["typo/"]`), want: because(gate.BadConfig), says: []string{"typo/"}},
	)
}
