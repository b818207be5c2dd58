package verdict

import (
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
)

func retryingGate(checks ...gate.Check) *gate.Gate {
	return &gate.Gate{Agent: &gate.Agent{}, Attempts: 3, Policy: gate.DefaultPolicy(), Checks: checks}
}

var plainCheck = gate.Check{Command: gate.Command{Name: "c"}}

func failedFor(codes ...gate.Code) receipt.FailedAttempt {
	var failed receipt.FailedAttempt
	for _, code := range codes {
		failed.Reasons = append(failed.Reasons, gate.Reason{Code: code})
	}
	return failed
}

func TestWhichAttemptsAreFollowedByAnother(t *testing.T) {
	used := failedFor(gate.CheckFailed)
	for name, c := range map[string]struct {
		change func(*gate.Gate, *record.Record)
		codes  []gate.Code
		want   bool
	}{
		"a pass":            {},
		"a failed check":    {codes: []gate.Code{gate.CheckFailed}, want: true},
		"too many steps":    {codes: []gate.Code{gate.StepLimit}, want: true},
		"an outage":         {codes: []gate.Code{gate.Unreachable}},
		"tampering":         {codes: []gate.Code{gate.CheckFailed, gate.TestsTampered}},
		"a banned command":  {codes: []gate.Code{gate.BannedCommand}},
		"an identity file":  {codes: []gate.Code{gate.IdentityFile}},
		"a secret":          {codes: []gate.Code{gate.SecretInPatch}},
		"the last one":      {codes: []gate.Code{gate.CheckFailed}, change: func(_ *gate.Gate, r *record.Record) { r.Earlier = append(r.Earlier, used) }},
		"a lost connection": {codes: []gate.Code{gate.CheckFailed}, change: func(_ *gate.Gate, r *record.Record) { r.Errors = failedFor(gate.ConnectionLost).Reasons }},
		"a token is left":   {codes: []gate.Code{gate.CheckFailed}, change: func(g *gate.Gate, _ *record.Record) { g.Limits.Tokens = 101 }, want: true},
		"no token is left":  {codes: []gate.Code{gate.CheckFailed}, change: func(g *gate.Gate, _ *record.Record) { g.Limits.Tokens = 100 }},
		"no money is left": {codes: []gate.Code{gate.CheckFailed}, change: func(g *gate.Gate, _ *record.Record) {
			g.Model = &gate.Model{Price: &gate.Price{Output: 1e6}}
			g.Limits.Cost = 100
		}},
	} {
		g := retryingGate(plainCheck)
		rec := passing(g)
		rec.Earlier = []receipt.FailedAttempt{used}
		rec.Spent.Output = 100
		if c.change != nil {
			c.change(g, rec)
		}
		if got := MayRetry(g, rec, Result{Reasons: failedFor(c.codes...).Reasons}); got != c.want {
			t.Errorf("after %s, another attempt: %v", name, got)
		}
	}
}

func TestWhatMustFinishExcuses(t *testing.T) {
	stop := func(code gate.Code) func(*record.Step, *record.Agent) {
		return func(s *record.Step, a *record.Agent) {
			s.Finished = false
			s.Stopped = true
			a.Stops = failedFor(code).Reasons
		}
	}
	for name, c := range map[string]struct {
		end             func(*record.Step, *record.Agent)
		strict, lenient string
	}{
		"an exit code":      {func(*record.Step, *record.Agent) {}, "agent_failed", ""},
		"its timeout":       {func(s *record.Step, _ *record.Agent) { s.TimedOut = true }, "agent_failed", ""},
		"its steps":         {stop(gate.StepLimit), "step_limit", ""},
		"its tokens":        {stop(gate.TokenLimit), "token_limit", ""},
		"its money":         {stop(gate.CostLimit), "cost_limit", ""},
		"a banned command":  {stop(gate.BannedCommand), "banned_command", "banned_command"},
		"a missing command": {func(s *record.Step, _ *record.Agent) { s.ExitCode = 127 }, "agent_missing", "agent_missing"},
		"its memory":        {func(s *record.Step, _ *record.Agent) { s.PassedLimit = gate.Memory }, "resource_limit", "resource_limit"},
		"a model that is down": {func(s *record.Step, a *record.Agent) {
			s.TimedOut = true
			a.ModelTrouble = &gate.Reason{Code: gate.BadModel}
		}, "model", "model"},
	} {
		for mustFinish, want := range map[bool]string{true: c.strict, false: c.lenient} {
			g := retryingGate(plainCheck)
			g.Agent.MustFinish = &mustFinish
			rec := passing(&gate.Gate{Agent: &gate.Agent{}, Checks: g.Checks})
			step := stepOf(rec, plan.Work, gate.KindAgent)
			step.Room = gate.WorkRoom
			step.ExitCode = exitKilled
			c.end(step, rec.Agent)
			v := Judge(g, rec, sampleEvidence)
			if codes(v.Reasons) != want || strings.Contains(codes(v.Warnings), "agent_unfinished") != (want == "") {
				t.Errorf("after %s, with must_finish = %v: %+v %+v", name, mustFinish, v.Reasons, v.Warnings)
			}
			if blocked := v.Verdict == gate.Blocked; AgentEnded(g, rec) == blocked {
				t.Errorf("after %s it is %s, and its end is on record: %v", name, v.Verdict, blocked)
			}
		}
	}
}

func TestWhoIsToBlameForTheWallClockBeforeTheAgentRuns(t *testing.T) {
	g := retryingGate(testsCheck("c", gate.Tests{}))
	outOfTime := func(rec *record.Record) string {
		rec.Source = &record.Source{}
		rec.Errors = failedFor(gate.WallClock).Reasons
		return codes(Judge(g, rec, sampleEvidence).Reasons)
	}
	earlier := []receipt.FailedAttempt{failedFor(gate.CheckFailed)}
	if got := outOfTime(&record.Record{Earlier: earlier, SharesClock: true}); got != "wall_clock" {
		t.Errorf("an earlier attempt used the time, and the reasons are %s", got)
	}
	start := record.Start{Earlier: earlier, Work: workOf(passing(g))}
	if got := outOfTime(start.Resume(false)); got != "setup_blocked" {
		t.Errorf("a resumed run had a new clock, and the reasons are %s", got)
	}
}

func TestFeedbackHoldsTheEndOfALog(t *testing.T) {
	g := retryingGate(plainCheck)
	rec := passing(g)
	stepOf(rec, plan.Proof, gate.KindCheck).ExitCode = 1
	evidence := fstest.MapFS{receipt.FilePatch: {}, "check-c": {Data: []byte("its start\n" + strings.Repeat("é\n", 1<<20) + "its\x00end\xff\n")}}
	got := Feedback(g, rec, Judge(g, rec, evidence), nil, evidence)
	if !strings.Contains(got, `check "c" failed: exit 1`) || !strings.Contains(got, "end") || strings.Contains(got, "its start") || strings.Contains(got, "\x00") || !utf8.ValidString(got) || len(got) > 20<<10 {
		t.Errorf("got %d bytes: %.300q", len(got), got)
	}
}

func TestFeedbackNamesOnlyVisibleTests(t *testing.T) {
	g := retryingGate(testsCheck("hides", gate.Tests{Hidden: []string{"tests/hidden"}}), testsCheck("all", gate.Tests{}), plainCheck)
	rec := passing(g)
	for _, room := range rec.Rooms {
		for i, s := range room.Steps {
			if s.Kind != gate.KindBefore && s.Kind != gate.KindCheck {
				continue
			}
			room.Steps[i].ExitCode = 1
			if s.Report == nil {
				continue
			}
			report := results("!bug", "!cases[leak]", "!table/leak", "!leakH", "old")
			report.Tests = append(report.Tests, testreport.Test{Class: "unknown", Name: "leak", Failed: true})
			if s.Kind == gate.KindCheck {
				report.Tests = append(report.Tests, results("!forged leak").Tests...)
				report.Tests[0].Native = "leak"
				report.Tests[0].Message = "leak"
			}
			room.Steps[i].Report = report
		}
	}
	evidence := fstest.MapFS{receipt.FilePatch: {}, "check-c": {Data: []byte("leak")}, "check-all": {Data: []byte("leak")}}
	got := Feedback(g, rec, Judge(g, rec, evidence), []string{"app", "tests/a"}, evidence)
	if strings.Contains(got, "leak") || strings.Count(got, `"a.bug", "a.cases", "a.table"`+"\n") != 2 || !strings.Contains(got, `check "c" failed`) {
		t.Errorf("got:\n%s", got)
	}
}

func TestWorkIsMaskedOnlyWhereNoRuleReadsIt(t *testing.T) {
	work := workOf(passing(retryingGate(plainCheck)))
	work.Agent.Trace.Commands = []string{"secret"}
	work.Agent.Trace.Banned = []string{"secret"}
	data, _ := work.Encode(func(s string) string { return strings.ReplaceAll(s, "secret", "***") })
	read, err := record.DecodeWork(data)
	if err != nil || read.Agent.Trace.Commands[0] != "secret" || read.Agent.Trace.Banned[0] != "***" || work.Agent.Trace.Banned[0] != "secret" {
		t.Errorf("%v: %s", err, data)
	}
	for _, damage := range [][2]string{{`"Listeners"`, `"Servers"`}, {`"Format":1`, `"Format":2`}} {
		if _, err := record.DecodeWork([]byte(strings.Replace(string(data), damage[0], damage[1], 1))); err == nil {
			t.Errorf("it reads a record with %s", damage[1])
		}
	}
}
