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

	"golang.org/x/sys/unix"

	"gatekeeper/internal/runner/wire"
)

// spawner starts and reaps the processes of a room, from inside it.
type spawner struct {
	spec     Spec
	confined chan func() // run on the thread whose restrictions children inherit

	mu    sync.Mutex
	exits map[int]chan<- int
}

func newSpawner(spec Spec) (*spawner, error) {
	s := &spawner{spec: spec, confined: make(chan func()), exits: map[int]chan<- int{}}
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
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if exit, ok := s.exits[pid]; ok {
			delete(s.exits, pid)
			if status.Signaled() {
				exit <- 128 + int(status.Signal())
			} else {
				exit <- status.ExitStatus()
			}
		}
	}
}

// serve runs the program that arrives on socket and answers with its exit code.
// If the runner closes its half first, the program is killed.
func (s *spawner) serve(socket, stdin, output *os.File) {
	defer closeAll([]*os.File{stdin, output})
	call, err := unixConn(socket)
	if err != nil {
		return
	}
	defer call.Close()
	codec := wire.NewCodec[Program, int](call)
	program, err := codec.Receive()
	if err != nil {
		return
	}
	exit := make(chan int, 1)
	pid, err := s.start(program, stdin, output, exit)
	if errors.Is(err, syscall.E2BIG) {
		exit <- tooLarge
	} else if err != nil {
		fmt.Fprintf(output, "gatekeeper: cannot start %s in %s: %v\n", program.Argv[0], program.Dir, err)
		exit <- 126
	}
	cancelled := make(chan struct{})
	go func() {
		_, _ = codec.ReadByte()
		close(cancelled)
	}()
	var code int
	select {
	case code = <-exit:
	case <-cancelled:
		if err == nil {
			killSession(pid)
		}
		code = <-exit
	}
	_ = codec.Send(code) // fails only when nobody is waiting
}

func (s *spawner) start(p Program, stdin, output *os.File, exit chan<- int) (pid int, err error) {
	s.mu.Lock() // so that it is not reaped before it is known
	defer s.mu.Unlock()
	done := make(chan struct{})
	s.confined <- func() {
		defer close(done)
		pid, err = syscall.ForkExec(p.Argv[0], p.Argv, &syscall.ProcAttr{
			Dir: p.Dir, Env: p.Env, Files: []uintptr{stdin.Fd(), output.Fd(), output.Fd()},
			Sys: &syscall.SysProcAttr{
				Setsid:     true,
				Credential: &syscall.Credential{Uid: uint32(s.spec.UID), Gid: uint32(s.spec.GID), Groups: []uint32{}},
			},
		})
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
	for _, pid := range processes("/proc") {
		if session, err := unix.Getsid(pid); err == nil && session == leader {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}
