//go:build linux

package server

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"io"
	"os"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/files"
	"gatekeeper/internal/runner/wire"
)

const traceName = "trace.jsonl"

// follower sends the agent's trace as it grows, so that a limit can stop the
// agent while it runs.
type follower struct {
	dir  *os.Root
	call call
	sent int64
	sum  hash.Hash // of what was sent
}

// followTrace starts a follower. The function that it returns sends the rest.
func followTrace(dir *os.Root, c call) (finish func()) {
	f := &follower{dir: dir, call: c, sum: sha256.New()}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		tick := time.NewTicker(20 * time.Millisecond)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				f.catchUp(false)
			case <-stop:
				f.catchUp(true)
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

// smallTrace is the size up to which every look checks that the part already
// sent is unchanged. A larger trace is checked when it shrinks, and at the end.
const smallTrace = 256 << 10

func (f *follower) catchUp(last bool) {
	file, info, err := files.OpenRegular(f.dir, traceName)
	if err != nil {
		return // what was sent stands
	}
	defer file.Close()
	if info.Size() < f.sent || (last || f.sent <= smallTrace) && !f.unchanged(file) {
		f.sent = 0
		f.sum.Reset()
		_ = f.call.Send(wire.Reply{Rewind: true}) // a broken stream ends the step
	}
	// One byte past the limit is enough for the controller to refuse it.
	if size := min(info.Size(), gate.MaxTrace+1); size > f.sent {
		_, _ = io.Copy(f, io.NewSectionReader(file, f.sent, size-f.sent))
	}
}

func (f *follower) unchanged(file *os.File) bool {
	now := sha256.New()
	_, err := io.Copy(now, io.NewSectionReader(file, 0, f.sent))
	return err == nil && bytes.Equal(now.Sum(nil), f.sum.Sum(nil))
}

func (f *follower) Write(p []byte) (int, error) {
	f.sent += int64(len(p))
	f.sum.Write(p)
	return len(p), f.call.Send(wire.Reply{Trace: p})
}
