package view

import (
	"encoding/json"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"gatekeeper/internal/event"
	"gatekeeper/internal/text"
)

type jsonView struct {
	w       io.Writer
	verbose bool

	mu      sync.Mutex
	pending map[string]event.Event // by gate: output that ended within a character
}

// NewJSON returns a view that writes each event as a line of JSON. The output
// of steps is included only when verbose.
func NewJSON(w io.Writer, verbose bool) View {
	return &jsonView{w: w, verbose: verbose, pending: map[string]event.Event{}}
}

func (v *jsonView) Event(e event.Event) {
	if e.Type == event.Output && !v.verbose {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	held := v.pending[e.Gate]
	delete(v.pending, e.Gate)
	if e.Type != event.Output {
		v.write(held)
		v.write(e)
		return
	}
	data := append(held.Output, e.Output...)
	whole := wholeCharacters(data)
	if whole < len(data) {
		held, held.Output = e, data[whole:]
		v.pending[e.Gate] = held
	}
	e.Output = data[:whole]
	v.write(e)
}

// wholeCharacters is the length of data without a last, unfinished character.
func wholeCharacters(data []byte) int {
	for i := len(data) - 1; i >= max(len(data)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return i
		}
	}
	return len(data)
}

func (v *jsonView) write(e event.Event) {
	if e.Type == "" || e.Type == event.Output && len(e.Output) == 0 {
		return
	}
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Time = e.Time.UTC()
	if e.Result != nil {
		e.Result = e.Result.Receipt()
	}
	line, err := json.Marshal(struct {
		event.Event
		Text string `json:"output,omitempty"`
	}{e, string(e.Output)})
	if err == nil {
		// A reader that has gone away must not stop the run or its teardown.
		_, _ = io.WriteString(v.w, text.InertJSON(string(line))+"\n")
	}
}

func (v *jsonView) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range v.pending {
		v.write(e)
	}
	clear(v.pending)
}
