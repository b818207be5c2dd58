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
	"os/user"
	"strconv"
	"strings"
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

// Elsewhere is the advice for a machine on which no view can be made.
const Elsewhere = "or declare a docker, ssh or cloud host"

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
	me, err := user.Current()
	if err != nil {
		me = &user.User{Uid: strconv.Itoa(os.Getuid()), Username: strconv.Itoa(os.Getuid())}
	}
	uids, uidErr := subordinate("/etc/subuid", me)
	gids, gidErr := subordinate("/etc/subgid", me)
	_, toolErr := exec.LookPath("newuidmap")
	for _, err := range []error{uidErr, gidErr, toolErr} {
		if err != nil {
			return nil, gate.Reasonf(gate.BadHost, "cannot create a separate user without root: %v", err).WithHint(
				"use --sudo (on an ssh host, root or a user with passwordless sudo); or install uidmap and run: sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 %s; %s",
				me.Username, Elsewhere)
		}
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

// rangeSize covers every id that useradd may choose.
const rangeSize = 65535

// subordinate returns the start of the user's first range that is large enough.
func subordinate(path string, me *user.User) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != 3 || (fields[0] != me.Username && fields[0] != me.Uid) {
			continue
		}
		if size, err := strconv.Atoi(fields[2]); err == nil && size >= rangeSize {
			return fields[1], nil
		}
	}
	return "", fmt.Errorf("%s has no range of 65536 ids for %s", path, me.Username)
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
