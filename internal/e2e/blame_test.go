//go:build linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// warnsOf requires a warning with this code and these words.
func warnsOf(code gate.Code, words string) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, _ *project, r *receipt.Result) {
		t.Helper()
		if !slices.ContainsFunc(r.Warnings, func(w gate.Reason) bool { return w.Code == code && strings.Contains(w.Message+w.Hint, words) }) {
			t.Errorf("no warning %s says %q: %#v", code, words, r.Warnings)
		}
	}
}

// surprises returns a receipt's warnings, but for the one that every PASS of a plain check gets.
func surprises(r *receipt.Result) []gate.Reason {
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(w gate.Reason) bool { return w.Code == gate.ExitCodeOnly })
}

func TestTheChangeIsNotBlamedForWhatItDidNotDo(t *testing.T) {
	testkit.Tool(t, "curl", "curl")
	var registry *httptest.Server
	registry = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { registry.Listener.Close() }))
	t.Cleanup(registry.Close)
	const red, dead = "red_before = true", `curl -f --noproxy "" http://127.0.0.1:1`
	tell(t,
		story{name: "the registry goes down between the rooms", agent: goodAgent, want: because(gate.Unreachable), steps: "setup:get=0 agent:agent=0 setup:get=22",
			more: fmt.Sprintf("network { setup = [%q] }\n", registry.Listener.Addr()) + hclCommand("setup", "get", "curl -f --noproxy '' -H 'Connection: close' "+registry.URL)},
		story{name: "an outage is not red", agent: goodAgent, more: `network { check = ["127.0.0.1:1"] }`, checks: hclCheck(isFixed+" || "+dead, red), want: because(gate.NotRed)},
		story{name: "an outage that breaks nothing", more: `network { check = ["127.0.0.1:1"] }`, checks: hclCheck(dead + " || true"), then: warnsOf(gate.Unreachable, "127.0.0.1")},
		story{name: "a cold gate goes on after an outage", more: `network { setup = ["127.0.0.1:1"] }` + "\n" + hclCommand("setup", "a", dead) + hclCommand("setup", "b", "false"),
			want: because(gate.Unreachable), steps: "setup:a=22 setup:b=1 check:unit=1"},
		story{name: "the wall clock ends in the first setup", agent: goodAgent, limits: `wall_clock = "2s"`, more: hclCommand("setup", "a", hangs), want: because(gate.SetupBlocked)},
		story{name: "a killed run is not red", agent: goodAgent, checks: hclCheck(isFixed+" || kill -KILL $$", red), want: because(gate.NotRed)},
		story{name: "a crash is red", agent: goodAgent, checks: hclCheck(isFixed+" || kill -SEGV $$", red), steps: "red:unit=139 agent:agent=0 check:unit=0"},
	)
}

func TestAFullDiskOnTheHostIsNotTheChangesFault(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]story{
		"while the patch is applied": {change: testkit.Files{"app.txt": "fixed\n", "zeros": string(make([]byte, 32<<20))}},
		"while the patch is taken":   {agent: goodAgent + "head -c 10M /dev/urandom > noise"},
		"in a check":                 {checks: hclCheck("head -c 32M /dev/zero > zeros")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := s.project(t)
			cmd := p.command("apply", "--out", p.Out)
			cmd.Path = testkit.Tool(t, "unshare", "util-linux")
			cmd.Args = append([]string{"unshare", "--mount", "--propagation=private", "sh", "-ec", `mount -t tmpfs -o size=16m none "$TMPDIR"; exec "$0" "$@"`}, cmd.Args...)
			p.launch(cmd).ends(gate.BadHost)
		})
	}
}

func TestARunDoesNotWarnOfItsOwnEvidence(t *testing.T) {
	t.Parallel()
	p := story{checks: hclCheck("true")}.project(t)
	p.Out = filepath.Join(p.Dir, "evidence")
	if warnings := p.run("apply", "--out", "evidence").ends().Warnings; len(warnings) > 0 {
		t.Errorf("got %#v", warnings)
	}
}

func TestASecretInTheTaskOrAVariableIsMasked(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-91ab"
	hcl := strings.Replace(story{agent: goodAgent + `grep -qF "$TOKEN" "$TASK_PATH"`}.hcl("g"), "Fix app.txt.", "Log in with ${var.password}.", 1)
	p := story{files: testkit.Files{"gate.hcl": `variable "password" { type = string }` + "\n" + hcl}, env: []string{"TOKEN=" + secret}}.project(t)
	result := p.apply("--var", "password="+secret).ends()
	for _, file := range append(slices.Collect(maps.Keys(result.Files)), receipt.FileReceipt) {
		if strings.Contains(p.evidence("g", file), secret) {
			t.Errorf("%s holds the secret", file)
		}
	}
	evidenceHolds(receipt.FileTask, "Log in with ***.")(t, p, result)
}

func TestWhatTheProofRoomShows(t *testing.T) {
	const report = `mkdir -p out/$n; echo "<testsuite><testcase name='$n'/></testsuite>" > out/$n/r.xml`
	tell(t,
		story{name: "the fingerprint comes before the checks", files: testkit.Files{"go.sum": "pinned\n"}, more: hclCommand("setup", "drift", "echo other > go.sum") +
			hclAssert("same", fmt.Sprintf(`fingerprint["lock_go.sum"] == "%x"`, sha256.Sum256([]byte("pinned\n")))),
			checks: hclCheck("echo pinned > go.sum"), want: because(gate.AssertFailed), says: []string{`assert "same" failed`}},
		story{name: "and is what the setups left", files: testkit.Files{"go.sum": "pinned\n"}, checks: hclCheck("echo other > go.sum"),
			more: hclAssert("same", fmt.Sprintf(`fingerprint["lock_go.sum"] == "%x"`, sha256.Sum256([]byte("pinned\n"))))},
		story{name: "a step changes a forbidden file", agent: goodAgent, files: testkit.Files{"expected": "1\n"}, policy: `forbidden_paths = ["expected"]`,
			checks: hclCheck("echo 2 > expected"), then: warnsOf(gate.CheckoutChanged, `"expected"`)},
		story{name: "exit codes alone", agent: goodAgent, then: warnsOf(gate.ExitCodeOnly, `tests "unit"`)},
		story{name: "the base commit", agent: goodAgent, more: "source { commit_patch = true }",
			checks: hclCheck(`test "$(git rev-parse HEAD^)" = "$GATE_BASE_SHA"; git diff --name-only "$GATE_BASE_SHA" HEAD | grep -x app.txt`)},
		story{name: "the gate's own variable wins", more: hclCommand("setup", "a", "echo GATE_BASE_SHA=mine >> $GATE_ENV"), checks: hclCheck(`test "$GATE_BASE_SHA" = mine`)},
		story{name: "reports are kept", checks: hclCheck("for n in a b; do "+report+"; done", `junit = "out/*/r.xml"`),
			then: evidenceHolds("reports/proof-check-unit/out/a/r.xml", "name='a'", "reports/proof-check-unit/out/b/r.xml", "name='b'")},
	)
}

func TestAnAgentBringsItsOwnRegressionTest(t *testing.T) {
	checks := hclCheck("for test in tests/*; do bash $test; done", "red_before = true", `red_with = ["tests/"]`)
	files := testkit.Files{"tests/old": "true\n"}
	tell(t,
		story{name: "red without its fix", agent: goodAgent + "echo '" + isFixed + "' > tests/new", files: files, checks: checks, steps: "agent:agent=0 red:unit=1 check:unit=0"},
		story{name: "green without its fix", agent: goodAgent + "echo true > tests/new", files: files, checks: checks, want: because(gate.NoRegressionTest)},
		story{name: "no test at all", agent: goodAgent, files: files, checks: checks, want: because(gate.NoRegressionTest), steps: "agent:agent=0"},
	)
}
