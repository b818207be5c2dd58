//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// stubborn is an agent that leaves a daemon which ignores every polite signal,
// makes its change, and then does what it is given.
func stubborn(wallClock, then string) testkit.Files {
	return testkit.Files{"a.txt": "old\n", "gate.hcl": fmt.Sprintf(`
gate "g" {
  task = "t"
  limits { wall_clock = %q }
  agent {
    run = %s
  }
  check "c" { run = "grep -x new a.txt" }
  policy { allowed_paths = ["a.txt"] }
}`, wallClock, heredoc(traced+`
setsid bash -c 'trap "" TERM HUP INT; touch /tmp/up; while sleep 1; do :; done' &
until [ -e /tmp/up ]; do sleep 0.01; done
echo new >a.txt
echo "agent is $(id -un)"
until [ -e /tmp/go ]; do sleep 0.05; done
`+then))}
}

// descendants lists the processes below pid.
func descendants(pid int) (found []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			found = append(append(found, child), descendants(child)...)
		}
	}
	return found
}

func procFile(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

// footprint is what a running gate has made on this machine.
type footprint struct {
	p          *project
	namespaces []string // the mount namespaces of its view and rooms
	runner     int      // the one inside the view
	agent      int
	pids       []int
}

func takeFootprint(t *testing.T, p *project, r *process) footprint {
	t.Helper()
	f := footprint{p: p, pids: descendants(r.await("agent is agentgate").Cmd.Process.Pid)}
	ours, _ := os.Readlink("/proc/self/ns/mnt")
	for _, pid := range f.pids {
		if ns, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", pid)); err == nil && ns != ours && !slices.Contains(f.namespaces, ns) {
			f.namespaces = append(f.namespaces, ns)
		}
		switch args := procFile(pid, "cmdline"); {
		case strings.HasPrefix(args, "gatekeeper\x00__runner"):
			f.runner = pid
		case strings.Contains(args, "trap \"\" TERM"):
			f.agent = pid
		}
	}
	if len(f.namespaces) < 2 || f.runner == 0 || f.agent == 0 || len(p.scratchFolders()) != 2 {
		t.Fatalf("the probes do not see the running gate: %+v, %v", f, p.scratchFolders())
	}
	if !strings.Contains(procFile(f.runner, "root/etc/passwd"), "\nagentgate:") {
		t.Fatal("the view has no such user")
	}
	if machine, _ := os.ReadFile("/etc/passwd"); bytes.Contains(machine, []byte("agentgate")) {
		t.Fatal("the machine has gained the user")
	}
	return f
}

func (f footprint) release(t *testing.T) {
	t.Helper()
	testkit.Write(t, fmt.Sprintf("/proc/%d/root", f.agent), "tmp/go", "")
}

// remains names what is left of the gate. A mount lives only while a process is in its namespace.
func (f footprint) remains() (left []string) {
	for _, pid := range f.pids {
		if args := procFile(pid, "cmdline"); args != "" {
			left = append(left, "process "+args)
		}
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); bytes.Contains(mounts, []byte(f.p.Temp)) {
		left = append(left, "a mount")
	}
	return left
}

func TestNothingIsLeftHoweverARunEnds(t *testing.T) {
	t.Parallel()
	signalled := func(sig syscall.Signal) func(*testing.T, *process, footprint) {
		return func(_ *testing.T, r *process, _ footprint) { r.signal(sig) }
	}
	released := func(t *testing.T, _ *process, f footprint) { f.release(t) }
	for name, c := range map[string]struct {
		wallClock, then string
		end             func(*testing.T, *process, footprint)
		reasons         []gate.Code
	}{
		"PASS":    {"3m", "true", released, nil},
		"FAIL":    {"3m", "exit 1", released, []gate.Code{gate.AgentFailed}},
		"timeout": {"6s", "true", func(*testing.T, *process, footprint) {}, []gate.Code{gate.WallClock}},
		"SIGTERM": {"3m", "true", signalled(syscall.SIGTERM), []gate.Code{gate.Interrupted}},
		"SIGHUP":  {"3m", "true", signalled(syscall.SIGHUP), []gate.Code{gate.Interrupted}},
		"Ctrl-C": {"3m", "true", func(t *testing.T, r *process, _ footprint) {
			if err := syscall.Kill(-r.Cmd.Process.Pid, syscall.SIGINT); err != nil { // its own group, as a terminal would
				t.Fatal(err)
			}
		}, []gate.Code{gate.Interrupted}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, stubborn(c.wallClock, c.then))
			cmd := p.command("apply", "--verbose", "--out", p.Out)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			r := p.launch(cmd)
			f := takeFootprint(t, p, r)
			// The view's /etc stays readable through this, after the view is gone.
			etc, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root/etc", f.runner))
			if err != nil {
				t.Fatal(err)
			}
			defer etc.Close()

			c.end(t, r, f)
			result := r.ends(c.reasons...)
			if passwd, err := etc.ReadFile("passwd"); err != nil || bytes.Contains(passwd, []byte("agentgate")) {
				t.Errorf("userdel did not remove the user from the view: %v\n%s", err, passwd)
			}
			if !result.Teardown.Confirmed || !slices.ContainsFunc(result.Teardown.Actions, func(a receipt.Action) bool { return a.What == "userdel" && a.OK }) {
				t.Errorf("teardown: %+v", result.Teardown)
			}
			if left := append(f.remains(), p.scratchFolders()...); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
			if patch := p.evidence("g", receipt.FilePatch); !strings.Contains(patch, "+new") {
				t.Errorf("the agent's work is not in the evidence: %q", patch)
			}
		})
	}
}

func TestSIGKILLLeavesOnlyWhatTheNextApplyRemoves(t *testing.T) {
	t.Parallel()
	for _, runnerToo := range []bool{false, true} {
		t.Run(fmt.Sprint("runner too ", runnerToo), func(t *testing.T) {
			t.Parallel()
			p := newProject(t, stubborn("3m", "true"))
			r := p.startApply()
			f := takeFootprint(t, p, r)
			if runnerToo { // stopped first, so that neither cleans up after the other
				r.signal(syscall.SIGSTOP)
				if err := syscall.Kill(f.runner, syscall.SIGKILL); err != nil {
					t.Fatal(err)
				}
			}
			r.signal(syscall.SIGKILL).exits(128 + 9)
			eventually(t, time.Minute, "every process to end", func() bool { return len(f.remains()) == 0 })
			if receipt := p.receipt("g"); receipt.Verdict != gate.Blocked || receipt.Reasons[0].Code != gate.Unfinished {
				t.Errorf("a killed run's receipt: %+v", receipt)
			}
			if want := map[bool]int{false: 1, true: 2}[runnerToo]; len(p.scratchFolders()) != want {
				t.Fatalf("scratch folders: %q, want %d", p.scratchFolders(), want)
			}

			testkit.Commit(t, p.Dir, testkit.Files{"gate.hcl": coldGate("", "true")})
			p.apply().ends()
			if left := p.scratchFolders(); len(left) > 0 {
				t.Errorf("the next apply left %q", left)
			}
		})
	}
}

func TestDestroyRemovesAKilledRunsPacks(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", "echo waiting; sleep 3600")})
	r := p.startApply().await("waiting")
	if out := p.run("destroy").exits(0).Output(); strings.Contains(out, "removed") {
		t.Errorf("a live run lost its folder: %s", out)
	}
	r.signal(syscall.SIGKILL).wait()
	p.run("destroy").exits(0).says("removed " + p.Temp)
	eventually(t, patience, "the scratch folders to go", func() bool { return len(p.scratchFolders()) == 0 })
}

func TestALostRunnerIsBlockedAndCleanedUpAfter(t *testing.T) {
	t.Parallel()
	p := newProject(t, stubborn("3m", "true"))
	r := p.startApply()
	f := takeFootprint(t, p, r)
	if err := syscall.Kill(f.runner, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r.ends(gate.ConnectionLost)
	if left := append(f.remains(), p.scratchFolders()...); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestAClosedStdoutTearsDown(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", "while echo tick; do sleep 0.05; done")})
	from, to, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd := p.command("apply", "--verbose", "--out", p.Out)
	cmd.Stdout = to
	r := p.launch(cmd)
	to.Close()
	for seen := []byte{}; !bytes.Contains(seen, []byte("tick")); {
		buffer := make([]byte, 4096)
		n, err := from.Read(buffer)
		if err != nil {
			t.Fatalf("%v: %s%s", err, seen, r.Output())
		}
		seen = append(seen, buffer[:n]...)
	}
	from.Close()
	r.ends(gate.Interrupted)
	if left := p.scratchFolders(); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

// coldGate is a gate file whose one check runs script. blocks go inside the gate.
func coldGate(blocks, script string) string {
	return fmt.Sprintf("gate \"g\" {\n  limits { wall_clock = \"3m\" }\n  %s\n  check \"c\" {\n    run = %s  }\n}\n", blocks, heredoc(script))
}
