package wire

import (
	"bufio"
	"encoding/gob"
	"io"
	"sync"
)

// Codec reads and writes messages on one stream. Raw bytes may follow a message.
type Codec[In, Out any] struct {
	*bufio.Reader
	dec *gob.Decoder

	mu  sync.Mutex
	out *bufio.Writer
	enc *gob.Encoder
}

// NewCodec returns a codec that receives In and sends Out.
func NewCodec[In, Out any](stream io.ReadWriter) *Codec[In, Out] {
	r, w := bufio.NewReader(stream), bufio.NewWriterSize(stream, 16<<10)
	return &Codec[In, Out]{Reader: r, dec: gob.NewDecoder(r), out: w, enc: gob.NewEncoder(w)}
}

// Send writes a message. It is safe for concurrent use.
func (c *Codec[In, Out]) Send(message Out) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.enc.Encode(message); err != nil {
		return err
	}
	return c.out.Flush()
}

// Receive reads the next message.
func (c *Codec[In, Out]) Receive() (In, error) {
	var message In
	err := c.dec.Decode(&message)
	return message, err
}

// Splice copies between two connections until both directions have ended.
func Splice(a, b io.ReadWriteCloser) {
	var both sync.WaitGroup
	relay := func(to, from io.ReadWriteCloser) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite() // the other direction finds out
			return
		}
		to.Close()
	}
	both.Go(func() { relay(a, b) })
	both.Go(func() { relay(b, a) })
	both.Wait()
	a.Close()
	b.Close()
}
