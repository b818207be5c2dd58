// Command gatekeeper proves that a change works on a machine that is not yours.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/server"
	"gatekeeper/internal/view"
)

func main() {
	if code, isRunner := server.Main(os.Args[1:]); isRunner {
		os.Exit(code)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	os.Exit(run(os.Args[1:]))
}

// Near softMemoryLimit, garbage is collected sooner. Otherwise the results of a
// very large test suite would take twice the memory that they need.
const softMemoryLimit = 240 << 20

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Commands print only to these two, so that none of them waits for a reader.
var stdout, stderr = view.Queues(os.Stdout, os.Stderr)

// readerGrace is how long the last output waits for its reader after a signal.
const readerGrace = 2 * time.Second

func run(args []string) (code int) {
	// The handlers stay for good: a second Ctrl-C must not cut a teardown short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	defer waitForReaders(ctx)

	root := rootCommand()
	// A log that cannot be written must not keep anything from being torn down.
	if err := debuglog.Open(os.Getenv); err != nil {
		fmt.Fprintln(stderr, "warning:", err)
	}
	command, _, _ := root.Find(args) // It is the root itself if they name no other.
	debuglog.Print("start", slog.String("version", version), slog.String("command", command.Name()))
	defer func() { debuglog.Print("exit", slog.Int("code", code)) }()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return receipt.ExitPass
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	view.Error(stderr, err)
	return receipt.ExitBlocked
}

// waitForReaders comes after all work is done. It waits as long as a pager
// needs, unless a signal has asked the process to end.
func waitForReaders(signalled context.Context) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(signalled, func() { time.AfterFunc(readerGrace, cancel) })()
	// Output that is lost does not change how the command ended.
	_ = stdout.Wait(ctx)
	_ = stderr.Wait(ctx)
}

// surviveClosedOutput keeps a closed pipe from killing a command that has hosts to tear down.
func surviveClosedOutput() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// printResult prints the text that is a command's whole result, and fails if it cannot be written.
func printResult(ctx context.Context, result string) error {
	fmt.Fprint(stdout, result)
	return stdout.Wait(ctx)
}
