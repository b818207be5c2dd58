package view

import (
	"bytes"
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"gatekeeper/internal/text"
)

const (
	frameTime = 100 * time.Millisecond
	// maxLiveGates keeps the live area within a small terminal: rows that have
	// scrolled away cannot be erased.
	maxLiveGates = 8
	maxRecent    = 1 << 10
)

// remember keeps the end of the output, at a cost that does not depend on its size.
func (a *activity) remember(data []byte) {
	data = data[max(len(data)-maxRecent, 0):]
	kept := a.recent[max(len(a.recent)+len(data)-maxRecent, 0):]
	a.recent = append(append(a.recent[:0], kept...), data...)
}

func (a *activity) lastLine() string {
	end := bytes.TrimRight(a.recent, " \t\r\n")
	return string(bytes.TrimSpace(end[bytes.LastIndexAny(end, "\r\n")+1:]))
}

func (t *terminal) tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	t.ticker.Reset(frameTime)
	if t.opts.behind != nil && t.opts.behind() {
		return // frames would pile up for a stopped terminal
	}
	t.erase()
	t.draw()
	t.out.Flush()
}

func (t *terminal) erase() {
	if t.drawn > 0 {
		// Row by row: asked to clear from the top of the screen, tmux would keep
		// every frame in its history.
		t.p.raw("\r\x1b[2K" + strings.Repeat("\x1b[A\x1b[2K", t.drawn))
		t.drawn = 0
	}
}

func (t *terminal) draw() {
	if !t.opts.TTY {
		return
	}
	width := t.opts.width()
	for _, row := range t.liveRows(time.Now()) {
		// Wrapping is off for the row, so that wide characters cannot make two of it.
		t.p.raw("\x1b[?7l" + t.p.format(fit(row, width-1)) + "\x1b[?7h\n")
		t.drawn++
	}
}

func (t *terminal) liveRows(now time.Time) [][]span {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	spinner := cyan.f("%c ", frames[now.UnixMilli()/frameTime.Milliseconds()%int64(len(frames))])
	var rows [][]span
	for _, a := range t.active {
		if a.gate == "" && a.doing == "" {
			continue
		}
		doing := plain.of(cmp.Or(a.doing, "working"))
		clock := dim.of("  " + now.Sub(a.since).Truncate(time.Second).String())
		switch {
		case a.gate == "":
			rows = append(rows, []span{spinner, doing, clock, dim.of("  " + a.lastLine())})
		case t.started > 1:
			rows = append(rows, []span{spinner, bold.of(a.gate), plain.of(": "), doing, clock, dim.of("  " + a.lastLine())})
		default:
			if t.heading != a.gate {
				rows = append(rows, []span{bold.of(a.gate)})
			}
			rows = append(rows, []span{plain.of("  "), spinner, doing, clock})
			if line := a.lastLine(); line != "" {
				rows = append(rows, []span{dim.of("    " + line)})
			}
		}
	}
	if running := t.started - len(t.finished); t.started > 1 && running > 0 {
		rows = append(rows[:min(len(rows), maxLiveGates)], []span{dim.f("%d running, %d finished", running, len(t.finished))})
	}
	return rows
}

// fit cuts a row to a number of columns.
func fit(row []span, width int) []span {
	for i, s := range row {
		if width <= 0 {
			return row[:i]
		}
		row[i].text = clip(strings.ReplaceAll(text.Line(s.text), "\t", " "), width)
		width -= utf8.RuneCountInString(row[i].text)
	}
	return row
}
