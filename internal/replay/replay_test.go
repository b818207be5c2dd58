package replay

import (
	"reflect"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// ended is a result with one check, and these reasons.
func ended(outcome receipt.Outcome, exit int, codes ...gate.Code) *receipt.Result {
	r := &receipt.Result{Gate: "g", Inputs: receipt.Inputs{SHA: strings.Repeat("a", 40)}, Checks: []receipt.CheckResult{{Name: "c", Outcome: outcome, ExitCode: exit}}}
	for _, code := range codes {
		r.Reasons = append(r.Reasons, gate.Reason{Code: code})
	}
	return r
}

func TestCompare(t *testing.T) {
	passed, failed := ended(receipt.CheckPassed, 0), ended(receipt.CheckFailed, 1, gate.CheckFailed)
	stopped := func(code gate.Code) *receipt.Result { return ended(receipt.CheckNotRun, -1, code) }
	for name, c := range map[string]struct {
		was, now *receipt.Result
		want     gate.Verdict
	}{
		"passes again":           {passed, passed, gate.Pass},
		"fails again":            {failed, failed, gate.Pass},
		"fails now":              {passed, failed, gate.Fail},
		"passes now":             {failed, passed, gate.Fail},
		"is not found now":       {failed, ended(receipt.CheckFailed, 127, gate.CheckFailed), gate.Fail},
		"is flaky now":           {passed, ended(receipt.CheckFlaky, 1, gate.Flaky), gate.Fail},
		"setup fails again":      {stopped(gate.SetupFailed), stopped(gate.SetupFailed), gate.Pass},
		"setup fails now":        {passed, stopped(gate.SetupFailed), gate.Fail},
		"stops for another":      {stopped(gate.SetupFailed), stopped(gate.WallClock), gate.Fail},
		"has no host":            {stopped(gate.SetupFailed), stopped(gate.BadHost), gate.Blocked},
		"loses its host":         {passed, ended(receipt.CheckPassed, 0, gate.ConnectionLost), gate.Blocked},
		"fails, then is stopped": {passed, ended(receipt.CheckFailed, 1, gate.CheckFailed, gate.Interrupted), gate.Fail},
	} {
		if _, got := Compare(c.was, c.now); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRebuildRefuses(t *testing.T) {
	for want, spoil := range map[string]func(*gate.Gate, *receipt.Result){
		"withheld":         func(_ *gate.Gate, r *receipt.Result) { r.Patch = &gate.PatchSummary{Withheld: true} },
		"ran no check":     func(_ *gate.Gate, r *receipt.Result) { r.Checks[0].Outcome = receipt.CheckNotRun },
		"name of a gate":   func(_ *gate.Gate, r *receipt.Result) { r.Gate = "../g" },
		"no commit id":     func(_ *gate.Gate, r *receipt.Result) { r.Inputs.SHA = "refs/stash" },
		"different checks": func(g *gate.Gate, _ *receipt.Result) { g.Checks = nil },
		"wall clock":       func(g *gate.Gate, _ *receipt.Result) { g.Limits.WallClock = 1<<63 - 1 },
	} {
		g := &gate.Gate{Limits: gate.Limits{WallClock: 1}, Checks: []gate.Check{{Command: gate.Command{Name: "c"}}}}
		r := ended(receipt.CheckPassed, 0)
		spoil(g, r)
		if _, _, err := Rebuild("/evidence", g, r, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRebuildCarriesTestsBlocksAndCommitPatch(t *testing.T) {
	list := func(s string) []string { return []string{s} }
	block := &gate.Tests{
		Framework: "go", Paths: list("a"), MayChange: list("b"), Hidden: list("c"), HiddenPatch: "d",
		MustPass: list("e"), MustFail: list("f"), IgnoreOldFailures: true,
	}
	recorded := &gate.Gate{
		Source: gate.Source{CommitPatch: true}, Limits: gate.Limits{WallClock: 1},
		Checks: []gate.Check{{Command: gate.Command{Name: "c"}, Tests: block}},
	}
	g, _, err := Rebuild("/evidence", recorded, ended(receipt.CheckPassed, 0), Options{})
	if err != nil || !g.Source.CommitPatch || !reflect.DeepEqual(g.Checks[0].Tests, block) {
		t.Errorf("got %+v, %v", g, err)
	}
	if _, _, err := Rebuild("/evidence", recorded, ended(receipt.CheckNotRun, -1, gate.SetupFailed), Options{}); err == nil {
		t.Error("a run whose setup failed before any check can be replayed")
	}
}
