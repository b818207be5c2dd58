// Package pid1 is the first process of a container that is a host.
package pid1

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"gatekeeper/internal/provider"
)

// Command is the hidden subcommand that calls [Run]. Its last argument is the lifetime.
const Command = "__container"

// Run starts the runner, collects orphans, and returns when the runner ends, a
// signal arrives, or the lifetime is over. When this process then exits the
// kernel ends all the others, and the engine removes the container, whatever
// has become of the runner and the controller.
func Run(args []string) error {
	if os.Getpid() != 1 {
		return errors.New("this command is only for a container's first process")
	}
	if len(args) == 0 {
		return errors.New("the container's lifetime is missing")
	}
	lifetime, err := time.ParseDuration(args[len(args)-1])
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	runner, err := os.StartProcess(self, []string{self, provider.RunnerCommand},
		&os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return fmt.Errorf("start the runner: %w", err)
	}
	ended := make(chan error, 1)
	go func() { ended <- reapUntil(runner.Pid) }()
	select {
	case err := <-ended:
		return err
	case <-time.After(lifetime):
		return errors.New("the container reached its max_lifetime")
	case <-ctx.Done():
		return errors.New("the container was stopped")
	}
}

// reapUntil waits for every child, until the runner is among them.
func reapUntil(runner int) error {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("wait for the runner: %w", err)
		case pid != runner:
		case status.Signaled():
			return fmt.Errorf("the runner was ended by a signal: %s", status.Signal())
		case status.ExitStatus() != 0:
			return fmt.Errorf("the runner exited with %d", status.ExitStatus())
		default:
			return nil
		}
	}
}
