package local

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/provider"
)

// TestMain stands in for the runner when the provider starts this program.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != provider.RunnerCommand {
		os.Exit(m.Run())
	}
	if slices.Contains(os.Args, provider.RunnerLocal) {
		os.Stdout.WriteString("ready")
		time.Sleep(time.Minute) // It ignores the end of its input.
	}
}

func TestCloseEndsAStoppedRunner(t *testing.T) {
	stream, err := machine{}.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := stream.Read(make([]byte, 5)); err != nil {
		t.Fatalf("the runner was not told that it is local: %v", err)
	}
	runner := stream.(*process).cmd.Process
	defer func() { _ = runner.Kill() }()
	if err := runner.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	stream.Close()
	if runner.Signal(syscall.Signal(0)) == nil {
		t.Error("the runner is still there")
	}
}
