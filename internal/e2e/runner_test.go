//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/sshhost"
)

func TestTheSmallRunnerIsSentOrElseTheControllerItself(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsRoot)
	p := sshTarget(h).project(t, checkOnly("true"), nil)
	sent := func(want string) {
		t.Helper()
		info, err := os.Stat(want)
		if err != nil {
			t.Fatal(err)
		}
		if got := h.Must(t, "cat /var/cache/gatekeeper/runner-* | wc -c; rm /var/cache/gatekeeper/runner-*"); got != strconv.FormatInt(info.Size(), 10) {
			t.Errorf("the host got %s bytes, and %s has %d", got, want, info.Size())
		}
	}
	p.apply().ends()
	sent(testkit.Runner(t))

	// As after "go install ./cmd/gatekeeper".
	alone := filepath.Join(t.TempDir(), "gatekeeper")
	// Another process writes the copy, because a file that this one has open for
	// writing could be inherited by a parallel test's child and then not be run.
	if out, err := exec.Command("cp", testkit.Binary(t), alone).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	p.Out += "-alone"
	cmd := p.command("apply", "--out", p.Out)
	cmd.Path = alone
	cmd.Args[0] = alone
	p.launch(cmd).ends()
	sent(alone)
}
