package receipt

import (
	"testing"

	"gatekeeper/internal/gate"
)

func TestExitCode(t *testing.T) {
	gone := Teardown{Confirmed: true}
	pass, fail, blocked := &Result{Verdict: gate.Pass, Teardown: gone}, &Result{Verdict: gate.Fail, Teardown: gone}, &Result{Teardown: gone}
	left := &Result{Verdict: gate.Pass}
	for i, tc := range []struct {
		results []*Result
		want    int
	}{
		{nil, 2}, {[]*Result{pass, pass}, 0}, {[]*Result{pass, blocked}, 2}, {[]*Result{blocked, fail, pass}, 1},
		{[]*Result{fail, blocked}, 1}, {[]*Result{left}, 3}, {[]*Result{fail, blocked, left}, 3},
	} {
		if got := ExitCode(tc.results); got != tc.want {
			t.Errorf("case %d: got %d, want %d", i, got, tc.want)
		}
	}
}
