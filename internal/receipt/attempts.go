package receipt

import (
	"path"
	"strconv"

	"gatekeeper/internal/gate"
)

// FailedAttempt is an attempt after which the agent tried again.
type FailedAttempt struct {
	Attempt int           `json:"attempt"`
	Reasons []gate.Reason `json:"reasons"` // their logs are within [DirAttempt]
	Usage   gate.Usage    `json:"usage,omitzero"`
}

// DirAttempt returns where the evidence keeps a failed attempt.
func DirAttempt(n int) string { return path.Join(DirAttempts, strconv.Itoa(n)) }

// Resumed says that a receipt finishes an earlier run. That run's evidence is in [DirEarlier].
type Resumed struct {
	Run       string `json:"run"`        // in which the gate was first started
	AgentKept bool   `json:"agent_kept"` // the patch and the trace are those of an earlier run
}

// FirstRun returns the run that the gate belongs to, however often it was resumed.
func (r *Result) FirstRun() string {
	if r.Resumed != nil {
		return r.Resumed.Run
	}
	return r.Run
}
