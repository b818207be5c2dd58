// Package trace records what an agent does, from its own account and from the
// model's replies, and stops it at a banned command or the step limit.
package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/policy"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/shellmatch"
)

const (
	// overshoot is how many steps past the limit are still recorded. An agent
	// takes a moment to stop.
	overshoot = 1000
	maxBanned = 20 // messages kept
)

// Recorder writes trace.jsonl and gathers the facts of a trace. It is safe for
// concurrent use.
type Recorder struct {
	gate *gate.Gate
	mask *redact.Masker
	stop func(gate.Reason)

	mu       sync.Mutex
	out      io.Writer
	err      error // the first from out
	facts    gate.TraceFacts
	agent    counter
	model    counter
	file     agentFile
	stopped  []gate.Code
	due      []gate.Reason // for stop, once the lock is released
	finished bool
}

// counter counts what one source, the agent or the model, has reported.
type counter struct{ steps, bytes int }

// NewRecorder returns a recorder that writes masked steps to out. It calls stop
// at most once for each reason code, from the call that found the cause, which
// may be Finish.
func NewRecorder(out io.Writer, g *gate.Gate, mask *redact.Masker, stop func(gate.Reason)) *Recorder {
	return &Recorder{out: out, gate: g, mask: mask, stop: stop, file: agentFile{seen: map[lineKey]bool{}}}
}

// Model records a step that the broker saw, and reports whether it may reach
// the agent.
func (r *Recorder) Model(step gate.TraceStep) (allowed bool) {
	r.locked(func() {
		step.Source = gate.ByModel
		r.facts.Tokens = max(r.facts.Tokens, step.Tokens)
		allowed = r.record(&r.model, step)
	})
	return allowed
}

// Tokens records how many tokens the run has used so far.
func (r *Recorder) Tokens(total int) {
	r.locked(func() { r.facts.Tokens = max(r.facts.Tokens, total) })
}

// Finish takes in a last line that has no newline, and returns the facts. The
// error is from writing the trace. Nothing is recorded afterwards.
//
// The commands, which may be large, are kept only for a gate with assertions.
// They alone are not masked, so that a mask cannot hide one from a condition.
func (r *Recorder) Finish() (gate.TraceFacts, error) {
	r.locked(func() {
		r.endLine(true)
		r.finished = true
	})
	return r.facts, r.err
}

// locked runs f unless the recorder has finished. It calls stop after that, so
// that stop may block or use the recorder.
func (r *Recorder) locked(f func()) {
	r.mu.Lock()
	if !r.finished {
		f()
	}
	due := r.due
	r.due = nil
	r.mu.Unlock()
	for _, reason := range due {
		r.stop(reason)
	}
}

func (r *Recorder) halt(reason gate.Reason) {
	if !slices.Contains(r.stopped, reason.Code) {
		r.stopped = append(r.stopped, reason.Code)
		r.due = append(r.due, reason)
	}
}

func (r *Recorder) record(w *counter, step gate.TraceStep) (allowed bool) {
	limit := r.gate.Limits.Steps
	if r.overLimit(w) {
		return false
	}
	if w.bytes += len(step.Tool) + len(step.Args) + len(step.Text); w.bytes > gate.MaxTrace {
		r.traceTooLarge()
		return false
	}
	w.steps++
	r.facts.Present = true
	r.facts.Steps = max(r.facts.Steps, w.steps)
	commands := shellmatch.Commands(step)
	if step.Banned = shellmatch.Banned(r.gate.Policy.BannedCommands, step); step.Banned != "" {
		where := fmt.Sprintf("step %d", w.steps)
		if len(commands) == 0 {
			where += ", going by its words,"
		}
		r.banned(where, step.Banned, strings.Join(commands, "; ")+step.Text)
	}
	if len(r.gate.Asserts) > 0 {
		r.facts.Commands = append(r.facts.Commands, commands...)
		if step.Source == gate.ByModel && step.Text != "" { // a program or keystrokes, which may run anything
			r.facts.Commands = append(r.facts.Commands, step.Text)
		}
	}
	r.write(step)
	if w.steps > limit {
		r.halt(gate.Reasonf(gate.StepLimit, "the agent went past its limit of %d steps", limit).
			WithHint("narrow the task, or raise limits.steps"))
	}
	return step.Banned == "" && w.steps <= limit
}

// overLimit reports whether a source is so far past a limit that it is ignored, and notes that in the facts.
func (r *Recorder) overLimit(w *counter) bool {
	over := w.steps-overshoot >= r.gate.Limits.Steps || w.bytes > gate.MaxTrace
	r.facts.Cut = r.facts.Cut || over
	return over
}

func (r *Recorder) banned(where, entry, text string) {
	message := fmt.Sprintf("%s runs the banned command %q: %s", where, entry, r.excerpt(text))
	if len(r.facts.Banned) < maxBanned {
		r.facts.Banned = append(r.facts.Banned, message)
	}
	r.halt(gate.Reason{Code: gate.BannedCommand, Message: message, Hint: policy.BannedHint})
}

func (r *Recorder) traceTooLarge() {
	r.tooLarge(fmt.Sprintf("the trace is larger than %d MiB", gate.MaxTrace>>20))
}

func (r *Recorder) tooLarge(problem string) {
	if !r.facts.TooLarge {
		r.facts.TooLarge = true
		r.facts.Problem = problem
		r.halt(gate.Reason{Code: gate.NoTrace, Message: problem, Hint: "leave file contents and command output out of the trace"})
	}
}

// excerpt masks before it cuts, since half a secret would not be found.
func (r *Recorder) excerpt(text string) string { return fmt.Sprintf("%.200q", r.mask.String(text)) }

func (r *Recorder) write(step gate.TraceStep) {
	if step.Time.IsZero() {
		step.Time = time.Now()
	}
	step.Time = step.Time.UTC()
	step.Tool = r.mask.String(step.Tool)
	step.Text = r.mask.String(step.Text)
	step.Args = r.maskJSON(step.Args)
	enc := json.NewEncoder(r.out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(step); err != nil && r.err == nil {
		r.err = fmt.Errorf("write %s: %w", receipt.FileTrace, err)
	}
}

// maskJSON masks a value. What is then no longer JSON, as when the secret was a
// number, is kept as a string.
func (r *Recorder) maskJSON(value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return nil
	}
	masked := strings.ToValidUTF8(r.mask.String(string(value)), "\ufffd")
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(masked)) == nil {
		// Without its spaces it may spell a secret that it did not before.
		if masked = r.mask.String(compact.String()); json.Valid([]byte(masked)) {
			return json.RawMessage(masked)
		}
	}
	quoted, _ := json.Marshal(masked) // cannot fail on a string
	return quoted
}
