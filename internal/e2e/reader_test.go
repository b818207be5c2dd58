//go:build linux

package e2e

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
)

// startUnread starts gatekeeper with both of its outputs on a pipe that is
// already full, and returns the end that nobody is reading.
func (p *project) startUnread(args ...string) (*process, *os.File) {
	p.t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		p.t.Fatal(err)
	}
	defer writer.Close()
	p.t.Cleanup(func() { reader.Close() })
	size, err := unix.FcntlInt(writer.Fd(), unix.F_GETPIPE_SZ, 0)
	if err == nil {
		_, err = writer.WriteString(strings.Repeat("\n", size))
	}
	if err != nil {
		p.t.Fatal(err)
	}
	cmd := p.command(args...)
	cmd.Args = append([]string{"sh", "-c", `exec "$@" 2>&1`, "sh"}, cmd.Args...)
	cmd.Path = "/bin/sh"
	cmd.Stdout = writer
	return p.launch(cmd), reader
}

func TestSIGTERMDestroysTheHostWhileNobodyReads(t *testing.T) {
	t.Parallel()
	api := warmCloud(t, catalog.Hetzner, cloud.Options{})
	p := cloudProject(t, api, checkOnly("seq 100000; "+untilReleased))
	apply, _ := p.startUnread("apply", "--verbose", "--out", p.Out)
	eventually(t, patience, "the check to print everything", func() bool {
		log, _ := os.ReadFile(filepath.Join(p.Out, "g/logs/proof-check-c.log"))
		return strings.Contains(string(log), "holding")
	})
	apply.signal(syscall.SIGTERM).ends(gate.Interrupted)
	requireEmpty(t, api)
}

func TestARunEndsWhileNobodyReadsAndALateReaderGetsTheResult(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": checkOnly("seq 100000")})
	apply, reader := p.startUnread("apply", "--verbose", "--json", "--out", p.Out)
	eventually(t, patience, "the run's report", func() bool { return exists(filepath.Join(p.Out, receipt.FileIndex)) })
	late, err := io.ReadAll(reader)
	if err != nil || !strings.Contains(string(late), `"type":"gate_finished"`) {
		t.Errorf("no result in %d bytes: %v", len(late), err)
	}
	apply.ends()
}

func TestDestroyAndGCDeleteWhileNobodyReads(t *testing.T) {
	t.Parallel()
	// The cloud before this one has no token, so both commands have something to print first.
	api := cloud.Start(t, catalog.Hetzner, cloud.Options{Boot: cloud.NoMachine})
	p := newProject(t, nil)
	p.Env = append(p.Env, api.Env()...)
	for _, args := range [][]string{{"gc"}, {"destroy", "old"}} {
		api.SeedRun("old", time.Now().Add(-time.Minute))
		command, _ := p.startUnread(args...)
		eventually(t, patience, args[0]+" to delete everything", func() bool { return len(api.Ledger()) == 0 })
		command.signal(syscall.SIGTERM).exits(0)
	}
}
