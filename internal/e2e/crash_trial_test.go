//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit/cloud"
)

// crashGate has a step of every kind.
var crashGate = `gate "g" {
  task = "Write the file."
  limits { wall_clock = "15m" }
  setup "s" {
    run = "touch installed"
    cache {
      key   = []
      paths = ["installed"]
    }
  }
  agent {
    run = ` + heredoc(traced+"; echo >made") + `
  }
  check "c" {
    run        = "test -e installed; test -e made"
    red_before = true
  }
  policy { allowed_paths = ["made"] }
}`

// crashPlan is one run of the matrix.
type crashPlan struct {
	cloud, point string
	fault        crashFault
	// After a signal, a second fault may strike the teardown, whoever does it, at its nth call.
	second   cloud.Fault
	nth      int
	firewall bool
	crowded  bool // 500 foreign servers
	twin     bool // a second apply runs meanwhile, with the same journal and account
	slow     bool // the cloud takes its time, lags, and hides what it is deleting
}

func (p crashPlan) String() string {
	return fmt.Sprintf("%s, %s (%v) at %s, then %v at %d, firewall %t crowded %t twin %t slow %t",
		p.cloud, p.fault.name, p.fault.api, strings.ReplaceAll(p.point, "/", "."), p.second, p.nth, p.firewall, p.crowded, p.twin, p.slow)
}

type crashTrial struct {
	crashPlan
	points points
	armed  atomic.Bool  // the point has been reached
	struck atomic.Bool  // the fault has happened
	later  atomic.Int64 // calls since a signal
	ending string       // set when all is well

	t       *testing.T
	api     *cloud.API
	project *project
	apply   *process
	started chan struct{} // closed when apply is set
	kept    []cloud.Item  // an unexpired run's
}

// lineWriter hands each whole line to a function, before the writer may go on.
type lineWriter struct {
	rest []byte
	each func([]byte)
}

func (w *lineWriter) Write(p []byte) (int, error) {
	lines := bytes.Split(append(w.rest, p...), []byte("\n"))
	for _, line := range lines[:len(lines)-1] {
		w.each(line)
	}
	w.rest = lines[len(lines)-1]
	return len(p), nil
}

func (c *crashTrial) run(t *testing.T) {
	c.prepare(t)
	defer func() {
		if t.Failed() {
			t.Logf("calls: %v\napply: %s", c.api.Calls(), c.apply.Output())
		}
	}()
	began := make(chan struct{})
	begin := sync.OnceFunc(func() { close(began) })
	cmd := c.project.command("apply", "--json", "--out", c.project.Out)
	cmd.Stdout = &lineWriter{each: func(line []byte) {
		<-c.started
		begin()
		_, _ = c.apply.Stdout.Write(append(slices.Clone(line), '\n'))
		c.reach(c.points.event(line))
	}}
	c.api.Inject(c.onCall)
	c.apply = c.project.launch(cmd)
	close(c.started)

	var twin *process
	if c.twin {
		select {
		case <-began:
		case <-c.apply.done:
		}
		other := cloudProject(t, c.api, checkOnly(untilReleased))
		other.Env = append(other.Env, "GATEKEEPER_HOME="+c.project.stateDir())
		twin = other.startApply()
	}
	c.apply.wait()
	ending := c.judge()
	if c.twin {
		twin.await("holding")
		releaseMachines(c.api)
		twin.ends()
	}
	c.outwaitLate()
	if ledger := c.api.Ledger(); !slices.EqualFunc(ledger, c.kept, sameItem) || len(c.project.journalEntries()) > 0 && c.fault.rescue != "gc" {
		t.Fatalf("in the end the ledger holds %v, want %v; the journal holds %v", ledger, c.kept, c.project.journalEntries())
	}
	if !t.Failed() {
		c.ending = ending
	}
}

func sameItem(a, b cloud.Item) bool { return a.ID == b.ID && slices.Equal(a.Tags, b.Tags) }

func (c *crashTrial) prepare(t *testing.T) {
	options := cloud.Options{Foreign: 4, NoSchema: c.point != ""}
	if c.crowded {
		options.Foreign = 500
	}
	if c.slow {
		options.CreateTime, options.DeleteTime, options.Lag, options.HideDeleting = time.Second, 500*time.Millisecond, 200*time.Millisecond, true
	}
	c.t, c.api, c.started = t, warmCloud(t, c.cloud, options), make(chan struct{})
	c.api.SeedRun("unexpired", time.Now().Add(24*time.Hour))
	c.kept = c.api.Ledger()

	gates, hostLine := crashGate, ""
	if isCall(c.point) {
		gates = checkOnly("true") // it makes the same calls, and costs less
	}
	if c.firewall {
		hostLine = `ssh_from = ["127.0.0.0/8"]`
	}
	c.project = cloudProject(t, c.api, gates, hostLine)
}

func (c *crashTrial) onCall(call cloud.Call) cloud.Fault {
	<-c.started
	here := c.reach(c.points.call(call))
	next := c.armed.Load() && c.fault.signal == 0 && !c.fault.hostOff && (c.struck.CompareAndSwap(false, true) || c.fault.lasting)
	if here && c.fault.signal != 0 || next {
		return c.fault.api
	}
	if c.struck.Load() && c.later.Add(1) == int64(c.nth) {
		return c.second
	}
	return cloud.None
}

// reach strikes, the first time that the run comes to the trial's point.
func (c *crashTrial) reach(point string) bool {
	if point == "" || point != c.point || !c.armed.CompareAndSwap(false, true) {
		return false
	}
	if c.fault.hostOff {
		c.struck.Store(true)
		c.api.PowerOff()
	}
	if c.fault.rescue != "" && c.apply.Cmd.Process.Signal(syscall.SIGSTOP) == nil {
		for _, pid := range c.reapers() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	if c.fault.signal != 0 {
		c.struck.Store(c.apply.Cmd.Process.Signal(c.fault.signal) == nil)
	}
	return true
}

func (c *crashTrial) receipt() (result receipt.Result) {
	data, err := os.ReadFile(filepath.Join(c.project.Out, "g", receipt.FileReceipt))
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	if err != nil {
		c.t.Errorf("read the receipt: %v", err)
	}
	return result
}

func (c *crashTrial) reapers() []int { return c.project.reapersOf(c.receipt().Run + "\x00") }

// left lists what the run under test has in the ledger.
func (c *crashTrial) left() []cloud.Item {
	run := c.receipt().Run
	return slices.DeleteFunc(c.api.Ledger(), func(i cloud.Item) bool {
		return c.twin && !strings.Contains(i.Name, run) || slices.ContainsFunc(c.kept, func(k cloud.Item) bool { return k.ID == i.ID })
	})
}

func (c *crashTrial) requireNothingLeft(when string) {
	c.t.Helper()
	if left := c.left(); len(left) > 0 {
		c.t.Fatalf("%s the ledger holds %v", when, left)
	}
}

// outwaitLate returns once a call with a late effect has had it.
func (c *crashTrial) outwaitLate() {
	eventually(c.t, patience, "the late call", c.api.Settled)
}

// judge holds what apply said against the ledger, and finishes what a user would.
func (c *crashTrial) judge() (ending string) {
	t, exit, result := c.t, c.apply.Exit, c.receipt()
	if result.Teardown.Confirmed {
		c.requireNothingLeft("the teardown is confirmed, but")
	}
	killed := exit == 128+int(syscall.SIGKILL) && c.fault.signal == syscall.SIGKILL
	disturbed := c.fault.signal != 0 || c.fault.hostOff || c.fault.lasting
	switch {
	case exit == receipt.ExitPass, exit == receipt.ExitBlocked && disturbed:
		if !result.Teardown.Confirmed || (result.Verdict == gate.Pass) != (exit == receipt.ExitPass) {
			t.Fatalf("exit %d with the verdict %v and %+v", exit, result.Verdict, result.Teardown)
		}
		return "emptied by apply"

	case exit == receipt.ExitUnconfirmed && c.fault.lasting:
		for _, item := range c.left() {
			if item.Kind != cloud.PrimaryIP && !slices.ContainsFunc(result.Teardown.Left, func(l receipt.Left) bool {
				return l.ID == item.ID && l.Remove == "gatekeeper destroy "+result.Run
			}) {
				t.Fatalf("%v is not named in %+v", item, result.Teardown)
			}
		}
		c.api.Inject(nil)
		c.project.run("destroy", result.Run).exits(0)
		c.requireNothingLeft("after destroy")
		return "exit 3, naming what was left"

	case killed && c.fault.rescue == "":
		for _, pid := range c.reapers() {
			eventually(t, patience, "the reaper to end", func() bool { return commandLine(pid) == "" })
		}
		c.requireNothingLeft("after the reaper")
		return "emptied by the reaper"

	case killed && c.fault.rescue == "destroy":
		c.project.run("destroy").exits(0)
		c.requireNothingLeft("after destroy")
		return "emptied by destroy"

	case killed:
		c.outwaitLate()
		c.api.Expire()
		c.project.run("gc").exits(0)
		c.requireNothingLeft("after gc")
		return "emptied by gc"
	}
	t.Fatalf("exit %d, for %+v", exit, result.Reasons)
	return ""
}
