package view

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
)

// stoppedReader takes nothing until it is resumed.
type stoppedReader struct {
	resume chan struct{}
	got    bytes.Buffer
}

func (r *stoppedReader) Write(p []byte) (int, error) {
	<-r.resume
	return r.got.Write(p)
}

// flood prints three times the limit while nobody reads, and returns what a late reader gets.
func flood(t *testing.T, asJSON bool) (got string, sent int) {
	reader := &stoppedReader{resume: make(chan struct{})}
	out := NewQueue(reader)
	v := New(out, asJSON, Options{Verbose: true})
	r := newSample(gate.Pass).r
	piece := bytes.Repeat([]byte(strings.Repeat("x", 1023)+"\n"), 64)
	v.Event(event.Event{Type: event.GateStarted, Gate: "g"})
	for ; sent < 3*maxBacklog; sent += len(piece) {
		v.Event(event.Event{Type: event.Output, Gate: "g", Output: piece})
	}
	v.Event(event.Event{Type: event.StepFinished, Gate: "g", Step: &r.Steps[0]})
	v.Event(event.Event{Type: event.GateFinished, Gate: "g", Result: r})
	v.Close()
	if n := out.Backlog(); n > maxBacklog+2*len(piece) {
		t.Errorf("the queue holds %d bytes", n)
	}
	close(reader.resume)
	if err := out.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	return reader.got.String(), sent
}

func TestALateReaderMissesOnlyOutputAndIsToldHowMuch(t *testing.T) {
	got, sent := flood(t, true)
	var others []string
	for line := range strings.Lines(got) {
		var e struct{ Type, Output, Message string }
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		var dropped int
		_, _ = fmt.Sscan(e.Message, &dropped)
		sent -= len(e.Output) + dropped
		if e.Output == "" {
			others = append(others, e.Type)
		}
	}
	if got := strings.Join(others, " "); got != "gate_started output_dropped step_finished gate_finished" || sent != 0 {
		t.Errorf("the events are %s, and %d bytes are not accounted for", got, sent)
	}

	got, _ = flood(t, false)
	assertHas(t, got[len(got)-400:], "bytes of output left out here", "setup install", "PASS")
}

func TestFramesDoNotPileUpForAStoppedTerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := &stoppedReader{resume: make(chan struct{})}
		defer close(reader.resume)
		out := NewQueue(reader)
		v := New(out, false, Options{TTY: true})
		defer v.Close()
		v.Event(event.Event{Type: event.GateStarted, Gate: "g"})
		before := out.Backlog()
		time.Sleep(time.Minute)
		if after := out.Backlog(); after != before {
			t.Errorf("the queue grew from %d to %d bytes", before, after)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := out.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Wait returned %v", err)
		}
	})
}

func TestAQueueReportsAFailedWrite(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	out := NewQueue(writer)
	var reported error
	out.OnError(func(err error) { reported = err })
	fmt.Fprintln(out, "lost")
	if err := out.Wait(t.Context()); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(reported, io.ErrClosedPipe) {
		t.Errorf("Wait returned %v, and %v was reported", err, reported)
	}
}
