package view

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// terminal prints lines that stay and, on a TTY, keeps a live area below them.
type terminal struct {
	opts Options
	out  *bufio.Writer

	mu       sync.Mutex
	p        printer
	active   []*activity // in order of starting
	started  int         // gates
	finished map[string]bool
	heading  string // the gate whose name the last lines stand under
	drawn    int    // rows of the live area
	warned   map[string]bool
	ticker   *time.Timer
	closed   bool
}

// activity is what a gate, or the run as a whole, is doing now.
type activity struct {
	gate    string
	doing   string
	since   time.Time
	recent  []byte // the end of the output, for the live area
	partial []byte // an unfinished line, when logs are streamed
}

// NewTerminal returns a view for people: live on a TTY, plain lines elsewhere.
func NewTerminal(w io.Writer, opts Options) View {
	t := &terminal{opts: opts, out: bufio.NewWriterSize(w, 32<<10), warned: map[string]bool{}, finished: map[string]bool{}}
	t.p = printer{w: t.out, color: opts.Color}
	if opts.TTY {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.ticker = time.AfterFunc(frameTime, t.tick)
	}
	return t
}

func (t *terminal) Event(e event.Event) {
	if e.Type == event.Output && !t.opts.TTY && !t.opts.Verbose {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	defer t.out.Flush()
	if e.Type == event.Output {
		t.output(t.activity(e.Gate), e.Output)
		return
	}
	switch {
	case e.Type == event.GateStarted:
		t.started++
		t.begin("", "")
		t.announce(e.Gate, cmp.Or(e.Message, "starting"))
	case e.Type == event.OutputDropped:
		t.endLine(t.activity(e.Gate))
		t.say(e.Gate, yellow.of("note: "), plain.of(e.Message))
	case e.Type == event.Progress:
		t.announce(e.Gate, e.Message)
	case e.Type == event.Warned && e.Warning != nil && !t.warned[e.Warning.Message]:
		// Gates often share a warning. The summary repeats it, with its hint.
		t.warned[e.Warning.Message] = true
		t.say(e.Gate, yellow.of("warning: "), plain.of(clip(e.Warning.Message, maxMessage)))
	case e.Type == event.StepStarted && e.Step != nil:
		t.announce(e.Gate, string(e.Step.Room)+" room: "+stepName(e.Step))
	case e.Type == event.StepFinished && e.Step != nil:
		t.stepFinished(e.Gate, e.Step)
	case e.Type == event.GateWaiting:
		t.retire(e.Gate)
		if !t.opts.TTY || t.opts.Verbose {
			t.say(e.Gate, dim.of(e.Message))
		}
	case e.Type == event.GateFinished && e.Result != nil:
		t.gateFinished(e.Gate, e.Result)
	}
	if t.drawn == 0 {
		t.draw()
	}
}

func (t *terminal) activity(name string) *activity {
	for _, a := range t.active {
		if a.gate == name {
			return a
		}
	}
	a := &activity{gate: name, since: time.Now()}
	t.active = append(t.active, a)
	return a
}

func (t *terminal) begin(name, doing string) {
	a := t.activity(name)
	t.endLine(a)
	a.doing, a.since, a.recent = doing, time.Now(), a.recent[:0]
}

func (t *terminal) announce(name, doing string) {
	t.begin(name, doing)
	if doing != "" && (!t.opts.TTY || t.opts.Verbose) {
		t.say(name, dim.of(doing))
	}
}

func (t *terminal) stepFinished(name string, s *receipt.Step) {
	t.begin(name, "")
	how, good := stepEnd(s)
	if t.opts.TTY && t.started > 1 && good && !t.opts.Verbose {
		return // with many gates, only trouble is worth a line that stays
	}
	sign := mark(good)
	if good && (s.Kind == gate.KindBefore || s.Kind == gate.KindAgain || s.Kind == gate.KindCanary) {
		sign = dim.of("·") // its exit code is neither good nor bad
	}
	t.say(name, sign, plain.f(" %s room: %s", s.Room, stepName(s)), dim.f("  %s, %s", how, seconds(s.Seconds)))
}

// retire takes a gate out of the live area, and counts it as finished.
func (t *terminal) retire(name string) {
	t.begin(name, "")
	t.active = slices.DeleteFunc(t.active, func(a *activity) bool { return a.gate == name })
	t.finished[name] = true
}

func (t *terminal) gateFinished(name string, r *receipt.Result) {
	t.retire(name)
	if t.opts.TTY && t.started <= 1 || r.ReplayOf != "" {
		t.erase()
		return // the summary follows at once, or the verdict is not what was asked for
	}
	line := []span{verdictSpan(r.Verdict), dim.of("  " + seconds(elapsed(r)))}
	if t.started > 1 && len(r.Reasons) > 0 {
		line = append(line, plain.of("  "+why(r)))
	}
	t.say(name, line...)
}

// say prints a line that stays. A lone gate on a TTY is named once, above its
// lines; otherwise each line names its gate.
func (t *terminal) say(name string, spans ...span) {
	t.erase()
	switch {
	case name == "":
	case t.opts.TTY && t.started <= 1:
		if t.heading != name {
			t.heading = name
			t.p.line(bold.of(name))
		}
		spans = append([]span{plain.of("  ")}, spans...)
	default:
		spans = append([]span{bold.of(name), plain.of(": ")}, spans...)
	}
	t.p.line(spans...)
}

// maxStreamed is where a streamed line that never ends is broken.
const maxStreamed = 16 << 10

func (t *terminal) output(a *activity, data []byte) {
	if !t.opts.Verbose {
		a.remember(data)
		return
	}
	for len(data) > 0 {
		piece := data[:min(len(data), maxStreamed-len(a.partial))]
		line, _, ended := bytes.Cut(piece, []byte("\n"))
		a.partial, data = append(a.partial, line...), data[len(line):]
		if ended {
			data = data[1:]
		}
		if ended || len(a.partial) == maxStreamed {
			t.streamLine(a)
		}
	}
}

func (t *terminal) streamLine(a *activity) {
	t.say(a.gate, dim.of("│ "), plain.of(string(bytes.TrimSuffix(a.partial, []byte("\r")))))
	a.partial = a.partial[:0]
}

func (t *terminal) endLine(a *activity) {
	if len(a.partial) > 0 {
		t.streamLine(a)
	}
}

func (t *terminal) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	if t.ticker != nil {
		t.ticker.Stop()
	}
	for _, a := range t.active {
		t.endLine(a)
	}
	t.erase()
	t.out.Flush()
}
