//go:build linux

package server

import (
	"bufio"
	"context"
	"os"
	"time"

	"gatekeeper/internal/runner/resume"
	"gatekeeper/internal/runner/sysview"
	"gatekeeper/internal/runner/wire"
)

// serveRemote serves a controller on another machine. Its first byte says
// whether the stream is to outlive this connection.
func serveRemote(ctx context.Context, stage sysview.Stage) error {
	conn := stdio{bufio.NewReader(os.Stdin)}
	spoke := make(chan []byte, 1)
	go func() {
		first, _ := conn.Peek(1) // It is empty if the input has ended.
		spoke <- first
	}()
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(wire.SilenceLimit):
		return nil
	case first := <-spoke:
		if len(first) == 0 || first[0] != resume.FirstByte {
			return serve(ctx, conn, stage, false)
		}
	}
	stream, err := resume.Accept(ctx, conn)
	if stream == nil {
		return err
	}
	return serve(ctx, stream, stage, true)
}

// stdio is the runner's end of its connection. The process exits soon after it
// is done with it, so there is nothing to close.
type stdio struct{ *bufio.Reader }

func (stdio) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
func (stdio) Close() error                { return nil }
