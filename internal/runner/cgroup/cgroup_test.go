//go:build linux

package cgroup

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
)

// These tests use whichever version the machine has. They need only sh, dd and
// sleep, so that their binary also runs in a small guest with the other version.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func delegated(t *testing.T) *Parent {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	p := Own()
	undo, err := p.Delegate(Everyone)
	must(t, err)
	t.Cleanup(undo)
	return p
}

func newGroup(t *testing.T, limits gate.Resources) *Group {
	t.Helper()
	g, err := delegated(t).Make(limits)
	must(t, err)
	t.Cleanup(func() { must(t, g.Remove()) })
	return g
}

// run runs a script in a pid namespace of its own, so that nothing outlives it.
func run(t *testing.T, g *Group, script string) Usage {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.Command("sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	finish := g.Watch()
	var startErr error
	must(t, g.Entrance.Start(cmd.SysProcAttr, func() { startErr = cmd.Start() }))
	must(t, startErr)
	_ = cmd.Wait() // The usage says how it went.
	usage, err := finish()
	must(t, err)
	return usage
}

func TestMemory(t *testing.T) {
	g := newGroup(t, gate.Resources{Memory: 48 << 20})
	if u := run(t, g, "dd if=/dev/zero of=/dev/null bs=16M count=1"); u.PassedLimit != "" || u.PeakMemory < 16<<20 || u.PeakMemory > 48<<20 {
		t.Errorf("within the limit: %+v", u)
	}
	if u := run(t, g, "dd if=/dev/zero of=/dev/null bs=96M count=1; true"); u.PassedLimit != gate.Memory || u.OutOfMemory {
		t.Errorf("past the limit: %+v", u)
	}
	if u := run(t, g, "true"); u.PassedLimit != "" || u.PeakMemory > 16<<20 {
		t.Errorf("an earlier command's use was counted: %+v", u)
	}
}

func TestProcesses(t *testing.T) {
	g := newGroup(t, gate.Resources{Processes: 6})
	if u := run(t, g, strings.Repeat("sleep 600 & ", 10)); u.PassedLimit != gate.Processes {
		t.Errorf("past the limit: %+v", u)
	}
	if u := run(t, g, strings.Repeat("sleep 600 & ", 3)); u.PassedLimit != "" {
		t.Errorf("within the limit: %+v", u)
	}
}

func TestCPUs(t *testing.T) {
	g := newGroup(t, gate.Resources{CPUs: 0.01})
	started := time.Now()
	u := run(t, g, "while :; do :; done & sleep 1")
	// A loaded machine only lowers the share.
	if share := u.CPU.Seconds() / time.Since(started).Seconds(); share <= 0 || share > 0.05 || u.PassedLimit != "" {
		t.Errorf("it had %.3f of a CPU: %+v", share, u)
	}
}

func TestAGroupIsBelowOurOwnAndWeStayOutside(t *testing.T) {
	g := newGroup(t, gate.Resources{Processes: 6})
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ours, err := os.ReadFile("/proc/thread-self/cgroup")
	must(t, err)
	cmd := exec.Command("sh", "-c", `while read -r line; do echo "$line"; done </proc/self/cgroup`)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, g.Entrance.Start(cmd.SysProcAttr, func() { err = cmd.Start() }))
	must(t, err)
	theirs, _ := io.ReadAll(out)
	must(t, cmd.Wait())
	// Without the last name of each path, the two are the same.
	parents := strings.NewReplacer(":/"+g.name, ":/", "/"+g.name, "", ":/"+leaf, ":/", "/"+leaf, "")
	if !strings.Contains(string(theirs), g.name) || parents.Replace(string(theirs)) != parents.Replace(string(ours)) {
		t.Errorf("we are in\n%sand the command in\n%s", ours, theirs)
	}
	if now, _ := os.ReadFile("/proc/thread-self/cgroup"); string(now) != string(ours) {
		t.Errorf("the thread stayed in\n%s", now)
	}
}

func TestOnlyADeadRunnersGroupIsSwept(t *testing.T) {
	p := delegated(t)
	live := newGroup(t, gate.Resources{Memory: 48 << 20, Processes: 6})
	dead, err := p.Make(gate.Resources{Memory: 48 << 20, Processes: 6})
	must(t, err)
	for _, lock := range dead.locks {
		lock.Close()
	}
	p.Sweep()
	for _, f := range dead.parents {
		_, liveErr := f.Stat(live.name)
		if _, deadErr := f.Stat(dead.name); liveErr != nil || deadErr == nil {
			t.Errorf("in %s, the live group gives %v and the dead one %v", f.Name(), liveErr, deadErr)
		}
	}
}

func TestALimitWithNoControllerIsRefused(t *testing.T) {
	if _, err := (&Parent{}).Make(gate.Resources{Processes: 6}); err == nil || !strings.Contains(err.Error(), "no pids controller") {
		t.Errorf("got %v", err)
	}
}

func TestAFamilyIsAProcessAndThoseBelowIt(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, child.Start())
	t.Cleanup(func() { _ = child.Wait() }) // The test's end kills it.
	ours, childs := family(os.Getpid()), family(child.Process.Pid)
	if !ours(os.Getpid()) || !ours(child.Process.Pid) || ours(os.Getppid()) || ours(1) || childs(os.Getpid()) {
		t.Error("the family is wrong")
	}
}

func TestAnotherProgramIsNeverMoved(t *testing.T) {
	f := delegated(t).folders[0]
	if !Own().unified {
		t.Skip("version 1 moves no process")
	}
	const name = "shared-with-a-stranger"
	must(t, f.Mkdir(name, 0o755))
	t.Cleanup(func() { must(t, f.remove(name)) })
	root, err := f.OpenRoot(name)
	must(t, err)
	defer root.Close()
	p := &Parent{unified: true, folders: []folder{{root, f.controllers}}}
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, stranger.Start())
	t.Cleanup(func() { _ = stranger.Wait() }) // The test's end kills it.
	pid := strconv.Itoa(stranger.Process.Pid)
	must(t, p.folders[0].write("cgroup.procs", pid))
	isInPlace := func() bool {
		groups, _ := os.ReadFile("/proc/" + pid + "/cgroup")
		return strings.HasSuffix(strings.TrimSpace(string(groups)), name)
	}

	if _, err := p.Delegate(func(int) bool { return false }); !errors.Is(err, ErrShared) || !isInPlace() {
		t.Errorf("with a stranger there: %v, and it is in place: %v", err, isInPlace())
	}
	undo, err := p.Delegate(family(os.Getpid()))
	must(t, err)
	if isInPlace() {
		t.Error("our own process was not moved")
	}
	if undo(); !isInPlace() {
		t.Error("it was not moved back")
	}
}
