//go:build linux

package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/cgroup"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/sysview"
	"gatekeeper/internal/runner/wire"
)

// limiter makes the control groups of the rooms that have limits.
type limiter struct {
	parent   *cgroup.Parent
	delegate func() error // see [cgroup.Parent.Delegate]; it does its work once
	undo     func()

	mu   sync.Mutex
	left error // why a group could not be removed
}

// newLimiter must be called before the view is made, in which /sys is read-only.
func newLimiter(stage sysview.Stage) *limiter {
	l := &limiter{parent: cgroup.Own(), undo: func() {}}
	l.delegate = sync.OnceValue(func() error {
		if stage != "" {
			return askToDelegate()
		}
		undo, err := l.parent.Delegate(cgroup.Everyone)
		if err == nil {
			l.undo = undo
		}
		return err
	})
	return l
}

// finish is called once every room has ended.
func (l *limiter) finish() []receipt.Action {
	l.undo()
	if l.left == nil {
		return nil
	}
	return []receipt.Action{{What: "remove control groups", Detail: l.left.Error()}}
}

// limit gives a room a group, and proves that a command can start in it. remove
// must be called once the room has ended, even after an error.
func (l *limiter) limit(ctx context.Context, r *openRoom, limits gate.Resources) (remove func(), err error) {
	remove = func() {}
	if !limits.Any() {
		return remove, nil
	}
	if err = l.delegate(); err == nil {
		r.Group, err = l.parent.Make(limits)
	}
	if err == nil {
		remove = func() {
			r.End()
			err := r.Group.Remove()
			l.mu.Lock()
			defer l.mu.Unlock()
			l.left = errors.Join(l.left, err)
		}
		err = r.tryGroup(ctx)
	}
	if err == nil {
		return remove, nil
	}
	hint := "use a host whose control groups can be written, which those of a container usually cannot; or take memory, cpus and processes out of limits"
	const ownGroup = "run gatekeeper under: systemd-run --user --scope -p Delegate=yes (as root, without --user)"
	switch {
	case errors.Is(err, cgroup.ErrShared):
		err = errors.New("gatekeeper shares its control group with other programs, and does not move those")
		hint = ownGroup + "; an ssh host must give each login a group, as pam_systemd does"
	case errors.Is(err, os.ErrPermission):
		hint = "use --sudo (on an ssh host, a user with passwordless sudo), or " + ownGroup
	}
	return remove, gate.Reasonf(gate.BadHost, "this host cannot enforce the gate's limits: %v", err).WithHint("%s", hint)
}

func (r *openRoom) tryGroup(ctx context.Context) error {
	var said bytes.Buffer
	finish := r.Group.Watch()
	process, err := r.Start(room.Program{Argv: []string{r.host.bash, "-c", ":"}, Dir: "/", Limited: true}, room.Streams{Output: &said})
	if err != nil {
		return err
	}
	exit, err := process.Wait(ctx)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("bash exited with %d under them: %s", exit.Code, bytes.TrimSpace(said.Bytes()))
	}
	_, watchErr := finish()
	return cmp.Or(err, watchErr)
}

// runMeasured runs a step's program, and notes what it used. The limits are for
// the gate's commands, and not for gatekeeper's own.
func (r *openRoom) runMeasured(ctx context.Context, s *step, program room.Program, watcher io.Writer) error {
	finish := func() (cgroup.Usage, error) { return cgroup.Usage{}, nil }
	if r.Group != nil && s.Phase != "" {
		program.Limited = true
		finish = r.Group.Watch()
	}
	exit, err := r.runProcess(ctx, s, program, watcher)
	usage, watchErr := finish()
	s.exit.Code = exit.Code
	s.exit.Usage = wire.Usage{CPU: cmp.Or(usage.CPU, exit.CPU), PeakMemory: usage.PeakMemory, PassedLimit: usage.PassedLimit}
	s.exit.OutOfMemory = usage.OutOfMemory
	return cmp.Or(err, watchErr)
}

// A runner in a view cannot see the pids of the other processes in its group. So
// it asks the process that started it to delegate, over a socket. The request is
// one byte, and the answer is an error's number, or zero.

// serveDelegation removes the groups that earlier runners left, and then answers
// that request. finish is called when the runner has ended, however it did.
func serveDelegation(local bool) (theirs *os.File, finish func(), _ error) {
	parent := cgroup.Own()
	parent.Restore()
	owns := parent.ThisLogin()
	if local {
		owns = cgroup.ThisCommand()
	}
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours := os.NewFile(uintptr(fds[0]), "delegation")
	theirs = os.NewFile(uintptr(fds[1]), "delegation")
	tidy := make(chan func(), 1)
	go func() {
		defer close(tidy)
		defer ours.Close()
		if _, err := ours.Read(make([]byte, 1)); err != nil {
			return
		}
		var answer syscall.Errno
		undo, err := parent.Delegate(owns)
		if err != nil && !errors.As(err, &answer) {
			answer = syscall.EBUSY
		}
		if err == nil {
			tidy <- func() {
				undo()
				parent.Sweep()
			}
		}
		_, _ = ours.Write([]byte{byte(answer)}) // It fails only if the runner has ended.
	}()
	return theirs, func() {
		theirs.Close()
		if undo, asked := <-tidy; asked {
			undo()
		}
	}, nil
}

func askToDelegate() error {
	socket := os.NewFile(sysview.OutsideFD, "delegation")
	defer socket.Close()
	answer := []byte{0}
	_, err := socket.Write(answer)
	if err == nil {
		_, err = socket.Read(answer)
	}
	if err == nil && answer[0] != 0 {
		err = syscall.Errno(answer[0])
	}
	if err != nil {
		return fmt.Errorf("make groups below the runner's own control group: %w", err)
	}
	return nil
}
