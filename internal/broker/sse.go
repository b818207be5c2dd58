package broker

import (
	"bufio"
	"bytes"
	"io"
)

// event is one server-sent event.
type event struct {
	raw  []byte // as it arrived, with the blank line that ends it
	name string
	data []byte
}

// eventReader splits a stream into events. Every byte belongs to one.
type eventReader struct {
	in      *bufio.Reader
	started bool
}

// next returns the next event, valid until the following call. With
// [io.EOF] it returns what followed the last blank line, which some clients
// take for an event too.
func (r *eventReader) next(e *event) error {
	*e = event{raw: e.raw[:0], data: e.data[:0]}
	for {
		start := len(e.raw)
		err := r.line(e)
		line := bytes.TrimRight(e.raw[start:], "\r\n")
		if !r.started {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
			r.started = true
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			e.name = string(value)
		case "data":
			e.data = append(append(e.data, value...), '\n')
		}
		if err != nil || len(line) == 0 {
			if bytes.HasPrefix(e.raw, []byte("{")) { // how Gemini reports an error in mid-stream
				e.data = append(e.data[:0], e.raw...)
			}
			return err
		}
	}
}

// line appends a line and its end (LF, CRLF or CR) to the event.
func (r *eventReader) line(e *event) error {
	for len(e.raw) < maxReply {
		c, err := r.in.ReadByte()
		if err != nil {
			return err
		}
		e.raw = append(e.raw, c)
		if c == '\n' {
			return nil
		}
		if c == '\r' {
			next, err := r.in.Peek(1)
			if err != nil || next[0] != '\n' {
				return err
			}
		}
	}
	return errTooLong
}

// readStream reads a streamed reply, and passes each event on once the calls
// that it completes have been recorded. Data is held back until the stream has
// shown itself to be in the format.
func readStream(body io.Reader, f *format, rep *reply, pass func([]byte) error) error {
	events := eventReader{in: bufio.NewReader(body)}
	var e event
	var held []byte
	for {
		end := events.next(&e)
		if end != nil && end != io.EOF { //nolint:errorlint // a wrapped EOF is not a clean end
			return end
		}
		if data := bytes.TrimSpace(e.data); string(data) == "[DONE]" {
			rep.closeAll()
		} else if len(data) > 0 {
			rep.events++
			if err := f.event(rep, e.name, data); err != nil {
				return unreadable(err)
			}
		}
		if err := rep.report(); err != nil {
			return err
		}
		held = append(held, e.raw...)
		switch comment := bytes.HasPrefix(held, []byte(":")) && rep.events == 0 && end == nil; {
		case rep.recognised || comment:
			if err := pass(held); err != nil || end != nil {
				return err
			}
			held = held[:0]
		case end != nil || len(held) > maxReply:
			return unreadable(errOtherFormat)
		}
	}
}
