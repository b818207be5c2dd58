package sshconn

import (
	"fmt"
	"io"
	"time"

	"gatekeeper/internal/provider/runnerbin"
)

// A host that answers within nearLimit is taken to be on the same network.
var nearLimit = time.Millisecond

// upload sends the runner to launch.sh. An error is about the runner's file.
// After a failed write, the next read says what went wrong.
func (s *Stream) upload(binary *runnerbin.Binary) error {
	sum, err := binary.SHA256()
	if err != nil {
		return err
	}
	if s.conn.near() {
		fmt.Fprintln(s.in, "plain", binary.Size, sum)
		return s.sendInPieces(binary.Reader(), binary.Size)
	}
	compressed, err := binary.Gzip()
	if err != nil {
		return err
	}
	fmt.Fprintln(s.in, "gzip", len(compressed), sum)
	_, _ = s.in.Write(compressed)
	return nil
}

// near reports whether sending the runner as it is takes less time than
// compressing and unpacking it.
func (c *Conn) near() bool {
	start := time.Now()
	answered := make(chan error, 1)
	go func() { answered <- c.ping() }()
	select {
	case err := <-answered:
		return err == nil && time.Since(start) < nearLimit
	case <-time.After(nearLimit):
		return false
	}
}

// sendInPieces waits for sshd after each piece. sshd copies all that is waiting
// whenever more arrives, so a sender that runs ahead slows it down.
func (s *Stream) sendInPieces(content io.Reader, size int64) error {
	buffer := make([]byte, 64<<10)
	for size > 0 {
		piece := buffer[:min(size, int64(len(buffer)))]
		if _, err := io.ReadFull(content, piece); err != nil {
			return fmt.Errorf("read the runner: %w", err)
		}
		size -= int64(len(piece))
		if _, err := s.in.Write(piece); err != nil || s.conn.ping() != nil {
			break
		}
	}
	return nil
}
