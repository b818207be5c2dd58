package resume

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// After its greeting, a connection carries frames. Each has a header of two
// numbers: how many bytes of the stream its sender has read, and the length of
// the data that follows. A frame with no data is a heartbeat.
const (
	headerSize = 8 + 4
	maxData    = 64 << 10
	// goodbye, in place of a length, says that the sender has closed the stream.
	goodbye = 1<<32 - 1
	// acknowledgeAfter is how much may be read before the other end is told without waiting for a tick.
	acknowledgeAfter = 256 << 10
)

var errProtocol = errors.New("the other end broke the protocol")

// connection is one of the connections that carry a stream in turn. The stream's mu guards its fields.
type connection struct {
	io.ReadWriteCloser
	sent         uint64 // the offset of the next byte to send
	acknowledged uint64 // what the other end was last told has been read
	beat         bool   // a heartbeat is due

	dropped chan struct{} // closed when err is set
	err     error
}

// attach makes conn the stream's connection. The other end has received the
// stream up to from. The caller holds mu.
func (s *Stream) attach(conn io.ReadWriteCloser, from uint64, greeting []byte) (*connection, error) {
	if s.err != nil {
		return nil, s.err
	}
	if from < s.outStart || from-s.outStart > uint64(s.out.Len()) {
		return nil, errProtocol
	}
	s.dropLocked(s.conn, errors.New("a newer connection took its place"))
	s.heard()
	c := &connection{ReadWriteCloser: conn, sent: from, dropped: make(chan struct{})}
	s.conn = c
	go s.send(c, greeting)
	go func() { s.drop(c, s.receive(c)) }()
	return c, nil
}

func (s *Stream) drop(c *connection, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropLocked(c, err)
}

func (s *Stream) dropLocked(c *connection, err error) {
	if c == nil || c != s.conn {
		return
	}
	s.conn = nil
	c.err = err
	close(c.dropped)
	s.changed.Broadcast()
	go c.Close()
}

func (s *Stream) send(c *connection, greeting []byte) {
	frame := append(make([]byte, 0, headerSize+maxData), greeting...)
	for more := true; ; frame, more = s.nextFrame(c, frame[:0]) {
		if len(frame) > 0 {
			if _, err := c.Write(frame); err != nil {
				// Reading usually fails too, and with a better reason.
				time.AfterFunc(s.tick, func() { s.drop(c, err) })
				return
			}
		}
		if !more {
			return
		}
	}
}

// nextFrame waits until there is something to send on c, and appends it to frame.
func (s *Stream) nextFrame(c *connection, frame []byte) (_ []byte, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; s.conn == c; s.changed.Wait() {
		data := s.out.Bytes()[c.sent-s.outStart:]
		data = data[:min(len(data), maxData)]
		length := uint32(len(data))
		switch {
		case s.leaving && length == 0:
			length = goodbye
		case s.silentTicks >= stallTicks:
			// An end that hears nothing says nothing. So the other end also notices
			// a connection that has stalled in one direction only.
			continue
		case length == 0 && !c.beat && !s.owesAcknowledgement(c):
			continue
		}
		c.beat = false
		c.acknowledged = s.inStart
		c.sent += uint64(len(data))
		frame = binary.BigEndian.AppendUint64(frame, s.inStart)
		frame = binary.BigEndian.AppendUint32(frame, length)
		return append(frame, data...), length != goodbye
	}
	return nil, false
}

func (s *Stream) owesAcknowledgement(c *connection) bool {
	return s.inStart-c.acknowledged >= acknowledgeAfter
}

// receive takes frames until c fails. It never waits for the stream's reader,
// because the other end may send no more than Backlog ahead of that.
func (s *Stream) receive(c *connection) error {
	from := bufio.NewReaderSize(listening{s, c}, headerSize+maxData)
	for {
		header, err := from.Peek(headerSize)
		if err != nil {
			return err
		}
		read, length := binary.BigEndian.Uint64(header), binary.BigEndian.Uint32(header[8:])
		switch {
		case length == goodbye:
			s.end(io.EOF)
			return io.EOF
		case length > maxData:
			s.end(errProtocol)
			return errProtocol
		}
		frame, err := from.Peek(headerSize + int(length))
		if err != nil {
			return err
		}
		s.take(c, read, frame[headerSize:])
		_, _ = from.Discard(len(frame)) // It has been peeked.
	}
}

func (s *Stream) take(c *connection, read uint64, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.conn != c: // A newer connection brings the same bytes again.
	case read < s.outStart || read > c.sent || s.in.Len()+len(data) > Backlog:
		s.endLocked(errProtocol)
	default:
		s.out.Next(int(read - s.outStart))
		s.outStart = read
		s.in.Write(data)
		s.changed.Broadcast()
	}
}

// listening counts any byte as a sign of life, so that a slow connection is not taken for a stalled one.
type listening struct {
	stream *Stream
	conn   *connection
}

func (l listening) Read(p []byte) (int, error) {
	n, err := l.conn.Read(p)
	l.stream.mu.Lock()
	defer l.stream.mu.Unlock()
	if l.stream.conn != l.conn {
		return 0, l.conn.err
	}
	if n > 0 {
		l.stream.heard()
	}
	return n, err
}
