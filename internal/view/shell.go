package view

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// shellCommand returns the command that opens the room in which a gate went
// wrong. It is empty for a gate that passed, or that never came near a room.
func shellCommand(run Run) string {
	r := run.Result
	if r.Verdict == gate.Pass || r.Verdict == gate.Blocked && len(r.Steps) == 0 {
		return ""
	}
	words := []string{"gatekeeper", "shell", "EVIDENCE"}
	if run.Dir != "" {
		words[2] = nearby(run.Dir)
		if strings.HasPrefix(words[2], "-") {
			words[2] = "./" + words[2]
		}
	}
	broken := receipt.Step{Room: gate.ProofRoom}
	_, log := firstBroken(r)
	if i := slices.IndexFunc(r.Steps, func(s receipt.Step) bool { return s.Log == log }); i >= 0 {
		broken = r.Steps[i]
	}
	if broken.Room == gate.WorkRoom {
		words = append(words, "--room", string(gate.WorkRoom))
	}
	flag, step := declaredStep(run, broken)
	hasPart := broken.Kind == gate.KindRed && len(step.RedWith) > 0
	if step.Dir != "" || len(step.Env) > 0 || hasPart {
		words = append(words, flag, step.Name)
	}
	beforeChange := broken.Room != gate.ProofRoom && broken.Kind != gate.KindAgent && !hasPart
	if r.Patch != nil && (beforeChange || r.Patch.Withheld) {
		words = append(words, "--no-patch")
	}
	words = append(words, run.ShellFlags...)
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}

// declaredStep returns a step as the evidence's gate declares it, and the flag of shell that names it.
func declaredStep(run Run, s receipt.Step) (flag string, _ gate.Check) {
	var g gate.Gate
	if run.FS != nil && s.Kind != gate.KindAgent {
		if file, err := run.FS.Open(receipt.FileGate); err == nil {
			defer file.Close()
			_ = json.NewDecoder(io.LimitReader(file, 4*gate.MaxGateFile)).Decode(&g) // Without it, the command only lacks the flag.
		}
	}
	if s.Kind == gate.KindSetup {
		return "--setup", g.Step(gate.StepName{Setup: s.Name})
	}
	return "--check", g.Step(gate.StepName{Check: s.Name})
}

// Nearby shortens a path for [Run.ShellFlags].
func Nearby(path string) string { return nearby(path) }

// shellIntro is what stands before [shellCommand].
func shellIntro(run Run) string {
	if run.Dir == "" {
		return "To look inside the room, with this evidence's folder as EVIDENCE:"
	}
	return "To look inside the room:"
}

func (p *printer) shellCommand(run Run) {
	if command := shellCommand(run); command != "" {
		p.line()
		p.line(cyan.of("  "+shellIntro(run)+" "), plain.of(command))
	}
}

// Shell shows how the room of a shell is made ready. A shell keeps no logs, so
// this view keeps the end of the output of whatever fails.
type Shell struct {
	progress View
	out      io.Writer
	opts     Options

	mu     sync.Mutex
	closed bool
	recent []byte // the end of the running step's output
	failed []failedStep
}

type failedStep struct {
	title  string
	output []byte
}

// NewShell returns a view that prints to out.
func NewShell(out *Queue, opts Options) *Shell {
	return &Shell{progress: New(out, false, opts), out: out, opts: opts}
}

// Event implements [View].
func (s *Shell) Event(e event.Event) {
	const keep = 16 << 10
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed && e.Type == event.Warned && e.Warning != nil:
		Sayf(s.out, "warning: %s", e.Warning.Message)
	case e.Type == event.Output:
		s.recent = append(s.recent, e.Output...)
		s.recent = s.recent[max(0, len(s.recent)-keep):]
	case e.Type == event.StepStarted:
		s.recent = nil
	case e.Type == event.StepFinished && e.Step != nil:
		if how, good := stepEnd(e.Step); !good {
			s.failed = append(s.failed, failedStep{stepName(e.Step) + " (" + how + ")", s.recent})
		}
		s.recent = nil
	}
	s.progress.Event(e)
}

// Close ends the progress, and shows the steps that failed. It may be called again.
func (s *Shell) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	s.progress.Close()
	p := s.printer()
	for _, step := range s.failed {
		p.line(red.of("Failed: "), bold.of(step.title))
		s.quote(step.output)
	}
}

func (s *Shell) printer() *printer { return &printer{w: s.out, color: s.opts.Color} }

func (s *Shell) quote(output []byte) {
	if len(output) == 0 || s.opts.Verbose {
		return
	}
	lines := slices.Collect(strings.Lines(string(output)))
	for _, line := range lines[max(0, len(lines)-tailLines):] {
		s.printer().line(dim.of("  │ "), plain.of(strings.TrimRight(line, "\r\n")))
	}
}

// Welcome tells a person where they are, and for how long.
func (s *Shell) Welcome(g *gate.Gate, room gate.Room, ends time.Time) {
	s.printer().line(plain.f("This is a new %s room of gate %s, on host %s. It ends when you exit, or in %s.",
		room, g.Name, g.Host.Ref(), gate.Duration(time.Until(ends).Round(time.Second))))
}

// Ended says what went wrong around a shell's command, if anything did.
func (s *Shell) Ended(run string, problems []gate.Reason, denied []gate.Connection, teardown receipt.Teardown) {
	s.Close()
	p := s.printer()
	if len(problems) > 0 && problems[0].Code == gate.BadHost {
		s.quote(s.recent) // what the host printed while it was prepared
	}
	for _, problem := range distinct(problems) {
		Error(s.out, problem)
	}
	p.denied(denied)
	p.leftBehind([]Run{{Result: &receipt.Result{Run: run, Teardown: teardown}}})
}
