package replay

import (
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

// ended is a result with one check, and these reasons.
func ended(outcome gate.Outcome, exit int, codes ...gate.Code) *gate.Result {
	r := &gate.Result{Gate: "g", Inputs: gate.Inputs{SHA: strings.Repeat("a", 40)}, Checks: []gate.CheckResult{{Name: "c", Outcome: outcome, ExitCode: exit}}}
	for _, code := range codes {
		r.Reasons = append(r.Reasons, gate.Reason{Code: code})
	}
	return r
}

func TestCompare(t *testing.T) {
	passed, failed := ended(gate.CheckPassed, 0), ended(gate.CheckBroke, 1, gate.CheckFailed)
	stopped := func(code gate.Code) *gate.Result { return ended(gate.CheckNotRun, -1, code) }
	for name, c := range map[string]struct {
		was, now *gate.Result
		want     gate.Verdict
	}{
		"passes again":           {passed, passed, gate.Pass},
		"fails again":            {failed, failed, gate.Pass},
		"fails now":              {passed, failed, gate.Fail},
		"passes now":             {failed, passed, gate.Fail},
		"is not found now":       {failed, ended(gate.CheckBroke, 127, gate.CheckFailed), gate.Fail},
		"is flaky now":           {passed, ended(gate.CheckFlaky, 1, gate.Flaky), gate.Fail},
		"setup fails again":      {stopped(gate.SetupFailed), stopped(gate.SetupFailed), gate.Pass},
		"setup fails now":        {passed, stopped(gate.SetupFailed), gate.Fail},
		"stops for another":      {stopped(gate.SetupFailed), stopped(gate.WallClock), gate.Fail},
		"has no host":            {stopped(gate.SetupFailed), stopped(gate.BadHost), gate.Blocked},
		"loses its host":         {passed, ended(gate.CheckPassed, 0, gate.ConnectionLost), gate.Blocked},
		"fails, then is stopped": {passed, ended(gate.CheckBroke, 1, gate.CheckFailed, gate.Interrupted), gate.Fail},
	} {
		if _, got := Compare(c.was, c.now); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRebuildRefuses(t *testing.T) {
	for want, spoil := range map[string]func(*gate.Gate, *gate.Result){
		"withheld":         func(_ *gate.Gate, r *gate.Result) { r.Patch = &gate.PatchSummary{Withheld: true} },
		"ran no check":     func(_ *gate.Gate, r *gate.Result) { r.Checks[0].Outcome = gate.CheckNotRun },
		"name of a gate":   func(_ *gate.Gate, r *gate.Result) { r.Gate = "../g" },
		"no commit id":     func(_ *gate.Gate, r *gate.Result) { r.Inputs.SHA = "refs/stash" },
		"different checks": func(g *gate.Gate, _ *gate.Result) { g.Checks = nil },
		"wall clock":       func(g *gate.Gate, _ *gate.Result) { g.Limits.WallClock = 1<<63 - 1 },
	} {
		g := &gate.Gate{Limits: gate.Limits{WallClock: 1}, Checks: []gate.Check{{Command: gate.Command{Name: "c"}}}}
		r := ended(gate.CheckPassed, 0)
		spoil(g, r)
		if _, _, err := Rebuild("/evidence", g, r, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
