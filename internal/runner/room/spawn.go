//go:build linux

package room

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/runner/cgroup"
	"gatekeeper/internal/runner/wire"
)

// spawner starts and reaps the processes of a room, from inside it.
type spawner struct {
	spec     Spec
	confined chan func() // run on the thread whose restrictions children inherit

	mu    sync.Mutex
	exits map[int]chan<- Exit
}

func newSpawner(spec Spec) (*spawner, error) {
	s := &spawner{spec: spec, confined: make(chan func()), exits: map[int]chan<- Exit{}}
	ready := make(chan error)
	go func() {
		runtime.LockOSThread()
		ready <- confineThread()
		for f := range s.confined {
			f()
		}
	}()
	died := make(chan os.Signal, 1)
	signal.Notify(died, syscall.SIGCHLD)
	go func() {
		for range died {
			s.reap()
		}
	}()
	return s, <-ready
}

// reap collects every dead child, orphans included.
func (s *spawner) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if pid <= 0 {
			return
		}
		if exit, ok := s.exits[pid]; ok {
			delete(s.exits, pid)
			code := status.ExitStatus()
			if status.Signaled() {
				code = 128 + int(status.Signal())
			}
			exit <- Exit{Code: code, CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
		}
	}
}

// serve runs the program that arrives on socket, with the three standard streams,
// and answers with its exit. Each further byte is a signal for the program. If
// the runner closes its half first, the program is killed.
func (s *spawner) serve(socket *os.File, standard []*os.File, group cgroup.Entrance) {
	defer closeAll(standard)
	defer closeAll(group.Files())
	call, err := unixConn(socket)
	if err != nil {
		return
	}
	defer call.Close()
	codec := wire.NewCodec[Program, Exit](call)
	program, err := codec.Receive()
	if err != nil {
		return
	}
	// The answers fail only when nobody is waiting.
	exited := make(chan Exit, 1)
	pid, err := s.start(program, standard, group, exited)
	if errors.Is(err, errGroup) {
		if pid > 0 {
			killSession(pid)
		}
		_ = codec.Send(Exit{GroupError: err.Error()})
		return
	}
	if errors.Is(err, syscall.E2BIG) {
		_ = codec.Send(Exit{Code: tooLarge})
		return
	}
	if err != nil {
		fmt.Fprintf(standard[2], "gatekeeper: cannot start %s in %s: %v\n", program.Argv[0], program.Dir, err)
		_ = codec.Send(Exit{Code: 126})
		return
	}
	cancelled := make(chan struct{})
	go func() {
		defer close(cancelled)
		for {
			number, err := codec.ReadByte()
			if err != nil {
				return
			}
			s.signal(pid, syscall.Signal(number))
		}
	}()
	var exit Exit
	select {
	case exit = <-exited:
	case <-cancelled:
		killSession(pid)
		exit = <-exited
	}
	_ = codec.Send(exit)
}

// signal signals a program's group, unless its pid may already be another's.
func (s *spawner) signal(pid int, signal syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, running := s.exits[pid]; running {
		_ = unix.Kill(-pid, signal) // It may have just exited.
	}
}

var errGroup = errors.New("cannot move a thread")

func (s *spawner) start(p Program, standard []*os.File, group cgroup.Entrance, exit chan<- Exit) (pid int, err error) {
	s.mu.Lock() // so that it is not reaped before it is known
	defer s.mu.Unlock()
	done := make(chan struct{})
	s.confined <- func() {
		defer close(done)
		attr := &syscall.ProcAttr{
			Dir: p.Dir, Env: p.Env, Files: []uintptr{standard[0].Fd(), standard[1].Fd(), standard[2].Fd()},
			Sys: &syscall.SysProcAttr{
				Setsid:     true,
				Setctty:    p.OnTerminal,
				Credential: &syscall.Credential{Uid: uint32(s.spec.UID), Gid: uint32(s.spec.GID), Groups: []uint32{}},
			},
		}
		if groupErr := group.Start(attr.Sys, func() { pid, err = syscall.ForkExec(p.Argv[0], p.Argv, attr) }); groupErr != nil {
			err = fmt.Errorf("%w: %w", errGroup, groupErr)
		}
	}
	<-done
	if err == nil {
		s.exits[pid] = exit
	}
	return pid, err
}

// killSession kills a command with its children, but not what earlier commands
// left running. Whatever has left the session ends with the room.
func killSession(leader int) {
	_ = unix.Kill(-leader, unix.SIGKILL) // each of these may be dead already
	root, err := os.OpenRoot("/")
	if err != nil {
		return
	}
	defer root.Close()
	pids, _ := processes(root)
	for _, pid := range pids {
		if session, err := unix.Getsid(pid); err == nil && session == leader {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}
