package gate

import (
	"errors"
	"fmt"
	"slices"
)

// Verdict is the outcome of a gate. The zero verdict is Blocked.
type Verdict int

// The verdicts.
const (
	Blocked Verdict = iota // gatekeeper could not tell
	Fail                   // the change is at fault
	Pass
)

var verdictNames = []string{"blocked", "fail", "pass"}

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText implements [encoding.TextMarshaler].
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *Verdict) UnmarshalText(text []byte) error {
	i := slices.Index(verdictNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a verdict: use pass, fail or blocked", text)
	}
	*v = Verdict(i)
	return nil
}

// Code is the stable name of a reason or a warning.
type Code string

// Reasons for FAIL.
const (
	CheckFailed      Code = "check_failed"
	SetupFailed      Code = "setup_failed"
	AgentFailed      Code = "agent_failed"
	PatchRejected    Code = "patch_rejected"
	WallClock        Code = "wall_clock"
	StepLimit        Code = "step_limit"
	TokenLimit       Code = "token_limit"
	SecretInPatch    Code = "secret_in_patch"
	UnportableChange Code = "unportable_change"
	Drifted          Code = "drift"
	AssertFailed     Code = "assert_failed"
	PathNotAllowed   Code = "path_not_allowed"
	PathForbidden    Code = "path_forbidden"
	NoChange         Code = "no_change"
	NoTrace          Code = "no_trace"
	IdentityFile     Code = "identity_file"
	BannedCommand    Code = "banned_command"
	ServerLeft       Code = "server_left"
	SandboxPath      Code = "sandbox_path"
)

// Reasons for BLOCKED.
const (
	BadConfig      Code = "config" // such as a secret that is not set
	BadSource      Code = "source"
	BadHost        Code = "host"
	ConnectionLost Code = "connection_lost"
	Interrupted    Code = "interrupted"
	SetupBlocked   Code = "setup_blocked"
	AgentMissing   Code = "agent_missing"
	NotRed         Code = "not_red"
	BadModel       Code = "model"
	Flaky          Code = "flaky"
	NoChecks       Code = "no_checks"
	Unfinished     Code = "unfinished"
)

// Verdict is what a reason with this code makes of a gate.
func (c Code) Verdict() Verdict {
	switch c {
	case BadConfig, BadSource, BadHost, ConnectionLost, Interrupted, SetupBlocked,
		AgentMissing, NotRed, BadModel, Flaky, NoChecks, Unfinished:
		return Blocked
	}
	return Fail
}

// Reason says why a gate did not pass, or warns about one that may have. It is
// also an error, so that any layer can name the code of its own failure.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"` // what to do next
	Log     string `json:"log,omitempty"`  // the log of the step at fault, within the evidence
}

// Reasonf makes a reason with a formatted message.
func Reasonf(code Code, format string, args ...any) Reason {
	return Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint returns r with advice on what to do next.
func (r Reason) WithHint(format string, args ...any) Reason {
	r.Hint = fmt.Sprintf(format, args...)
	return r
}

func (r Reason) Error() string { return r.Message }

// ReasonOf turns err into a reason, keeping the code and hint of one that it
// wraps. Any other error gets the fallback code.
func ReasonOf(err error, fallback Code) Reason {
	r, ok := errors.AsType[Reason](err)
	if !ok {
		r.Code = fallback
	}
	r.Message = err.Error()
	return r
}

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
	case has(func(r *Result) bool { return r.Verdict == Fail }):
		return ExitFail
	case len(results) == 0 || has(func(r *Result) bool { return r.Verdict != Pass }):
		return ExitBlocked
	}
	return ExitPass
}
