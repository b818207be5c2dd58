package receipt

import (
	"slices"

	"gatekeeper/internal/gate"
)

// Exit codes of apply.
const (
	ExitPass        = 0
	ExitFail        = 1
	ExitBlocked     = 2
	ExitUnconfirmed = 3
)

// ExitCode is the exit code of a run. The order is 3, 1, 2, 0, so that
// retrying on 2 never hides a FAIL.
func ExitCode(results []*Result) int {
	has := func(f func(*Result) bool) bool { return slices.ContainsFunc(results, f) }
	switch {
	case has(func(r *Result) bool { return !r.Teardown.Confirmed }):
		return ExitUnconfirmed
	case has(func(r *Result) bool { return r.Verdict == gate.Fail }):
		return ExitFail
	case len(results) == 0 || has(func(r *Result) bool { return r.Verdict != gate.Pass }):
		return ExitBlocked
	}
	return ExitPass
}
