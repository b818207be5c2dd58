package view

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"gatekeeper/internal/text"
)

// style is the parameter of a terminal's SGR sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// span is a piece of a line. Its text is not yet safe to print.
type span struct {
	style style
	text  string
}

func (s style) of(text string) span { return span{s, text} }

func (s style) f(format string, args ...any) span { return span{s, fmt.Sprintf(format, args...)} }

// printer is the one way that a line reaches a terminal or a text file. It
// keeps the first error.
type printer struct {
	w     io.Writer
	color bool
	err   error
}

func (p *printer) line(spans ...span) { p.raw(p.format(spans) + "\n") }

// raw writes what is already safe.
func (p *printer) raw(s string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, s)
	}
}

func (p *printer) format(spans []span) string {
	var b strings.Builder
	for _, s := range spans {
		if p.color && s.style != plain && s.text != "" {
			b.WriteString("\x1b[" + string(s.style) + "m" + text.Line(s.text) + "\x1b[0m")
		} else {
			b.WriteString(text.Line(s.text))
		}
	}
	return text.Inert(b.String())
}

// block prints a message of any number of lines after a label, the later ones
// lined up under the first.
func (p *printer) block(label span, s style, message string) {
	for line := range strings.Lines(clip(message, maxMessage)) {
		p.line(label, s.of(strings.TrimRight(line, "\r\n")))
		label = plain.of(strings.Repeat(" ", utf8.RuneCountInString(label.text)))
	}
}

// table prints rows with their columns lined up.
func (p *printer) table(indent string, rows [][]span) {
	width := func(s span) int { return utf8.RuneCountInString(text.Line(s.text)) }
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	for _, row := range rows {
		for len(row) > 0 && row[len(row)-1].text == "" {
			row = row[:len(row)-1]
		}
		line := []span{plain.of(indent)}
		for i, cell := range row {
			line = append(line, cell)
			if i < len(row)-1 {
				line = append(line, plain.of(strings.Repeat(" ", widths[i]-width(cell)+2)))
			}
		}
		p.line(line...)
	}
}

// maxMessage is how many characters of one message or log line are shown. The
// evidence has the rest.
const maxMessage = 2000

// clip shortens s to at most limit characters.
func clip(s string, limit int) string {
	count, cut := 0, 0
	for i := range s {
		if count == limit {
			return s[:cut] + "…"
		}
		count, cut = count+1, i
	}
	return s
}

// shown is s as it may stand in a page: safe to print, and of bounded length.
func shown(s string) string { return text.Lines(clip(s, maxMessage)) }
