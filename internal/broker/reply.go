package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gatekeeper/internal/gate"
)

// Limits on what the broker holds in memory.
const (
	maxRequest = 32 << 20
	maxHeld    = 2 * maxRequest // the bodies of all requests in flight
	maxReply   = 32 << 20       // a whole reply, or one event of a stream
	maxCalls   = 4096           // begun in one reply
)

var (
	errWithheld    = errors.New("the run has been stopped")
	errTooLong     = fmt.Errorf("it is longer than %d MiB", maxReply>>20)
	errOtherFormat = errors.New("it is not in the format of this API")
)

func unreadable(err error) error { return fmt.Errorf("cannot read it for the trace: %w", err) }

// reply is what has been read so far of one reply, in any format.
type reply struct {
	// sink is told the tokens that the reply has used so far, whether that count
	// is final, and the calls that have just become complete. It returns whether
	// they may be passed on.
	sink func(used gate.Usage, final bool, calls []gate.TraceStep) bool

	recognised bool   // it is in the expected format
	failure    string // an error that the endpoint reported within it, as JSON
	text       string // what the model said; not collected from streams
	events     int
	callBytes  int // of the input of its calls
	usage      gate.Usage
	metered    bool // the endpoint gave its final count of tokens
	ended      bool
	anthropic  anthropicUsage

	drafts []*draft
	seen   map[string]bool // calls that a format repeats
	ready  []gate.TraceStep
}

// draft is a call whose arguments arrive in pieces.
type draft struct {
	slot     [2]int // where the format puts it: choice and index
	id, tool string
	program  bool // the input is free text, so only the format can say where it ends
	input    []byte
	emitted  bool

	// The state of a scan for the end of the JSON in input.
	depth           int
	quoted, escaped bool
}

// report hands the calls that are ready to the sink.
func (r *reply) report() error {
	calls := r.ready
	r.ready = nil
	if !r.sink(r.usage, r.metered || r.ended, calls) {
		return errWithheld
	}
	return nil
}

// draft returns the call in a slot, beginning one if there is none.
func (r *reply) draft(slot [2]int) (*draft, error) {
	for _, d := range r.drafts {
		if d.slot == slot {
			return d, nil
		}
	}
	if len(r.drafts) == maxCalls {
		return nil, fmt.Errorf("it holds more than %d tool calls", maxCalls)
	}
	d := &draft{slot: slot}
	r.drafts = append(r.drafts, d)
	return d, nil
}

// extend adds a piece of a call's input. Clients run a call as soon as its
// arguments parse, without waiting for the format to close it, so that is
// when it is complete.
func (r *reply) extend(d *draft, piece string) error {
	if len(d.input)+len(piece) > gate.MaxTraceLine {
		return fmt.Errorf("a tool call is longer than %d MiB", gate.MaxTraceLine>>20)
	}
	for i := range len(piece) {
		c := piece[i]
		d.input = append(d.input, c)
		switch {
		case d.program:
		case d.escaped:
			d.escaped = false
		case d.quoted:
			d.escaped = c == '\\'
			d.quoted = c != '"'
		case c == '"':
			d.quoted = true
		case c == '{' || c == '[':
			d.depth++
		case c == '}' || c == ']':
			if d.depth--; d.depth == 0 {
				r.close(d)
			}
		}
	}
	return nil
}

// close ends a call with the input that it has, unless that has been done.
func (r *reply) close(d *draft) {
	input := string(d.input)
	if !d.emitted || strings.TrimSpace(input) != "" {
		r.call(d.id, d.tool, input, d.program)
	}
	*d = draft{slot: d.slot, id: d.id, tool: d.tool, program: d.program, emitted: true}
}

// closeAll ends every call, as a client may when the stream ends or breaks.
func (r *reply) closeAll() {
	for _, d := range r.drafts {
		r.close(d)
	}
}

// call notes a complete call. One with an id is noted once, however often the
// format repeats it, but again if it comes back changed.
func (r *reply) call(id, tool, input string, program bool) {
	step := gate.TraceStep{Source: gate.ByModel, Tool: tool}
	if tool == "" {
		step.Tool = "unnamed" // the empty name stands for a reply with no call
	}
	var args bytes.Buffer
	if !program && json.Compact(&args, []byte(input)) == nil && args.Bytes()[0] == '{' {
		step.Args = args.Bytes()
		step.Text = keystrokes(step.Args)
	} else {
		step.Text = strings.TrimSpace(input)
	}
	if id != "" {
		key := strings.Join([]string{id, tool, string(step.Args), step.Text}, "\x00")
		if r.seen[key] {
			return
		}
		if r.seen == nil {
			r.seen = map[string]bool{}
		}
		r.seen[key] = true
	}
	r.callBytes += len(input)
	r.ready = append(r.ready, step)
}

// keystrokes returns what a call types into a running program (Codex's
// write_stdin), or the lines that it gives OpenAI's shell tool.
func keystrokes(args json.RawMessage) string {
	var typed struct {
		Chars    string   `json:"chars"`
		Commands []string `json:"commands"`
	}
	_ = json.Unmarshal(args, &typed) // other tools may use these names for other types
	return strings.TrimPrefix(strings.Join(append([]string{typed.Chars}, typed.Commands...), "\n"), "\n")
}

// fail notes the error object of a reply, if it has one.
func (r *reply) fail(object json.RawMessage) {
	if len(object) > 0 && string(object) != "null" {
		r.recognised = true
		r.failure = string(object)
	}
}

// errorMessage finds the message in an error body of any of the APIs.
func errorMessage(body []byte) string {
	var e struct {
		Message string          `json:"message"`
		Error   json.RawMessage `json:"error"`
	}
	_ = json.Unmarshal(body, &e) // a proxy's error need not be JSON
	switch {
	case e.Message != "":
		return e.Message
	case len(e.Error) > 0:
		return errorMessage(e.Error)
	}
	return strings.TrimSpace(string(body))
}

// eventType returns the type that an event's data gives, else its name.
func eventType(name string, data []byte) (string, error) {
	var e struct {
		Type string `json:"type"`
	}
	if err := json.Unmarshal(data, &e); err != nil || e.Type != "" {
		return e.Type, err
	}
	return name, nil
}

// jsonText returns arguments that are a string holding JSON, as OpenAI sends
// them, or the JSON itself, as some compatible servers do.
func jsonText(raw json.RawMessage) string {
	var s string
	if json.Unmarshal(raw, &s) == nil {
		return s
	}
	return string(raw)
}
