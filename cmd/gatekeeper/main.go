// Command gatekeeper proves that a change works on a machine that is not yours.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/server"
	"gatekeeper/internal/text"
)

func main() {
	if code, isRunner := server.Main(os.Args[1:]); isRunner {
		os.Exit(code)
	}
	os.Exit(run(os.Args[1:]))
}

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func run(args []string) int {
	// The handlers stay for good: a second Ctrl-C must not cut a teardown short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()

	root := rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return receipt.ExitPass
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	reason := gate.ReasonOf(err, gate.BadConfig)
	fmt.Fprintln(os.Stderr, "error:", text.Lines(reason.Message))
	if reason.Hint != "" {
		fmt.Fprintln(os.Stderr, "hint:", text.Lines(reason.Hint))
	}
	return receipt.ExitBlocked
}
