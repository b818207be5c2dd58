//go:build linux

// Package server is the runner: the program on the host. It never powers
// anything off, and signals no process but those that it started.
package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"gatekeeper/internal"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/runner/mounts"
	"gatekeeper/internal/runner/pid1"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/sysview"
)

// Main runs the hidden subcommand that args name, if they name one.
func Main(args []string) (exit int, handled bool) {
	var err error
	switch {
	case len(args) == 0:
		return 0, false
	case args[0] == room.Command:
		err = room.Init()
	case args[0] == pid1.Command:
		err = pid1.Run(args[1:])
	case args[0] == internal.BuildCommand:
		fmt.Println(internal.RunnerBuild())
	case args[0] == provider.RunnerCommand:
		err = start(args[1:])
	default:
		return 0, false
	}
	if err == nil {
		return 0, true
	}
	// A later stage that exited by itself has said why.
	if stage, ok := errors.AsType[*exec.ExitError](err); !ok || !stage.Exited() {
		reason := gate.ReasonOf(err, gate.BadHost)
		fmt.Fprintln(os.Stderr, reason.Message)
		if reason.Hint != "" {
			fmt.Fprintln(os.Stderr, "hint:", reason.Hint)
		}
	}
	return 1, true
}

func start(args []string) error {
	if len(args) > 0 && args[0] != provider.RunnerView && args[0] != provider.RunnerLocal || len(args) > 2 {
		return fmt.Errorf("unknown arguments %q", args)
	}
	local := len(args) > 0 && args[0] == provider.RunnerLocal
	view := append([]string{provider.RunnerCommand}, args[:min(1, len(args))]...)
	var stage sysview.Stage
	if len(args) == 2 {
		stage = sysview.Stage(args[1])
	}
	if stage == sysview.Unmapped {
		return sysview.AwaitIDs(view...)
	}
	// No descriptor that the runner inherited may reach a room.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return sysview.Refused(sysview.Rooted, err)
	}
	unix.Umask(0o022)
	// A signal, SIGPIPE too, leads to the same clean-up as the end of the stream.
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	switch {
	case len(args) == 1:
		socket, finish, err := serveDelegation(local)
		if err != nil {
			return err
		}
		defer finish()
		cmd, err := sysview.Start(socket, view...)
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
		return cmd.Wait()
	case stage != "":
		if err := mounts.Private().Err(); err != nil {
			return sysview.Refused(stage, err)
		}
	case os.Geteuid() != 0:
		return errors.New("the runner must be root on a disposable host")
	}
	if local {
		return serve(ctx, stdio{bufio.NewReader(os.Stdin)}, stage, true)
	}
	return serveRemote(ctx, stage)
}
