package verdict

import (
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
)

func TestWhoIsToBlame(t *testing.T) {
	down := func(host string) func(*record.Step) {
		return func(s *record.Step) { s.Unreachable = []gate.Connection{{Host: host, Port: 443}} }
	}
	fullDisk := func(s *record.Step) { s.DiskFull = true }
	noMemory := func(s *record.Step) { s.OutOfMemory = true }
	exit := func(code int) func(*record.Step) { return func(s *record.Step) { s.ExitCode = code } }
	overLimit := func(code int) func(*record.Step) {
		return func(s *record.Step) {
			s.PassedLimit = gate.Memory
			s.ExitCode = code
		}
	}
	offline := func(d time.Duration, timedOut bool) func(*record.Step) {
		return func(s *record.Step) {
			s.Offline = d
			s.TimedOut = timedOut
		}
	}
	const outOfTime = -1
	late := exit(outOfTime)
	for _, tc := range []struct {
		change string // agent, patch or cold
		role   plan.Role
		kind   gate.Kind
		how    func(*record.Step) // the step also fails
		want   string
	}{
		{"agent", plan.Proof, gate.KindSetup, exit(1), "setup_failed"},
		{"agent", plan.Proof, gate.KindSetup, down("registry.test"), "unreachable"},
		{"agent", plan.Proof, gate.KindSetup, down("a.wild.test"), "setup_failed"},
		{"agent", plan.Proof, gate.KindSetup, down("api.test"), "setup_failed"},
		{"agent", plan.Proof, gate.KindCheck, down("api.test"), "unreachable"},
		{"agent", plan.Work, gate.KindSetup, down("registry.test"), "unreachable"},
		{"agent", plan.Work, gate.KindRed, down("api.test"), "not_red"},
		{"agent", plan.Work, gate.KindAgent, down("api.test"), "agent_failed"},
		{"agent", plan.Work, gate.KindAgent, offline(time.Second, false), "agent_failed"},
		{"agent", plan.Work, gate.KindAgent, offline(time.Minute, false), "connection_lost"},
		{"agent", plan.Proof, gate.KindCheck, offline(time.Minute, false), "check_failed"},
		{"agent", plan.Proof, gate.KindCheck, offline(time.Minute, true), "connection_lost"},
		{"agent", plan.Proof, gate.KindCheck, fullDisk, "host"},
		{"agent", plan.Proof, gate.KindCheck, noMemory, "host"},
		{"agent", plan.Proof, gate.KindCheck, exit(137), "check_failed"},
		{"agent", plan.Work, gate.KindAgent, noMemory, "host"},
		{"agent", plan.Work, gate.KindRed, noMemory, "not_red"},
		{"agent", plan.Work, gate.KindRed, exit(137), "not_red"},
		{"agent", plan.Work, gate.KindSetup, overLimit(0), "setup_blocked"},
		{"agent", plan.Work, gate.KindSetup, overLimit(137), "setup_blocked"},
		{"agent", plan.Work, gate.KindRed, overLimit(0), "not_red"},
		{"agent", plan.Work, gate.KindRed, overLimit(137), "not_red"},
		{"agent", plan.Work, gate.KindAgent, overLimit(0), "resource_limit"},
		{"agent", plan.Work, gate.KindAgent, overLimit(137), "resource_limit"},
		{"agent", plan.Proof, gate.KindSetup, overLimit(0), "resource_limit"},
		{"agent", plan.Proof, gate.KindSetup, overLimit(137), "resource_limit"},
		{"agent", plan.Proof, gate.KindCheck, overLimit(0), "resource_limit"},
		{"agent", plan.Proof, gate.KindCheck, overLimit(137), "resource_limit"},
		{"agent", plan.Work, gate.KindSetup, late, "setup_blocked"},
		{"agent", plan.Work, gate.KindRed, late, "not_red"},
		{"agent", plan.Work, gate.KindAgent, late, "wall_clock"},
		{"agent", plan.Proof, gate.KindSetup, late, "wall_clock"},
		{"patch", plan.Red, gate.KindSetup, late, "setup_blocked"},
		{"patch", plan.Red, gate.KindRed, late, "not_red"},
		{"patch", plan.Proof, gate.KindSetup, late, "wall_clock"},
		{"cold", plan.Proof, gate.KindSetup, late, "wall_clock"},
	} {
		g := blameGate(tc.change)
		rec := passing(g)
		step := stepOf(rec, tc.role, tc.kind)
		step.ExitCode = 1
		step.Room = gate.WorkRoom
		if tc.role == plan.Proof {
			step.Room = gate.ProofRoom
		}
		if tc.how(step); step.ExitCode == outOfTime {
			step.Finished = false
			rec.Errors = []gate.Reason{{Code: gate.WallClock}}
		}
		endAt(rec, step)
		v := Judge(g, rec, sampleEvidence)
		if codes(v.Reasons) != tc.want || v.Reasons[0].Log != step.Log {
			t.Errorf("%s, %s %+v: got %#v, want %s", tc.change, tc.role, *step, v.Reasons, tc.want)
		}
	}
}

func blameGate(change string) *gate.Gate {
	g := &gate.Gate{
		Policy: gate.DefaultPolicy(), Setups: []gate.Command{{Name: "s"}},
		Checks:  []gate.Check{{Command: gate.Command{Name: "c"}, RedBefore: change != "cold"}},
		Network: gate.Network{Setup: []string{"registry.test", "*.wild.test"}, Check: []string{"api.test"}, Agent: []string{"api.test"}},
	}
	switch change {
	case "agent":
		g.Agent = &gate.Agent{}
	case "patch":
		g.Patch = &gate.Patch{}
	}
	return g
}

func TestWhatFailsAfterABlockedSetupIsNotTheCommitsFault(t *testing.T) {
	g := blameGate("cold")
	g.Setups = append(g.Setups, gate.Command{Name: "later"})
	g.Asserts = []gate.Assert{{Name: "never"}}
	rec := passing(g)
	steps := rec.Rooms[0].Steps
	for i := range steps {
		steps[i].ExitCode = 1
	}
	if got := codes(Judge(g, rec, sampleEvidence).Reasons); got != "setup_failed setup_failed check_failed assert_failed" {
		t.Errorf("with nothing down, got %s", got)
	}
	steps[0].Unreachable = []gate.Connection{{Host: "registry.test", Port: 443}}
	if v := Judge(g, rec, sampleEvidence); codes(v.Reasons) != "unreachable" || v.Checks[0].Outcome != "failed" {
		t.Errorf("with the registry down, got %+v", v)
	}
}

func TestTroubleThatBrokeNothingChangesNothing(t *testing.T) {
	g := blameGate("agent")
	rec := passing(g)
	stepOf(rec, plan.Work, gate.KindRed).ExitCode = 128 + 11
	stepOf(rec, plan.Proof, gate.KindSetup).Unreachable = []gate.Connection{{Host: "registry.test", Port: 443}}
	stepOf(rec, plan.Proof, gate.KindCheck).OutOfMemory = true
	if v := Judge(g, rec, sampleEvidence); v.Verdict != gate.Pass || codes(v.Warnings) != "exit_code_only" {
		t.Errorf("got %+v", v)
	}
}

// A server that a setup left running may be killed during a step that still succeeds.
func TestAKillForMemoryExplainsLaterFailuresInItsRoom(t *testing.T) {
	g := blameGate("agent")
	for _, c := range []struct {
		killedIn  plan.Role
		checkExit int
		want      gate.Verdict
	}{
		{plan.Proof, 1, gate.Blocked},
		{plan.Proof, 0, gate.Pass},
		{plan.Work, 0, gate.Blocked}, // The red run proves nothing.
	} {
		rec := passing(g)
		stepOf(rec, c.killedIn, gate.KindSetup).OutOfMemory = true
		stepOf(rec, plan.Proof, gate.KindCheck).ExitCode = c.checkExit
		if v := Judge(g, rec, sampleEvidence); v.Verdict != c.want {
			t.Errorf("%+v: got %s for %s", c, v.Verdict, codes(v.Reasons))
		}
	}
	rec := passing(g)
	stepOf(rec, plan.Work, gate.KindAgent).OutOfMemory = true
	stepOf(rec, plan.Proof, gate.KindCheck).ExitCode = 1
	if v := Judge(g, rec, sampleEvidence); v.Verdict != gate.Fail {
		t.Errorf("a kill in another room excused the check: %s", codes(v.Reasons))
	}
}
