package verify

import (
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

func TestAPassMustComeFromAnAttemptThatWasAllowed(t *testing.T) {
	g := &gate.Gate{Attempts: 2, Checks: []gate.Check{{Command: gate.Command{Name: "c"}}}}
	for _, c := range []struct {
		attempt int
		earlier []gate.Code
		follows bool
	}{
		{0, nil, true}, // an older receipt
		{2, []gate.Code{gate.CheckFailed}, true},
		{2, nil, false},
		{2, []gate.Code{gate.TestsTampered}, false},
		{3, []gate.Code{gate.CheckFailed, gate.CheckFailed}, false},
	} {
		r := &receipt.Result{
			Verdict: gate.Pass, Attempt: c.attempt,
			Steps:  []receipt.Step{{Kind: gate.KindCheck, Name: "c"}},
			Checks: []receipt.CheckResult{{Name: "c", Outcome: receipt.CheckPassed}},
		}
		for _, code := range c.earlier {
			r.FailedAttempts = append(r.FailedAttempts, receipt.FailedAttempt{Reasons: []gate.Reason{{Code: code}}})
		}
		if why := contradiction(g, r); (why == "") != c.follows {
			t.Errorf("attempt %d after %v: %q", c.attempt, c.earlier, why)
		}
	}
}
