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

// VerdictOf weighs a gate's reasons. One that blames the change outweighs any
// that only says gatekeeper could not tell.
func VerdictOf(reasons []Reason) Verdict {
	switch {
	case len(reasons) == 0:
		return Pass
	case slices.ContainsFunc(reasons, func(r Reason) bool { return r.Code.Verdict() == Fail }):
		return Fail
	}
	return Blocked
}
