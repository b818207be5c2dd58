//go:build linux

package room

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/testkit"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == Command {
		fmt.Fprintln(os.Stderr, Init())
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// A kernel or a sandbox may quietly give less than it was asked for.
func TestARoomThatIsNotIsolatedRefusesToOpen(t *testing.T) {
	testkit.Root(t)
	all := namespaceFlags
	defer func() { namespaceFlags = all }()
	for want, c := range map[string]struct {
		without uintptr
		uid     int
	}{
		"shares the host's net": {syscall.CLONE_NEWNET, 1234},
		"shares the host's ipc": {syscall.CLONE_NEWIPC, 1234},
		"shares the host's pid": {syscall.CLONE_NEWPID, 1234},
		"its user is root":      {0, 0},
	} {
		namespaceFlags = all &^ c.without
		r, err := Open(Spec{UID: c.uid, GID: 1234})
		if err == nil {
			r.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
