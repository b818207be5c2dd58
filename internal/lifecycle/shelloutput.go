package lifecycle

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/redact"
)

// shellOutput masks a shell's output on its way to the operator.
func (x *rooms) shellOutput(to io.Writer, isTerminal bool) io.WriteCloser {
	to = interruptible{x.wall, to}
	if !isTerminal || x.mask == nil {
		return x.mask.Writer(to)
	}
	return &terminalMask{mask: x.mask, to: to}
}

// interruptible is a writer that stops waiting for its reader when ctx ends.
// Until then a slow reader slows the command down, and nothing is lost.
type interruptible struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	own := bytes.Clone(p) // The write may outlive this call.
	written := make(chan error, 1)
	go func() {
		_, err := w.to.Write(own)
		written <- err
	}()
	select {
	case err := <-written:
		return len(p), err
	case <-w.ctx.Done():
		return 0, w.ctx.Err()
	}
}

// echoDelay is the longest that a terminal waits to see whether a secret follows.
const echoDelay = 30 * time.Millisecond

// terminalMask masks secrets on a terminal. A mask holds back whatever could be
// the start of a secret, which would hide a typed letter until the next one. So
// this one lets go of it after a pause in the output.
type terminalMask struct {
	mask *redact.Masker
	to   io.Writer

	mu     sync.Mutex
	masked io.WriteCloser // nil after a pause
	writes int
}

func (t *terminalMask) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.masked == nil {
		t.masked = t.mask.Writer(t.to)
	}
	n, err := t.masked.Write(p)
	t.writes++
	latest := t.writes
	time.AfterFunc(echoDelay, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.writes == latest {
			_ = t.flush() // The next write meets the same error.
		}
	})
	return n, err
}

func (t *terminalMask) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.flush()
}

func (t *terminalMask) flush() error {
	masked := t.masked
	if masked == nil {
		return nil
	}
	t.masked = nil
	return masked.Close()
}

// noEvidence takes a shell's evidence, and keeps none of it.
type noEvidence struct{}

func (noEvidence) Path() string                                 { return os.DevNull }
func (e noEvidence) FS() fs.FS                                  { return e }
func (noEvidence) Open(string) (fs.File, error)                 { return nil, fs.ErrNotExist }
func (e noEvidence) Create(string) (io.WriteCloser, error)      { return e, nil }
func (e noEvidence) Log(string) (io.WriteCloser, string, error) { return e, "", nil }
func (noEvidence) Artifact(string, func(io.Writer) error) error { return nil }

func (noEvidence) Checkpoint(*gate.Gate, *receipt.Result) error { return nil }
func (noEvidence) SetAside(*gate.Gate, *receipt.Result) error   { return nil }
func (noEvidence) Finish(*gate.Gate, *receipt.Result) error     { return nil }
func (noEvidence) Write(p []byte) (int, error)                  { return len(p), nil }
func (noEvidence) Close() error                                 { return nil }
