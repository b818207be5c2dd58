// Package event is what a run reports while it goes on. Views print it.
package event

import (
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Type says what an event reports.
type Type string

// The events of a run, roughly in order.
const (
	GateStarted   Type = "gate_started"
	Progress      Type = "progress" // Message: what the gate waits for now, outside a step
	Warned        Type = "warning"  // Warning
	StepStarted   Type = "step_started"
	Output        Type = "output"         // Output: a masked piece of a step's log, or of the host's when Step is nil
	OutputDropped Type = "output_dropped" // Message: how much output a slow reader did not get
	StepFinished  Type = "step_finished"
	GateWaiting   Type = "gate_waiting"  // Message: how it went; only its shared host's teardown is still to come
	GateFinished  Type = "gate_finished" // Result and Evidence
	PassRates     Type = "pass_rates"    // the last of a run with trials, with the fields of trials.json
)

// Event is something that happened in a run. Gates emit theirs concurrently.
type Event struct {
	Time     time.Time       `json:"time"`
	Type     Type            `json:"type"`
	Gate     string          `json:"gate"` // empty for the run as a whole
	Message  string          `json:"message,omitempty"`
	Warning  *gate.Reason    `json:"warning,omitempty"`
	Step     *receipt.Step   `json:"step,omitempty"`
	Output   []byte          `json:"-"` // valid only until the receiver returns
	Result   *receipt.Result `json:"result,omitempty"`
	Evidence string          `json:"evidence,omitempty"` // the gate's folder
}
