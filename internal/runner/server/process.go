//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/wire"
)

// process is a running command that other calls can find by its id.
type process struct {
	*room.Process
	ended chan struct{}
}

// errorOutput sends what a command writes to its standard error.
type errorOutput struct{ call call }

func (e errorOutput) Write(p []byte) (int, error) { return len(p), e.call.Send(wire.Reply{Errors: p}) }

// runProcess starts a step's program and waits for it. The output also goes to watcher.
func (r *openRoom) runProcess(ctx context.Context, s *step, program room.Program, watcher io.Writer) (room.Exit, error) {
	streams := room.Streams{Output: io.MultiWriter(watcher, s.call)}
	if s.Interactive != nil {
		streams.Terminal = s.Interactive.Terminal
		streams.Pipe = streams.Terminal == nil
		streams.Errors = errorOutput{s.call}
	}
	started, err := r.Start(program, streams)
	if err != nil {
		return room.Exit{}, err
	}
	p := &process{Process: started, ended: make(chan struct{})}
	defer close(p.ended)
	r.processes.Store(s.Process, p)
	defer r.processes.Delete(s.Process)
	if s.Interactive != nil {
		_ = s.call.Send(wire.Reply{Started: true}) // With the stream gone, ctx ends too.
	}
	return p.Wait(ctx)
}

func (s *server) findProcess(id wire.ProcessID) (found *process, err error) {
	_, err = s.inRoom(id.Room, func(r *openRoom) (wire.Reply, error) {
		p, ok := r.processes.Load(id.Process)
		if !ok {
			return wire.Reply{}, fmt.Errorf("the process %s has ended", id.Process)
		}
		found = p.(*process)
		return wire.Reply{}, nil
	})
	return found, err
}

// attach feeds a process with the rest of a call, until either of them ends.
func (s *server) attach(c call, a *wire.Attach) error {
	p, err := s.findProcess(a.ProcessID)
	if err != nil {
		return err
	}
	fed := make(chan error, 1)
	go func() { fed <- p.Feed(c) }()
	select {
	case err = <-fed:
	case <-p.ended:
	}
	return err
}

func (s *server) signal(signal *wire.Signal) error {
	p, err := s.findProcess(signal.ProcessID)
	switch {
	case err != nil:
		return err
	case signal.Resize != nil:
		return p.Resize(*signal.Resize)
	case signal.Number < 1 || signal.Number > int(syscall.SIGSYS):
		return errors.New("there is no such signal")
	}
	return p.Signal(syscall.Signal(signal.Number))
}
