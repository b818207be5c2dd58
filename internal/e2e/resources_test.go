//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/cgroup"
	"gatekeeper/internal/testkit"
)

// Both loads are bounded, and so harmless even if no limit holds.
const (
	takesMemory    = "dd if=/dev/zero of=/dev/null bs=128M count=1"
	takesProcesses = `perl -e 'for (1 .. 40) { my $pid = fork; exit 1 unless defined $pid; if (!$pid) { sleep 600; exit } }'`
	printsGroups   = "cat /proc/self/cgroup"
)

func limitedGate(name, limits, script string) string {
	return fmt.Sprintf("gate %q {\nlimits {\nwall_clock = \"2m\"\n%s\n}\ncheck \"c\" {\nrun = %s}\n}\n", name, limits, heredoc(script))
}

// needsGroups lets gatekeeper make groups below the test's own. With version 2, it would refuse to move the test out of the way.
func needsGroups(t *testing.T) {
	t.Helper()
	testkit.Root(t)
	undo, err := cgroup.Own().Delegate(cgroup.Everyone)
	if err != nil {
		testkit.Missing(t, "control groups: "+err.Error())
	}
	t.Cleanup(undo)
}

// groupsIn returns the folders of the room's control groups, from its /proc/self/cgroup.
func groupsIn(t *testing.T, output string) (dirs []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`\d+:([\w,]*):(\S*gatekeeper-room-\w+)`).FindAllStringSubmatch(output, -1) {
		dirs = append(dirs, filepath.Join("/sys/fs/cgroup", match[1], match[2]))
	}
	if len(dirs) == 0 {
		t.Fatalf("the command was in no group of its room's:\n%s", output)
	}
	return dirs
}

func TestAGateThatPassesALimitFailsAlone(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "perl", "perl-base")
	needsGroups(t)
	const limits = "memory = \"64MiB\"\nprocesses = 20\ncpus = 1"
	p := localTarget.project(t, limitedGate("memory", limits, printsGroups+"; "+takesMemory+" || true")+
		limitedGate("processes", limits, takesProcesses)+
		limitedGate("modest", limits, "dd if=/dev/zero of=/dev/null bs=24M count=1")+
		limitedGate("unlimited", "", takesMemory+"; "+takesProcesses), nil, "shared = true")
	r := p.apply().exits(1).says(`check "c" exceeded limits.memory of 64MiB`, `check "c" exceeded limits.processes of 20`)
	for _, name := range []string{"memory", "processes"} {
		got := p.receipt(name)
		if got.Verdict != gate.Fail || len(got.Reasons) != 1 || got.Reasons[0].Code != gate.ResourceLimit || got.Checks[0].Outcome != "failed" {
			t.Errorf("gate %s: %+v\n%s", name, got, r.Output())
		}
	}
	for _, name := range []string{"modest", "unlimited"} {
		got := p.receipt(name)
		if got.Verdict != gate.Pass || got.Steps[0].CPUSeconds <= 0 {
			t.Errorf("gate %s: %+v\n%s", name, got, r.Output())
		}
	}
	if peak := p.receipt("modest").Steps[0].PeakMemory; peak < 24<<20 || peak > 64<<20 {
		t.Errorf("the peak is %d", peak)
	}
	if groups := groupsIn(t, p.evidence("memory", p.receipt("memory").Steps[0].Log)); slices.ContainsFunc(groups, exists) {
		t.Errorf("one of these is left: %q", groups)
	}
	p.run("replay", filepath.Join(p.Out, "memory")).exits(0).says("REPRODUCED")
	p.run("plan", "--gate", "modest").exits(0).says("64MiB", "1 CPU", "20 processes")
}

func TestALimitThatCannotBeEnforcedBlocks(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": limitedGate("g", "processes = 20", "true")})
	cmd := p.command("apply", "--out", p.Out)
	cmd.Path = testkit.Tool(t, "unshare", "util-linux")
	cmd.Args = append([]string{"unshare", "--mount", "--propagation=private", "sh", "-ec", `mount -t tmpfs none /sys/fs/cgroup; exec "$@"`, "sh"}, cmd.Args...)
	if result := p.launch(cmd).wait().says("cannot enforce").ends(gate.BadHost); len(result.Steps) > 0 {
		t.Errorf("it ran %+v", result.Steps)
	}
}

// runnersOf returns the process that apply started, and the one in the view.
func runnersOf(t *testing.T, apply *process) (outer, inner int) {
	t.Helper()
	runnerBelow := func(parent int) (pid int) {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", parent))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if args, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.Contains(string(args), "__runner") {
					_, _ = fmt.Sscan(child, &pid)
					return pid
				}
			}
		}
		t.Fatalf("process %d started no runner", parent)
		return 0
	}
	outer = runnerBelow(apply.Cmd.Process.Pid)
	return outer, runnerBelow(outer)
}

func TestNoControlGroupOutlivesAKill(t *testing.T) {
	t.Parallel()
	needsGroups(t)
	for _, victim := range []string{"apply", "the runner", "both of the runner's processes"} {
		t.Run(victim, func(t *testing.T) {
			p := newProject(t, testkit.Files{"gate.hcl": limitedGate("g", "memory = \"64MiB\"\nprocesses = 20", printsGroups+"; echo now $((1+1)); sleep 600")})
			r := p.startApply().await("now 2")
			groups := groupsIn(t, r.Output())
			if !exists(groups[0]) {
				t.Fatalf("%s cannot be seen, so its removal would prove nothing", groups[0])
			}
			outer, inner := runnersOf(t, r)
			pids := map[string][]int{"apply": {r.Cmd.Process.Pid}, "the runner": {inner}, "both of the runner's processes": {outer, inner}}
			for _, pid := range pids[victim] {
				if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
					t.Fatal(err)
				}
			}
			r.wait()
			eventually(t, time.Minute, "the groups to go", func() bool { return !slices.ContainsFunc(groups, exists) })
		})
	}
}
