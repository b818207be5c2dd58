package view

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// play sends a view the events of a sample's run, its logs a few bytes at a time.
func play(v View, s sample) {
	name := s.r.Gate
	v.Event(event.Event{Type: event.GateStarted, Gate: name})
	v.Event(event.Event{Type: event.Progress, Gate: name, Message: "preparing " + name})
	for _, w := range s.r.Warnings {
		v.Event(event.Event{Type: event.Warned, Gate: name, Warning: &w})
	}
	for _, step := range s.r.Steps {
		v.Event(event.Event{Type: event.StepStarted, Gate: name, Step: &step})
		for log := s.files[step.Log].Data; len(log) > 0; log = log[min(3, len(log)):] {
			v.Event(event.Event{Type: event.Output, Gate: name, Step: &step, Output: log[:min(3, len(log))]})
		}
		v.Event(event.Event{Type: event.StepFinished, Gate: name, Step: &step})
	}
	v.Event(event.Event{Type: event.GateFinished, Gate: name, Result: s.r})
}

var eraseRows = regexp.MustCompile(`\r\x1b\[2K((?:\x1b\[A\x1b\[2K)+)`)

// screen is what a terminal shows once it has obeyed our own sequences.
func screen(output string) string {
	output = strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "").Replace(output)
	for {
		at := eraseRows.FindStringSubmatchIndex(output)
		if at == nil {
			return output
		}
		n := strings.Count(output[at[2]:at[3]], "A")
		rows := strings.SplitAfter(output[:at[0]], "\n")
		output = strings.Join(rows[:len(rows)-1-n], "") + output[at[1]:]
	}
}

func TestPlainLines(t *testing.T) {
	var out strings.Builder
	v := NewTerminal(&out, Options{})
	play(v, newSample(gate.Fail))
	v.Close()
	assertHas(t, out.String(), "health: preparing health\n", "health: work room: agent\n",
		"health: ✓ work room: red check unit  exit 1, red as it should be, 1.3s\n", "health: ✗ proof room: check unit  exit 1", "health: FAIL")
	if strings.ContainsAny(out.String(), "\x1b│") {
		t.Errorf("escapes or logs in:\n%s", &out)
	}
}

func TestTheLiveAreaShowsTheLastLineAndLeavesNoTrace(t *testing.T) {
	var out strings.Builder
	v := NewTerminal(&out, Options{TTY: true, Width: func() int { return 40 }}).(*terminal)
	now := func() string {
		v.tick()
		v.mu.Lock()
		defer v.mu.Unlock()
		return screen(out.String())
	}
	step := &receipt.Step{Room: gate.ProofRoom, Kind: gate.KindCheck, Name: "unit"}
	v.Event(event.Event{Type: event.GateStarted, Gate: "g"})
	v.Event(event.Event{Type: event.StepStarted, Gate: "g", Step: step})
	v.Event(event.Event{Type: event.Output, Gate: "g", Output: []byte("old\n10%\r20")})
	v.Event(event.Event{Type: event.Output, Gate: "g", Output: []byte("% " + strings.Repeat("=", 80) + "\n\n")})
	if got := now(); !regexp.MustCompile(`^g\n  . proof room: check unit  \d+s\n    20% ={30}…\n$`).MatchString(got) {
		t.Errorf("while it runs:\n%s", got)
	}
	v.Event(event.Event{Type: event.StepFinished, Gate: "g", Step: step})
	for i := range 50 {
		v.Event(event.Event{Type: event.GateStarted, Gate: fmt.Sprint("other.", i)})
	}
	if got := now(); strings.Count(got, "\n") != 2+maxLiveGates+1 || !strings.HasSuffix(got, "51 running, 0 finished\n") {
		t.Errorf("with many gates:\n%s", got)
	}
	v.Event(event.Event{Type: event.GateWaiting, Gate: "other.0"})
	if got := now(); strings.Contains(got, "other.0") || !strings.HasSuffix(got, "50 running, 1 finished\n") {
		t.Errorf("with a gate that waits for its shared host:\n%s", got)
	}
	v.Close()
	if got := now(); got != "g\n  ✓ proof room: check unit  ok, 0.00s\n" {
		t.Errorf("afterwards:\n%s", got)
	}
}

func TestHostileEventsStayText(t *testing.T) {
	for name, open := range map[string]func(io.Writer) View{
		"plain": func(w io.Writer) View { return NewTerminal(w, Options{Verbose: true}) },
		"tty":   func(w io.Writer) View { return NewTerminal(w, Options{TTY: true, Verbose: true}) },
		"json":  func(w io.Writer) View { return NewJSON(w, true) },
	} {
		var out strings.Builder
		v := open(&out)
		v.Event(event.Event{Type: event.Progress, Message: "::error::of the run"})
		play(v, hostileSample())
		v.Close()
		assertInert(t, name, screen(out.String()))
	}
}

func TestConcurrentGatesKeepTheirLinesWhole(t *testing.T) {
	var out strings.Builder
	v := NewTerminal(&out, Options{Verbose: true})
	var gates sync.WaitGroup
	for i := range 8 {
		s := newSample(gate.Fail)
		s.r.Gate = fmt.Sprint("g", i)
		gates.Go(func() { play(v, s) })
	}
	gates.Wait()
	v.Close()
	if n := len(regexp.MustCompile(`(?m)^g\d: │ line \d+\.$`).FindAllString(out.String(), -1)); n != 8*40 {
		t.Errorf("%d whole lines in:\n%s", n, &out)
	}
}

func TestEndlessOutputIsNotKept(t *testing.T) {
	piece := []byte(strings.Repeat("x", 64<<10)) // and never a newline
	for _, opts := range []Options{{TTY: true}, {Verbose: true}} {
		v := NewTerminal(io.Discard, opts)
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		before := heap()
		for range 128 {
			v.Event(event.Event{Type: event.Output, Gate: "g", Output: piece})
		}
		if grown := heap() - before; grown > 1<<20 {
			t.Errorf("%+v: 8 MiB of output left %d bytes", opts, grown)
		}
		v.Close()
	}
}

func TestJSONCarriesOutputExactlyHoweverItIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"é", "😀", "##", "vso", "[", "\\", "\n", "\u009b", "\u202e"})).Draw(t, "output"), "")
		var out, got strings.Builder
		v := NewJSON(&out, true)
		for rest := want; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			v.Event(event.Event{Type: event.Output, Gate: "g", Output: []byte(rest[:n])})
			rest = rest[n:]
		}
		v.Close()
		for line := range strings.Lines(out.String()) {
			var e struct{ Time, Type, Gate, Output string }
			if err := json.Unmarshal([]byte(line), &e); err != nil || e.Time == "" || e.Type != "output" || e.Gate != "g" || ciCommand.MatchString(line) {
				t.Fatalf("%s: %v", line, err)
			}
			got.WriteString(e.Output)
		}
		if got.String() != want {
			t.Fatalf("got %q", &got)
		}
	})
}

func TestJSONLeavesOutputOutUnlessVerbose(t *testing.T) {
	var out strings.Builder
	play(NewJSON(&out, false), newSample(gate.Pass))
	assertHas(t, out.String(), `"type":"step_finished"`, `"verdict":"pass","proof":[],"reasons":[]`)
	if strings.Contains(out.String(), `"output"`) {
		t.Error(&out)
	}
}
