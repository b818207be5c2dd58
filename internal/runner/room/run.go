//go:build linux

package room

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"gatekeeper/internal/runner/wire"
)

// Program is what a room's first process starts.
type Program struct {
	Argv, Env []string // Argv[0] is absolute
	Dir       string
	Limited   bool // it starts in the room's Group

	OnTerminal bool // its input is to be its controlling terminal; Start fills it in
}

// ErrTooLarge means that the kernel refused a program's arguments and variables for their size.
var ErrTooLarge = errors.New("the arguments and variables are too large")

// tooLarge is sent in place of an exit code, for [ErrTooLarge].
const tooLarge = -1

// Exit is how a process ended.
type Exit struct {
	Code int           // 128+n for signal n
	CPU  time.Duration // its own, and that of the children for which it waited

	GroupError string // why it could not be put in the room's group
}

// Process is a program that was started in a room. Wait must be called once.
type Process struct {
	call  *net.UnixConn // to the room's first process
	codec *wire.Codec[Exit, Program]
	ends  *streamEnds
}

// Run starts a program and waits for its exit code. Its standard input is empty
// unless stdin is set.
func (r *Room) Run(ctx context.Context, p Program, stdin *os.File, output io.Writer) (int, error) {
	process, err := r.Start(p, Streams{File: stdin, Output: output})
	if err != nil {
		return 0, err
	}
	exit, err := process.Wait(ctx)
	return exit.Code, err
}

// Start starts a program as the room's user, in a session of its own.
func (r *Room) Start(p Program, s Streams) (_ *Process, err error) {
	ends := &streamEnds{}
	defer func() {
		closeAll(ends.handedOver)
		if err != nil {
			ends.finish()
			err = fmt.Errorf("start a command: %w", err)
		}
	}()
	standard, err := r.connect(ends, s)
	if err != nil {
		return nil, err
	}
	call, theirs, err := socketPair(syscall.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	process := &Process{call: call, codec: wire.NewCodec[Exit, Program](call), ends: ends}
	p.OnTerminal = s.Terminal != nil
	files := append([]*os.File{theirs}, standard[:]...)
	if p.Limited {
		files = append(files, r.Group.Entrance.Files()...)
	}
	if err = sendFiles(r.control, files...); err == nil {
		theirs.Close() // Otherwise a large program could wait for a reader that has gone.
		err = process.codec.Send(p)
	}
	if err != nil {
		call.Close()
		return nil, err
	}
	return process, nil
}

// Wait returns when the process exits, even if a child still holds its output.
// When ctx ends, its session is killed.
func (p *Process) Wait(ctx context.Context) (Exit, error) {
	defer p.ends.finish()
	defer p.call.Close()
	defer context.AfterFunc(ctx, func() { _ = p.call.CloseWrite() })()
	exit, err := p.codec.Receive()
	if err != nil {
		return Exit{}, fmt.Errorf("the room ended under a command: %w", err)
	}
	if exit.GroupError != "" {
		return Exit{}, fmt.Errorf("start a command in the room's control group: %s", exit.GroupError)
	}
	if exit.Code == tooLarge {
		return Exit{}, ErrTooLarge
	}
	return exit, nil
}

// Signal sends a signal to the process and its group.
func (p *Process) Signal(signal syscall.Signal) error {
	_, err := p.call.Write([]byte{byte(signal)})
	return err
}

// Feed copies from to the input of a process that was started with a pipe or a
// terminal. Then it closes the pipe, or hangs the terminal up.
func (p *Process) Feed(from io.Reader) error {
	if p.ends.input == nil {
		return errors.New("the command takes no input")
	}
	_, _ = io.Copy(struct{ io.Writer }{p.ends.input}, struct{ io.Reader }{from}) // A command need not read all of it.
	if p.ends.isTerminal {
		return p.Signal(syscall.SIGHUP)
	}
	return p.ends.input.Close()
}

// Resize changes the size of the process's terminal, of which the kernel tells it.
func (p *Process) Resize(size wire.Size) error {
	if !p.ends.isTerminal {
		return errors.New("the command has no terminal")
	}
	return resize(p.ends.input, size)
}
