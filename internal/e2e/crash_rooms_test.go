//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/engine"
)

// The crash matrix of a room: a gate with a kept cache, limits and a running
// container meets one fault in the middle of one step.

// roomFault signals some of a run's processes, in order.
type roomFault struct {
	name    string
	strike  func(apply, outer, inner int) []signalled
	reasons []gate.Code // nil if apply does not live to give any
	// sweptLater is set if no process is left that could remove the groups or the runner's folder.
	sweptLater bool
}

type signalled struct {
	pid    int
	signal syscall.Signal
}

var roomFaults = []roomFault{
	{name: "SIGTERM of apply", reasons: because(gate.Interrupted),
		strike: func(apply, _, _ int) []signalled { return []signalled{{apply, syscall.SIGTERM}} }},
	{name: "SIGKILL of apply",
		strike: func(apply, _, _ int) []signalled { return []signalled{{apply, syscall.SIGKILL}} }},
	{name: "SIGTERM of the runner", reasons: because(gate.ConnectionLost),
		strike: func(_, _, inner int) []signalled { return []signalled{{inner, syscall.SIGTERM}} }},
	{name: "SIGKILL of the runner", reasons: because(gate.ConnectionLost),
		strike: func(_, _, inner int) []signalled { return []signalled{{inner, syscall.SIGKILL}} }},
	{name: "SIGKILL of all", sweptLater: true, strike: func(apply, outer, inner int) []signalled {
		// They are stopped first, so that none cleans up after another.
		return []signalled{
			{apply, syscall.SIGSTOP}, {outer, syscall.SIGSTOP}, {inner, syscall.SIGKILL}, {outer, syscall.SIGKILL}, {apply, syscall.SIGKILL},
		}
	}},
}

// roomPoints are the steps that can be cut short, and how many caches are whole by then.
var roomPoints = map[string]int{"setup": 0, "check": 1}

// holdsStill starts a container that writes as a user of its own, and then waits for the fault.
const holdsStill = `
	podman run -d --name server -v "$PWD:/src" "$IMAGE" sh -c 'mkdir -m 700 /src/data; chown app /src/data; su app -c "touch /src/data/file; httpd -p 8080"; echo up; sleep 600'
	until test "$(podman logs server)" = up; do sleep 0.1; done
	` + printsGroups + `; echo "now $((1 + 1))"; sleep 600`

func crashRoom(t *testing.T, registry engine.Registry, point string, fault roomFault) {
	needsPodman(t)
	needsGroups(t)
	waits := map[string]string{point: holdsStill}
	p := containersProject(t, localTarget, registry, story{
		files:  lockFile,
		limits: "memory = \"1GiB\"\nprocesses = 500",
		more:   hclCached("deps", installs+waits["setup"], keepAWeek),
		checks: hclCheck("cmp lock deps/lock\n" + waits["check"]),
	})
	k := keeping{p, filepath.Join(p.Home, "kept/setups")}
	p.Env = append(p.Env, "GATEKEEPER_CACHE="+filepath.Dir(k.folder))
	r := p.startApplyAfter(namesTheRegistry).await("now 2")

	groups := groupsIn(t, r.Output())
	f := footprint{p: p, pids: descendants(r.Cmd.Process.Pid)}
	for _, program := range []string{"podman\x00system\x00service", "httpd\x00"} {
		i := slices.IndexFunc(f.pids, func(pid int) bool { return strings.HasPrefix(procFile(pid, "cmdline"), program) })
		if i < 0 || !strings.Contains(procFile(f.pids[i], "cgroup"), "gatekeeper-room-") {
			t.Fatalf("%q is not running in a room's group", program)
		}
	}
	if !exists(groups[0]) || len(p.scratchFolders()) != 2 {
		t.Fatalf("the probes do not see %s, or the folders: %q", groups[0], p.scratchFolders())
	}
	outer, inner := runnersOf(t, r)
	for _, s := range fault.strike(r.Cmd.Process.Pid, outer, inner) {
		if err := syscall.Kill(s.pid, s.signal); err != nil {
			t.Fatal(err)
		}
	}
	if r.wait(); fault.reasons != nil {
		localTarget.isClean(p, r.ends(fault.reasons...))
	}
	onTheHost := func() []string {
		return append(slices.DeleteFunc(slices.Clone(groups), func(dir string) bool { return !exists(dir) }), localTarget.Left(p)...)
	}
	eventually(t, time.Minute, "all that the run made to go", func() bool {
		return len(f.remains()) == 0 && (fault.sweptLater || len(onTheHost()) == 0)
	})
	if kept := k.kept(); len(kept) != roomPoints[point] {
		t.Errorf("the kept caches are %q", kept)
	}

	if err := os.RemoveAll(p.Out); err != nil {
		t.Fatal(err)
	}
	testkit.Commit(t, p.Dir, testkit.Files{"gate.hcl": coldGate("", "true")})
	p.apply().ends()
	if left := append(onTheHost(), p.scratchFolders()...); len(left) > 0 {
		t.Errorf("the next apply left %q", left)
	}
}

// TestARoomCrashes is one cell of the matrix. make test-containers runs them all.
func TestARoomCrashes(t *testing.T) {
	t.Parallel()
	crashRoom(t, engine.StartRegistry(t), "check", roomFaults[len(roomFaults)-1])
}
