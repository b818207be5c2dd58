package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/redact"
)

type fixture struct {
	*Recorder
	out   bytes.Buffer
	stops []gate.Code
}

func setup(limit int, secrets ...string) *fixture {
	f := new(fixture)
	g := &gate.Gate{Limits: gate.Limits{Steps: limit}, Policy: gate.DefaultPolicy(), Asserts: []gate.Assert{{}}}
	g.Policy.RequireTrace = false
	f.Recorder = NewRecorder(&f.out, g, redact.New(secrets...), func(r gate.Reason) {
		f.Tokens(0) // stop may use the recorder
		f.stops = append(f.stops, r.Code)
	})
	return f
}

func (f *fixture) feed(text string) { _, _ = io.WriteString(f, text) }

func (f *fixture) expectStops(t *testing.T, want ...gate.Code) {
	t.Helper()
	if !slices.Equal(f.stops, want) {
		t.Errorf("stopped for %v, want %v", f.stops, want)
	}
}

func (f *fixture) finish(t *testing.T) (gate.TraceFacts, []gate.TraceStep) {
	t.Helper()
	facts, err := f.Finish()
	if err != nil {
		t.Fatal(err)
	}
	var steps []gate.TraceStep
	for line := range bytes.Lines(f.out.Bytes()) {
		var step gate.TraceStep
		if err := json.Unmarshal(line, &step); err != nil || !utf8.Valid(line) {
			t.Fatalf("wrote %q: %v", line, err)
		}
		steps = append(steps, step)
	}
	return facts, steps
}

func args(command string) json.RawMessage {
	text, _ := json.Marshal(map[string]string{"command": command})
	return text
}

func line(command string) string {
	return fmt.Sprintf(`{"tool":"shell","args":%s}`+"\n", args(command))
}

func TestAnySplitOfAnySavedForm(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	for range 1000 {
		text, want := pick("", "\ufeff"), gate.TraceFacts{Present: true}
		for range 1 + rng.IntN(5) {
			command := pick("ls", "echo é\nls")
			text += pick("", "\n", " \r\n") + strings.TrimSpace(line(command)) + pick("\n", "\r\n")
			want.Commands, want.Steps = append(want.Commands, command), want.Steps+1
		}
		text = pick(text, strings.TrimSpace(text))
		f := setup(5)
		for rest := text; rest != ""; {
			n := min(len(rest), rng.IntN(30))
			f.feed(rest[:n])
			rest = rest[n:]
		}
		if got, steps := f.finish(t); !reflect.DeepEqual(got, want) || len(steps) != want.Steps || f.stops != nil {
			t.Fatalf("%q: got %+v, stops %v", text, got, f.stops)
		}
	}
}

func TestLinesThatAreNoStep(t *testing.T) {
	for _, bad := range []string{`hello`, `null`, `[]`, `{}`, `{"tool":1}`, `{"tool":"a"`, `{"tool":"a"}{"tool":"b"}`, `{"tool":"a","args":{},"args":{}}`, "\x00\xff"} {
		f := setup(5)
		f.feed(line("ls") + bad + "\n" + line("pwd"))
		if facts, _ := f.finish(t); !strings.Contains(facts.Problem, "line 2 ") || facts.Steps != 2 || facts.TooLarge {
			t.Errorf("%q: got %+v", bad, facts)
		}
		f.expectStops(t)
	}
	f := setup(5)
	if facts, _ := f.finish(t); facts.Present {
		t.Error("an empty trace is present")
	}
}

func TestBannedStopsAtOnce(t *testing.T) {
	for _, text := range []string{line("ssh-add -l"), `{"tool":"shell","args":{"command":"ls\nssh-add` + "\n", `{"args":{"command":"ssh-add"}}` + "\n"} {
		f := setup(5, "ssh-add") // judged before it is masked
		f.feed("some\nnoise\nfirst\n" + line("grep ssh-add README"))
		f.expectStops(t)
		f.feed(text + text)
		f.expectStops(t, gate.BannedCommand)
		if facts, steps := f.finish(t); len(facts.Banned) == 0 || steps[4].Banned != "ssh-add" {
			t.Errorf("%q: got %+v, %+v", text, facts, steps)
		}
	}
	f := setup(5)
	if !f.Model(gate.TraceStep{Args: args("ls")}) || f.Model(gate.TraceStep{Text: "pbcopy\n"}) {
		t.Error("the model's steps were misjudged")
	}
	f.expectStops(t, gate.BannedCommand)
}

func TestEachWitnessMayTakeExactlyTheLimit(t *testing.T) {
	for name, oneMore := range map[string]func(*fixture){
		"agent": func(f *fixture) { f.feed(line("ls")) },
		"model": func(f *fixture) {
			if f.Model(gate.TraceStep{}) {
				t.Error("a step past the limit was allowed")
			}
		},
		"no last newline": func(f *fixture) { f.feed(`{"tool":"a"}`); f.finish(t) },
	} {
		f := setup(3)
		for range 3 {
			if f.feed(line("ls")); !f.Model(gate.TraceStep{Tokens: 7}) {
				t.Error("a step within the limit was refused")
			}
		}
		f.Tokens(9)
		f.expectStops(t)
		oneMore(f)
		f.expectStops(t, gate.StepLimit)
		if facts, steps := f.finish(t); facts.Steps != 4 || facts.Tokens != 9 || len(steps) != 7 {
			t.Errorf("%s: got %+v and %d lines", name, facts, len(steps))
		}
	}
}

func TestAnAgentCannotForgeTheOtherFields(t *testing.T) {
	f := setup(5)
	f.feed(`{"tool":"a","source":"model","tokens":5,"time":"yesterday","banned":"x","Args":1}`)
	if _, steps := f.finish(t); steps[0].Source != gate.ByAgent || steps[0].Tokens != 0 || steps[0].Banned != "" || steps[0].Time.IsZero() {
		t.Errorf("got %+v", steps[0])
	}
}

func TestAssertionsSeeTheProgramOfACall(t *testing.T) {
	r := NewRecorder(io.Discard, &gate.Gate{Limits: gate.Limits{Steps: 9}, Asserts: []gate.Assert{{}}}, nil, func(gate.Reason) {})
	r.Model(gate.TraceStep{Tool: "exec", Text: `tools.exec_command({cmd: "curl x"})`})
	r.Model(gate.TraceStep{})
	if facts, _ := r.Finish(); len(facts.Commands) != 1 || !strings.Contains(facts.Commands[0], "curl x") {
		t.Errorf("got %q", facts.Commands)
	}
}

func TestRewind(t *testing.T) {
	f := setup(9)
	for _, version := range []string{line("a"), "\ufeff" + line("a") + line("b"), line("a") + `{"tool":"sh`, line("c"), line("a") + line("b") + line("a")} {
		f.Rewind()
		f.feed(version)
	}
	if facts, _ := f.finish(t); !slices.Equal(facts.Commands, []string{"a", "b", "c", "a"}) || facts.Problem != "" {
		t.Errorf("got %+v", facts)
	}
	f = setup(9)
	f.feed(strings.TrimSpace(line("ssh-add")))
	f.Rewind()
	f.expectStops(t, gate.BannedCommand)
}

func TestSecretsAreMaskedAndTheLineStaysJSON(t *testing.T) {
	secrets := []string{`s3"cr3t/é`, "123456", `{"k":"v3ry"}`, "nnnn"}
	f := setup(9, secrets...)
	f.feed(line(`echo s3"cr3t/é; ssh-add`) + `{"tool":"123456","args":{"pin":123456,"s3\"cr3t\/\u00e9":"\nnnn"}}` + "\n")
	f.feed(`{"tool":"a","args":{"k": "v3ry"}}` + "\n" + "{\"tool\":\"a\",\"args\":\"\xff\"}\n" + strings.Repeat("x", 197) + "123456\n")
	f.Model(gate.TraceStep{Args: json.RawMessage(`{"cut 123456`), Text: "123456"})
	facts, steps := f.finish(t)
	for _, leak := range []string{"cr3t", "x123", "3456", "v3ry", "nnnn"} {
		if all := fmt.Sprint(facts.Problem, facts.Banned) + f.out.String(); strings.Contains(all, leak) {
			t.Errorf("%s is in %s", leak, all)
		}
	}
	if !strings.Contains(facts.Commands[0], secrets[0]) {
		t.Errorf("assertions would judge %q", facts.Commands[0])
	}
	if got := string(steps[0].Args); got != `{"command":"echo ***; ssh-add"}` || len(steps) != 6 {
		t.Errorf("got %s in %d lines", got, len(steps))
	}
}

func TestSizeLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("this is slow, and has no concurrency for the race detector to check")
	}
	sized := func(n int) string { return `{"tool":"a","args":"` + strings.Repeat("x", n-22) + `"}` }
	f := setup(9)
	f.feed("\ufeff" + sized(gate.MaxTraceLine) + "\r\n")
	f.expectStops(t)
	f.feed(sized(gate.MaxTraceLine + 1))
	f.expectStops(t, gate.NoTrace)
	f.feed("more of it\n" + line("ls"))
	if facts, _ := f.finish(t); !facts.TooLarge || facts.Steps != 2 || !strings.Contains(facts.Problem, "line 2 ") {
		t.Errorf("got %+v", facts)
	}

	f = setup(9)
	blank := strings.Repeat(" ", 1<<20-1) + "\n"
	for range gate.MaxTrace >> 20 {
		f.feed(blank)
	}
	f.expectStops(t)
	f.feed("\n")
	f.expectStops(t, gate.NoTrace)
}

func TestAFloodLeavesLittleBehind(t *testing.T) {
	f := setup(5)
	for i := range 5000 {
		f.feed(line("ssh-add") + fmt.Sprintln("pbcopy", i))
	}
	if facts, steps := f.finish(t); len(steps) > 5+overshoot+maxBadLines || len(f.file.seen) != len(steps) || len(facts.Banned) != maxBanned {
		t.Errorf("%d lines, %d keys, %d messages", len(steps), len(f.file.seen), len(facts.Banned))
	}
}

func TestBothWitnessesAtOnce(t *testing.T) {
	f := setup(400)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 100 {
				f.feed(line("ls"))
				f.Model(gate.TraceStep{})
			}
		})
	}
	wg.Wait()
	if facts, steps := f.finish(t); facts.Steps != 400 || len(steps) != 800 {
		t.Errorf("%d steps in %d lines", facts.Steps, len(steps))
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	_, closed := io.Pipe()
	closed.Close()
	r := NewRecorder(closed, &gate.Gate{Limits: gate.Limits{Steps: 1}}, nil, nil)
	r.Model(gate.TraceStep{})
	if _, err := r.Finish(); err == nil {
		t.Error("no error")
	}
}
