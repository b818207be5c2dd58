//go:build linux

// Package sysview gives the runner a private view of a machine that outlives
// the run. In it packages, useradd and userdel are real, and vanish with the
// runner. The view guards against mess; the room is the security boundary.
package sysview

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"gatekeeper/internal/gate"
)

// Stage is how far a process has come on its way into the view. Each stage is
// a new exec of this program.
type Stage string

// The stages after the first.
const (
	Unmapped Stage = "unmapped" // in a user namespace, waiting for its ids
	Rootless Stage = "rootless" // root of a user namespace
	Rooted   Stage = "root"     // real root
)

// OutsideFD is the descriptor at which the later stages find the file that Start was given.
const OutsideFD = 4

// Start runs this program again, with args and its stage, as the first process
// of new namespaces. It shares this process's standard streams.
func Start(outside *os.File, args ...string) (*exec.Cmd, error) {
	command := func(stage Stage, flags uintptr) *exec.Cmd {
		return &exec.Cmd{
			Path: "/proc/self/exe", Args: argv(args, stage), Dir: "/",
			Env:   []string{}, // nothing of the operator's
			Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
			ExtraFiles: []*os.File{nil, outside},
			SysProcAttr: &syscall.SysProcAttr{
				Cloneflags: flags | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
			},
		}
	}
	if os.Geteuid() == 0 {
		cmd := command(Rooted, 0)
		if err := cmd.Start(); err != nil {
			return nil, Refused(Rooted, err)
		}
		return cmd, nil
	}
	return startMapped(command(Unmapped, syscall.CLONE_NEWUSER))
}

func argv(args []string, stage Stage) []string {
	return append(append([]string{"gatekeeper"}, args...), string(stage))
}

// Refused explains why the kernel would not make a namespace or mount in it.
func Refused(stage Stage, err error) error {
	switch {
	case errors.Is(err, syscall.ENOSYS):
		return gate.Reasonf(gate.BadHost, "this kernel is too old for rooms: %v", err).
			WithHint("use Linux 5.12 or later, %s", Elsewhere)
	case stage == Rooted:
		return gate.Reasonf(gate.BadHost, "root cannot make namespaces and mounts here: %v", err).
			WithHint("inside a container, give it CAP_SYS_ADMIN and CAP_NET_ADMIN, %s", Elsewhere)
	}
	return gate.Reasonf(gate.BadHost, "user namespaces are restricted on this machine: %v", err).
		WithHint("use --sudo (on an ssh host, a user with passwordless sudo), %s", Elsewhere)
}

// startMapped starts cmd and maps its root to this user and its other ids to
// this user's subordinate ranges.
func startMapped(cmd *exec.Cmd) (*exec.Cmd, error) {
	uids, gids, err := SubordinateIDs()
	if err != nil {
		return nil, err
	}
	wait, release, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer wait.Close()
	defer release.Close()
	cmd.ExtraFiles[0] = wait
	if err := cmd.Start(); err != nil {
		return nil, Refused(Rootless, err)
	}
	mapIDs := func(tool string, own int, start string) error {
		out, err := exec.Command(tool, strconv.Itoa(cmd.Process.Pid),
			"0", strconv.Itoa(own), "1", "1", start, strconv.Itoa(rangeSize)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w: %s", tool, err, bytes.TrimSpace(out))
		}
		return nil
	}
	if err := errors.Join(mapIDs("newuidmap", os.Getuid(), uids), mapIDs("newgidmap", os.Getgid(), gids)); err != nil {
		_ = cmd.Process.Kill() // it has done nothing yet
		_ = cmd.Wait()
		return nil, Refused(Rootless, err)
	}
	_, err = release.Write([]byte{1})
	return cmd, err
}

// AwaitIDs is the Unmapped stage. Once its ids are mapped the process starts
// again, since only an exec as root gives it capabilities.
func AwaitIDs(args ...string) error {
	pipe := os.NewFile(3, "ids")
	if _, err := io.ReadFull(pipe, make([]byte, 1)); err != nil {
		return fmt.Errorf("wait for the id map: %w", err)
	}
	pipe.Close()
	return syscall.Exec("/proc/self/exe", argv(args, Rootless), nil)
}
