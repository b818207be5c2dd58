//go:build linux

package room

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/runner/wire"
)

// Program is what a room's first process starts.
type Program struct {
	Argv, Env []string // Argv[0] is absolute
	Dir       string
}

// ErrTooLarge means that the kernel refused a program's arguments and variables for their size.
var ErrTooLarge = errors.New("the arguments and variables are too large")

// tooLarge is sent in place of an exit code, for [ErrTooLarge].
const tooLarge = -1

// Run runs a program as the room's user, with an empty standard input unless
// stdin is set, and returns its exit code: 128+n for signal n. When ctx ends,
// its session is killed. It returns when the program exits, even if a child
// still holds its output.
func (r *Room) Run(ctx context.Context, p Program, stdin *os.File, output io.Writer) (int, error) {
	if stdin == nil {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return 0, err
		}
		defer null.Close()
		stdin = null
	}
	call, theirs, err := socketPair(syscall.SOCK_STREAM)
	if err != nil {
		return 0, err
	}
	defer call.Close()
	from, to, err := os.Pipe()
	if err != nil {
		theirs.Close()
		return 0, err
	}
	// Opening /dev/stdout needs the pipe to be the user's.
	err = errors.Join(to.Chown(r.spec.UID, r.spec.GID), sendFiles(r.control, theirs, stdin, to))
	closeAll([]*os.File{theirs, to})
	defer pump(from, output)()
	if err != nil {
		return 0, fmt.Errorf("start a command: %w", err)
	}

	codec := wire.NewCodec[int, Program](call)
	if err := codec.Send(p); err != nil {
		return 0, fmt.Errorf("start a command: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = call.CloseWrite() })()
	code, err := codec.Receive()
	if err != nil {
		return 0, fmt.Errorf("the room ended under a command: %w", err)
	}
	if code == tooLarge {
		return 0, ErrTooLarge
	}
	return code, nil
}

// pump copies a pipe to output. The function that it returns copies what the
// pipe holds at that moment and no more; what a daemon writes later is dropped.
func pump(pipe *os.File, output io.Writer) (finish func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.CopyBuffer(output, struct{ io.Reader }{pipe}, make([]byte, 64<<10)) // ends by deadline, or with the stream
	}()
	return func() {
		_ = pipe.SetReadDeadline(time.Now())
		<-done
		_ = pipe.SetReadDeadline(time.Time{})
		var waiting int
		if raw, err := pipe.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { waiting, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
		}
		_, _ = io.CopyN(output, pipe, int64(waiting))
		go func() {
			defer pipe.Close()
			_, _ = io.Copy(io.Discard, pipe)
		}()
	}
}
