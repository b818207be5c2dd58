//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// keepsTheWork is what every end of an agent that said "working" and fixed the bug must leave.
var keepsTheWork = evidenceHolds(receipt.FilePatch, "+fixed", receipt.FileTrace, `"ls"`, "logs/work-agent.log", "working")

const talkingAgent = goodAgent + "echo working\n"

func TestReasonCodes(t *testing.T) {
	tell(t,
		story{name: "pass", agent: talkingAgent, checks: hclCheck(isFixed, "red_before = true"), steps: "red:unit=1 agent:agent=0 check:unit=0", then: keepsTheWork},
		story{name: "check_failed", agent: talkingAgent, checks: hclCheck("seq 101 120; exit 3"), want: because(gate.CheckFailed),
			says: []string{`check "unit" failed`, "106", "120"}, then: keepsTheWork},
		story{name: "setup_failed", agent: talkingAgent, more: hclCommand("setup", "build", "grep broken app.txt"), want: because(gate.SetupFailed),
			steps: "setup:build=0 agent:agent=0 setup:build=1", then: keepsTheWork},
		story{name: "setup_failed in a cold gate", more: hclCommand("setup", "build", "false"), want: because(gate.SetupFailed, gate.CheckFailed), steps: "setup:build=1 check:unit=1"},
		story{name: "setup_blocked", agent: goodAgent, more: hclCommand("setup", "a", "exit 4") + hclCommand("setup", "b", "true"),
			want: because(gate.SetupBlocked), steps: "setup:a=4"},
		story{name: "setup_blocked by its timeout", agent: goodAgent, more: hclCommand("setup", "a", hangs, `timeout = "200ms"`),
			want: because(gate.SetupBlocked), says: []string{"timed out after 200ms"}},
		story{name: "agent_failed", agent: talkingAgent + "exit 5", want: because(gate.AgentFailed), steps: "agent:agent=5", then: keepsTheWork},
		story{name: "agent_failed by a signal", agent: talkingAgent + "kill -KILL $$", want: because(gate.AgentFailed), steps: "agent:agent=137"},
		story{name: "agent_missing", agent: "no-such-agent", want: because(gate.AgentMissing), steps: "agent:agent=127"},
		story{name: "agent_missing for want of the x bit", agent: "./app.txt", want: because(gate.AgentMissing), steps: "agent:agent=126"},
		story{name: "wall_clock", agent: talkingAgent + hangs, limits: `wall_clock = "8s"`, want: because(gate.WallClock), says: []string{"wall clock of 8s"}, then: keepsTheWork},
		story{
			name: "an allowed host is down", more: `network { check = ["127.0.0.1:1"] }`, checks: hclCheck(`curl -f --noproxy "" http://127.0.0.1:1`),
			want: because(gate.Unreachable), says: []string{"127.0.0.1 was allowed during check, but the host could not reach it"},
		},
		story{name: "wall_clock in a check", limits: `wall_clock = "2s"`, checks: hclCheck("trap 'exit 0' TERM INT HUP; sleep 3600 & wait"), want: because(gate.WallClock), says: []string{"1 failed"}},
		story{name: "step_limit", agent: talkingAgent + traced + "\n" + traced + hangs, limits: "steps = 2", want: because(gate.StepLimit),
			says: []string{"limit of 2 steps", "limits.steps"}, then: keepsTheWork},
		story{name: "step_limit on a last line with no newline", agent: goodAgent + `printf '{"tool":"x"}' >>"$TRACE_PATH"`, limits: "steps = 1", want: because(gate.StepLimit)},
		story{name: "exactly the step limit", agent: goodAgent + traced, limits: "steps = 2"},
		story{name: "patch_rejected", files: testkit.Files{"stale.diff": "--- a/app.txt\n+++ b/app.txt\n@@ -1 +1 @@\n-other\n+fixed\n"},
			more: `patch { file = "stale.diff" }`, want: because(gate.PatchRejected), says: []string{"does not apply"}},
		story{name: "unportable_change", agent: talkingAgent + "echo x > private.txt", files: testkit.Files{"private.txt": "y\n"},
			more: `source { exclude = ["private.txt"] }`, want: because(gate.UnportableChange), says: []string{"private.txt"}, then: keepsTheWork},
		story{name: "source", more: `source { sha = "no-such-ref" }`, want: because(gate.BadSource), says: []string{"no-such-ref"}},
		story{name: "host", files: testkit.Files{"gate.hcl": `host "local" "l" { tools = ["no-such-tool"] }` + "\n" + story{}.hcl("g")},
			want: because(gate.BadHost), says: []string{"no-such-tool"}},
		story{name: "config", agent: `echo "$TOKEN"`, env: []string{"TOKEN="}, want: because(gate.BadConfig), says: []string{"TOKEN"}},
	)
}

func TestBlockedCancelsOnlyItsOwnConsequences(t *testing.T) {
	flaky := hclCommand("check", "flaky", "mkdir /tmp/once", "repeat = 2")
	tell(t,
		story{name: "a missing agent's edit stands", agent: "touch .env; no-such-agent", want: because(gate.AgentMissing, gate.IdentityFile)},
		story{name: "a failed agent is blamed for it all", agent: "false", want: because(gate.AgentFailed, gate.NoChange, gate.NoTrace)},
		story{name: "flaky beside a failure", checks: flaky + hclCheck(isFixed), want: because(gate.CheckFailed, gate.Flaky)},
		story{name: "not red beside a broken rule", change: testkit.Files{"id_rsa": "x"}, checks: hclCheck("true", "red_before = true"), want: because(gate.IdentityFile, gate.NotRed)},
		story{name: "no checks beside an assertion", checks: hclCheck("true", `frozen = "slow"`), more: hclAssert("ran", `checks["unit"].exit_code == 0`),
			want: because(gate.AssertFailed, gate.NoChecks)},
		story{name: "assertions wait for a whole run", agent: "no-such-agent", more: hclAssert("big", "patch.lines_added > 0"), want: because(gate.AgentMissing)},
	)
}

func TestAnInterruptHidesNoFailureAndKeepsTheWork(t *testing.T) {
	t.Parallel()
	p := story{agent: talkingAgent + hangs}.project(t)
	run := p.startApply().await("working")
	if early := p.receipt("g"); early.Verdict != gate.Blocked || early.Reasons[0].Code != gate.Unfinished {
		t.Errorf("the receipt of a running gate is %+v", early)
	}
	keepsTheWork(t, p, run.signal(syscall.SIGINT).ends(gate.Interrupted))

	p = story{checks: hclCheck(isFixed) + hclCommand("check", "slow", "echo waiting"+hangs)}.project(t)
	result := p.startApply().await("waiting").signal(syscall.SIGTERM).ends(gate.CheckFailed, gate.Interrupted)
	checksEnd(receipt.CheckFailed, receipt.CheckNotRun)(t, p, result)
}

func TestExitCodeAcrossGates(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": story{checks: hclCheck("true", `frozen = "x"`)}.hcl("blocked") +
		story{checks: hclCheck("false")}.hcl("fail") + story{checks: hclCheck("true")}.hcl("pass")})
	p.apply().exits(receipt.ExitFail)
	for _, name := range []string{"blocked", "fail", "pass"} {
		if got := p.receipt(name).Verdict.String(); got != name {
			t.Errorf("gate %s is %s", name, got)
		}
	}
	p.apply("--gate", "pass", "--gate", "blocked").exits(receipt.ExitBlocked)
	p.apply("--gate", "pass").exits(receipt.ExitPass)
	p.apply("--gate", "none").exits(receipt.ExitBlocked)
}

func TestAGateThatCouldProveNothingIsRefused(t *testing.T) {
	t.Parallel()
	for says, hcl := range map[string]string{
		"allowed_paths": strings.Replace(story{agent: goodAgent}.hcl("g"), `allowed_paths = ["**"]`, "", 1),
		"run":           story{checks: hclCheck(" ")}.hcl("g"),
		"check":         story{checks: " "}.hcl("g"),
		"repeat":        story{checks: hclCheck("false", "repeat = 0")}.hcl("g"),
		"gate":          "",
		"4 MiB":         story{checks: hclCheck("true")}.hcl("g") + strings.Repeat("# padding\n", gate.MaxGateFile/10),
	} {
		newProject(t, testkit.Files{"gate.hcl": hcl}).apply().exits(receipt.ExitBlocked).says(says)
	}
}

// The names here reach only the room's own proxy and resolver, which refuse them.
func TestToolsAndTheProxy(t *testing.T) {
	testkit.Tool(t, "curl", "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
	t.Cleanup(server.Close)
	network := fmt.Sprintf("network { check = [%q] }\n", server.Listener.Addr())
	tell(t,
		story{name: "Node and the JVM are told of it", more: network, checks: hclCheck(`
			test "$NODE_USE_ENV_PROXY" = 1
			[[ $JAVA_TOOL_OPTIONS = *"-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=${HTTPS_PROXY##*:}"* ]]`)},
		story{name: "a tool that ignores it fails, and is told why", more: network, checks: hclCheck("exec 3<>/dev/tcp/direct.invalid/80"),
			want: because(gate.CheckFailed), says: []string{"direct.invalid", "proxy"}},
		story{name: "a denied host comes with the line that allows it", more: network, checks: hclCheck("curl -fsS http://denied.invalid"),
			want: because(gate.CheckFailed), says: []string{`"denied.invalid"]`}},
		story{name: "assertions see both lists", checks: hclCheck("curl -fsS --noproxy '' " + server.URL + " | grep served; curl -s http://denied.invalid"),
			more: network + hclAssert("allowed", `join(",", network.allowed) == "127.0.0.1"`) + hclAssert("quiet", "length(network.denied) == 0"),
			want: because(gate.AssertFailed), then: onlyRulesFail("assert.quiet")},
	)
}
