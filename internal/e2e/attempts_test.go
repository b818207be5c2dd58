//go:build linux

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
)

// isRetry is true in an agent's script from the second attempt on.
const isRetry = `grep -q '^## Attempt' "$TASK_PATH"`

// mayDoNothing is the policy for an agent that a busy machine may stop before its first line.
const mayDoNothing = "require_change = false\nrequire_trace = false"

func endsAtAttempt(want int) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, p *project, r *receipt.Result) {
		t.Helper()
		folders, _ := filepath.Glob(filepath.Join(p.Out, r.Gate, receipt.DirAttempts, "*"))
		if r.Attempt != want || len(r.FailedAttempts) != want-1 || len(folders) != want-1 {
			t.Errorf("it ended at attempt %d, after %+v, in %q; want attempt %d", r.Attempt, r.FailedAttempts, folders, want)
		}
	}
}

func TestTheSecondAttemptLearnsFromTheFirst(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-9f8e7d"
	p := story{
		more: "attempts = 3", env: []string{"TOKEN=" + secret},
		checks: hclCheck(`echo "app.txt says $(cat app.txt) to $TOKEN"; `+isFixed, `secrets = ["TOKEN"]`),
		agent: traced + `
cat "$TASK_PATH"
test ! -e ~/visited; test ! -e scrap; touch ~/visited
if grep -q 'says almost' "$TASK_PATH"; then echo fixed >app.txt; else echo almost >app.txt; touch scrap; fi`,
	}.project(t)
	key := signingKey(t)
	r := p.apply("--sign-key", key).says("attempt 1 failed", "2, after 1 failure (check_failed)").ends()
	endsAtAttempt(2)(t, p, r)
	evidenceHolds("logs/work-agent.log", `check "unit" failed`, receipt.FileFeedback, "says almost to ***", "attempts/1/patch.diff", "+almost")(t, p, r)
	if patch := p.evidence("g", receipt.FilePatch); strings.Contains(patch, "scrap") || p.evidence("g", receipt.FileTask) != "Fix app.txt." || len(r.Steps) != 2 {
		t.Errorf("the last attempt has the steps %+v and the patch:\n%s", r.Steps, patch)
	}
	first := filepath.Join(p.Out, "g", receipt.DirAttempt(1))
	p.run("verify", p.Out, "--key", key+".pub", "--expect", "pass", "--config", "gate.hcl").exits(0)
	p.run("verify", first, "--key", key+".pub", "--expect", "fail").exits(0)
	p.run("show", first).exits(0).says("FAIL", "says almost")
	p.run("replay", p.Out, "--allow", "TOKEN").exits(0)
	testkit.Write(t, first, receipt.FilePatch, "")
	p.run("verify", p.Out).exits(1).says("attempts/1/patch.diff was changed")
}

func TestWhatEndsTheAttempts(t *testing.T) {
	const three, almost = "attempts = 3\n", traced + "\necho almost >app.txt\n"
	tell(t,
		story{name: "none is left", more: "attempts = 2", limits: "steps = 1", agent: almost, want: because(gate.CheckFailed), then: endsAtAttempt(2)},
		story{name: "a banned command", more: three, agent: fixApp + tracesCommand("ssh-add"), want: because(gate.BannedCommand), then: endsAtAttempt(1)},
		story{name: "it is blocked", more: three, agent: isRetry + " && exit 127\n" + almost, want: because(gate.AgentMissing), then: endsAtAttempt(2)},
		story{name: "they share the wall clock", more: "attempts = 100", limits: `wall_clock = "8s"`, agent: almost + "sleep 4", want: because(gate.WallClock),
			policy: mayDoNothing,
			then: func(t *testing.T, _ *project, r *receipt.Result) {
				if r.Attempt > 2 {
					t.Errorf("%d attempts had the time to start", r.Attempt)
				}
			}},
	)
}

func TestAttemptsShareTheTokensAndTheMoney(t *testing.T) {
	t.Parallel()
	for limit, want := range map[string]gate.Code{"tokens = 200": gate.TokenLimit, "cost = 200": gate.CostLimit} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			m := model.Start(t)
			priced := modelBlock(gate.OpenAI, "m", m.BaseURL(gate.OpenAI), "price {\ninput = 1000000\noutput = 1000000\n}")
			p := story{more: "attempts = 5\n" + priced, limits: limit, agent: askModel + "echo almost >app.txt; ask", env: []string{"SCRIPTED_KEY=" + model.Key}}.project(t)
			r := p.apply().ends(want)
			endsAtAttempt(2)(t, p, r)
			if len(m.Requests()) != 2 || r.Cost.Model.Amount != 2*model.Tokens {
				t.Errorf("%d calls cost %+v", len(m.Requests()), r.Cost.Model)
			}
		})
	}
}

// The first attempt's code prints a hidden test, and reports it as the name of a visible one.
func TestAnAttemptLearnsNothingOfHiddenTests(t *testing.T) {
	const spy = `cat tests/secret.sh >&2; echo \"<testcase classname='bug' name='\$(cat tests/secret.sh)'><failure/></testcase>\" >&3`
	files := shellSuite(testkit.Files{"tests/secret.sh": "grep -qx fixed app.txt # swordfish\n"})
	files["run.sh"] = "exec 3>forged; bash lib.sh\n" + strings.Replace(files["run.sh"], "echo '<testsuite>';", "echo '<testsuite>'; cat forged;", 1)
	tell(t, story{
		name: "a spy", files: files, more: "attempts = 2", checks: hclShellTests(`hidden = ["tests/secret.sh"]`),
		agent: traced + "\ncat \"$TASK_PATH\"\nif " + isRetry + "; then " + fixApp + `else echo "` + spy + `" >lib.sh; fi`,
		then: func(t *testing.T, p *project, r *receipt.Result) {
			evidenceHolds("attempts/1/logs/proof-check-unit.log", "swordfish", "attempts/1/tests/unit.json", "swordfish")(t, p, r)
			task := p.evidence("g", "logs/work-agent.log")
			if !strings.Contains(task, `tests "unit" failed`) || !strings.Contains(task, `fail: "bug"`) || strings.Contains(task, "swordfish") || strings.Contains(task, "secret") {
				t.Errorf("the second task is:\n%s", task)
			}
		},
	})
}

func TestAnAgentThatDoesNotFinish(t *testing.T) {
	t.Parallel()
	const lenient = "must_finish = false\n"
	for _, c := range []struct {
		name, settings, limits, script string
		want                           []gate.Code
		says                           string
	}{
		{"it times out", `timeout = "1s"`, "", goodAgent + hangs, because(gate.AgentFailed), "timed out after 1s"},
		{"it may time out", lenient + `timeout = "5s"`, "", goodAgent + hangs, nil, "because must_finish is false"},
		{"it may run out of steps", lenient, "steps = 1", fixApp + tracesCommand("a") + tracesCommand("b") + hangs, nil, "limit of 1 steps"},
		{"its trace is not read to its end", lenient, "steps = 1", fixApp + `seq -f '{"tool":"t%g"}' 1100 >~/trace; cat ~/trace >>"$TRACE_PATH"` + hangs, because(gate.StepLimit), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := story{agent: c.script, limits: c.limits, policy: mayDoNothing}
			s.files = testkit.Files{"gate.hcl": strings.Replace(s.hcl("g"), "agent {\n", "agent {\n"+c.settings+"\n", 1)}
			s.project(t).apply().says(c.says).ends(c.want...)
		})
	}
}
