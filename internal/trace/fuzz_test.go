package trace

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/gate"
)

// FuzzAgentTrace feeds the recorder whatever an agent might write to TRACE_PATH.
func FuzzAgentTrace(f *testing.F) {
	const secret = "zq7-secret"
	const step = `{"tool":"shell","args":{"command":"ls"}}`
	for _, seed := range []string{
		step + "\n" + step, "\ufeff" + step + "\r\n\r\n", "not json\n[1]\n{\"tool\":1}\n{\"tool\":\"a\"",
		`{"tool":"a","args":1,"args":2}`, `{"tool":"a","source":"model","tokens":9,"args":"` + "\xff" + `"}`,
		`{"tool":"` + secret + `","args":{"k":"zq7\u002dsecret"}}` + "\n" + secret,
		`{"tool":"sh","args":{"cmd":"aws sts"}}`, strings.Repeat(step+"\n", 7),
	} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, pieceSize uint8) {
		const limit = 5
		record := func(feed func(*fixture)) (*fixture, gate.TraceFacts, []gate.TraceStep) {
			r := setup(limit, secret)
			feed(r)
			facts, steps := r.finish(t) // also demands that every line written is valid JSON
			for i := range steps {
				steps[i].Time = time.Time{}
			}
			return r, facts, steps
		}
		whole, facts, steps := record(func(r *fixture) { r.feed(text) })
		if facts.TooLarge || facts.Steps >= overshoot {
			t.Skip("the recorder has stopped reading")
		}

		split, splitFacts, splitSteps := record(func(r *fixture) {
			for piece := range slices.Chunk([]byte(text), int(pieceSize)+1) {
				r.feed(string(piece))
			}
		})
		if !reflect.DeepEqual(facts, splitFacts) || !reflect.DeepEqual(steps, splitSteps) || !slices.Equal(whole.stops, split.stops) {
			t.Errorf("whole, the trace gives %+v; in pieces it gives %+v", facts, splitFacts)
		}

		_, again, _ := record(func(r *fixture) { r.feed(text); r.Rewind(); r.feed(text) })
		if again.Steps != facts.Steps {
			t.Errorf("a trace of %d steps has %d when it is read twice", facts.Steps, again.Steps)
		}

		after, _, _ := record(func(r *fixture) { r.feed(text + "\n" + `{"tool":"sh","args":{"cmd":"ssh-add"}}`) })
		if !slices.Contains(after.stops, gate.BannedCommand) {
			t.Error("the trace hides a banned command that follows it")
		}

		written := 0
		for _, s := range steps {
			if s.Source != gate.ByAgent || s.Tokens != 0 {
				t.Errorf("the agent chose its own source or tokens: %+v", s)
			}
			if s.Tool != "" {
				written++
			}
			if strings.Contains(s.Tool+" "+s.Text+" "+decodedStrings(s.Args), secret) {
				t.Errorf("the secret is in %+v", s)
			}
		}
		if written != facts.Steps || slices.Contains(whole.stops, gate.StepLimit) != (written > limit) {
			t.Errorf("wrote %d steps, counted %d and stopped for %v", written, facts.Steps, whole.stops)
		}
		if told := facts.Problem + " " + strings.Join(facts.Banned, " "); strings.Contains(told, secret) {
			t.Errorf("the secret is in %q", told)
		}
	})
}

// decodedStrings returns every string in a JSON value, without its escapes.
func decodedStrings(value []byte) string {
	var all []string
	dec := json.NewDecoder(bytes.NewReader(value))
	for token, err := dec.Token(); err == nil; token, err = dec.Token() {
		if s, ok := token.(string); ok {
			all = append(all, s)
		}
	}
	return strings.Join(all, " ")
}
