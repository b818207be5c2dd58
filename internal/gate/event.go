package gate

import "time"

// EventType says what an event reports.
type EventType string

// The events of a run, roughly in order.
const (
	GateStarted  EventType = "gate_started"
	Progress     EventType = "progress" // Message: what the gate waits for now, outside a step
	Warned       EventType = "warning"  // Warning
	StepStarted  EventType = "step_started"
	Output       EventType = "output" // Output: a masked piece of a step's log, or of the host's when Step is nil
	StepFinished EventType = "step_finished"
	GateWaiting  EventType = "gate_waiting"  // Message: how it went; only its shared host's teardown is still to come
	GateFinished EventType = "gate_finished" // Result and Evidence
)

// Event is something that happened in a run. Gates emit theirs concurrently.
type Event struct {
	Time     time.Time `json:"time"`
	Type     EventType `json:"type"`
	Gate     string    `json:"gate"` // empty for the run as a whole
	Message  string    `json:"message,omitempty"`
	Warning  *Reason   `json:"warning,omitempty"`
	Step     *Step     `json:"step,omitempty"`
	Output   []byte    `json:"-"` // valid only until the receiver returns
	Result   *Result   `json:"result,omitempty"`
	Evidence string    `json:"evidence,omitempty"` // the gate's folder
}
