//go:build linux

package room

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/runner/account"
)

// A room with a container engine gets a user namespace, which owns the room's
// network. The room's user is root in there, and so can make bridges and mounts.
// The room's own mounts belong to the runner's user namespace. The kernel locks
// them in any copy, so the engine can neither uncover a folder nor make one writable.

// ContainerIDs is how many user ids a room's containers have, besides their root.
const ContainerIDs = 65535

// idMap makes own the namespace's root, and gives it the ids from first on as its others.
func idMap(own, first int) []syscall.SysProcIDMap {
	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: own, Size: 1}}
	below := own - first
	if below < 0 || below >= ContainerIDs {
		return append(ids, syscall.SysProcIDMap{ContainerID: 1, HostID: first, Size: ContainerIDs})
	}
	for _, part := range []syscall.SysProcIDMap{
		{ContainerID: 1, HostID: first, Size: below},
		{ContainerID: 1 + below, HostID: own + 1, Size: ContainerIDs - below - 1},
	} {
		if part.Size > 0 {
			ids = append(ids, part)
		}
	}
	return ids
}

// startInUserNamespace makes the user namespace with its network, and starts the
// room's first process in that network. The process stays in the runner's user namespace.
func (r *Room) startInUserNamespace() error {
	var network *os.File
	err := onSpareThread(func() (err error) {
		r.UserNamespace, network, err = newUserNamespace(r.spec)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoUserNamespace, err)
	}
	defer network.Close()
	err = onSpareThread(func() error {
		if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		r.init.SysProcAttr.Cloneflags &^= syscall.CLONE_NEWNET
		return r.init.Start()
	})
	if err != nil {
		r.UserNamespace.Close()
	}
	return err
}

// ErrNoUserNamespace means that the host would not make the user namespace of a container engine.
var ErrNoUserNamespace = errors.New("cannot make a user namespace")

// newUserNamespace leaves its thread with the room's user id. That user owns the
// namespace, so it may enter it, and the kernel counts what it uses as that user's.
func newUserNamespace(spec Spec) (user, network *os.File, err error) {
	const unchanged = ^uintptr(0)
	// Unlike unix.Setresuid, the plain call changes this thread alone.
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(spec.UID), unchanged); errno != 0 {
		return nil, nil, errno
	}
	if err := account.RegainCapabilities(); err != nil {
		return nil, nil, err
	}
	holder := exec.Command("cat") // It only keeps the namespaces alive until they are open.
	holder.Env = []string{}
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: idMap(spec.UID, spec.FirstContainerID),
		GidMappings: idMap(spec.GID, spec.FirstContainerID),
		Credential:  &syscall.Credential{Groups: []uint32{}},

		GidMappingsEnableSetgroups: true,
	}
	input, err := holder.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := holder.Start(); err != nil {
		return nil, nil, err
	}
	defer func() {
		input.Close()
		_ = holder.Wait() // Its exit says nothing about the namespaces.
	}()
	if user, err = os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid)); err != nil {
		return nil, nil, err
	}
	if network, err = os.Open(fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid)); err != nil {
		user.Close()
		return nil, nil, err
	}
	return user, network, nil
}

// onSpareThread runs f on a thread that ends with it, so f need not undo what it does to the thread.
func onSpareThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- f()
			return
		}
		// The main thread never ends, and /proc/self describes it.
		defer runtime.UnlockOSThread()
		done <- onSpareThread(f)
	}()
	return <-done
}
