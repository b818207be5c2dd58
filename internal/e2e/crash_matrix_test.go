//go:build linux

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/event"
	"gatekeeper/internal/testkit/cloud"
)

// crashFault is what a trial does at its point.
type crashFault struct {
	name    string
	api     cloud.Fault    // for the call at the point, or the next
	lasting bool           // and for every call after it
	signal  syscall.Signal // for apply
	rescue  string         // the reaper is killed too, and this command is run afterwards
	hostOff bool
}

var crashFaults = []crashFault{
	{name: "error", api: cloud.Fail},
	{name: "hang", api: cloud.Hang},
	{name: "lost reply", api: cloud.LoseReply},
	{name: "late effect", api: cloud.Late},
	{name: "429", api: cloud.Throttle},
	{name: "failed action", api: cloud.Backfire},
	{name: "lasting 403", api: cloud.Deny, lasting: true},
	{name: "host dies", hostOff: true},
	{name: "SIGINT", signal: syscall.SIGINT},
	{name: "SIGTERM", signal: syscall.SIGTERM},
	{name: "SIGKILL", signal: syscall.SIGKILL},
	{name: "SIGKILL both, destroy", signal: syscall.SIGKILL, rescue: "destroy"},
	{name: "SIGKILL both, gc", signal: syscall.SIGKILL, rescue: "gc"},
}

// fits leaves out the pairs in which the fault would have nothing to act on.
func (f crashFault) fits(point string) bool {
	switch {
	case f.hostOff:
		return strings.HasPrefix(point, "step_")
	case f.api == cloud.Backfire:
		call := cloud.Call{Route: strings.TrimSuffix(point, inTeardown)}
		return call.CreatesServer() || call.DeletesServer()
	}
	return f.api == cloud.None || point != string(event.GateFinished)
}

const inTeardown = " in teardown"

// points names the places in a run at which a fault can strike: each API route,
// before the server's deletion and from it on, and each event.
type points struct {
	mu       sync.Mutex
	deleting bool
	seen     []string
}

func (p *points) add(point string) string {
	if !slices.Contains(p.seen, point) {
		p.seen = append(p.seen, point)
	}
	return point
}

func (p *points) call(c cloud.Call) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deleting = p.deleting || c.DeletesServer(); p.deleting {
		return p.add(c.Route + inTeardown)
	}
	return p.add(c.Route)
}

func (p *points) event(line []byte) string {
	var e event.Event
	if json.Unmarshal(line, &e) != nil || e.Type == event.Output || e.Type == event.Warned {
		return ""
	}
	words := strings.Fields(string(e.Type) + " " + e.Message)
	if e.Step != nil {
		words = append(words, string(e.Step.Room), string(e.Step.Kind))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.add(strings.Join(words[:min(len(words), 4)], " ")) // what follows may be an address
}

func isCall(point string) bool { return strings.Contains(point, " /") }

// planCrashes returns at least n trials: whole shuffled rounds of every fault at
// every point, cut short at n. With n = 0 it returns one per cloud and fault.
func planCrashes(t *testing.T, random *rand.Rand, n int) (cells int, trials []*crashTrial) {
	var all []crashPlan
	for _, name := range cloud.Names() {
		clean := &crashTrial{crashPlan: crashPlan{cloud: name, firewall: true}}
		if !t.Run(name+"/no fault", clean.run) {
			t.FailNow()
		}
		t.Logf("%s has %d points: %q", name, len(clean.points.seen), clean.points.seen)
		for _, point := range slices.Sorted(slices.Values(clean.points.seen)) {
			for _, fault := range crashFaults {
				if fault.fits(point) {
					all = append(all, crashPlan{cloud: name, point: point, fault: fault})
				}
			}
		}
	}
	taken := map[string]bool{}
	for round := 0; round == 0 || len(trials) < n; round++ {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		for _, plan := range all {
			if n == 0 && taken[plan.cloud+plan.fault.name] || n > 0 && len(trials) == n {
				continue
			}
			taken[plan.cloud+plan.fault.name] = true
			plan.firewall = random.IntN(3) == 0 || strings.Contains(plan.point, "firewall")
			plan.crowded = random.IntN(8) == 0
			plan.twin = random.IntN(8) == 0 && !plan.fault.lasting && !plan.fault.hostOff && plan.fault.rescue != "gc"
			plan.slow = random.IntN(3) == 0
			if plan.fault.signal != 0 && isCall(plan.point) {
				plan.fault.api = []cloud.Fault{cloud.None, cloud.None, cloud.Hang, cloud.Late}[random.IntN(4)]
			}
			if plan.fault.signal != 0 && random.IntN(2) == 0 {
				plan.second, plan.nth = []cloud.Fault{cloud.Fail, cloud.LoseReply, cloud.Throttle, cloud.Backfire}[random.IntN(4)], 1+random.IntN(4)
			}
			trials = append(trials, &crashTrial{crashPlan: plan})
		}
	}
	return len(all), trials
}

func numberFromEnv(t *testing.T, name string, usual int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(usual)))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// TestCrashMatrix runs a sample, or with SOAK_RUNS that many, SOAK_AT_ONCE at a time.
func TestCrashMatrix(t *testing.T) {
	t.Parallel()
	runs, seed := numberFromEnv(t, "SOAK_RUNS", 0), numberFromEnv(t, "SOAK_SEED", 1)
	cells, trials := planCrashes(t, rand.New(rand.NewPCG(uint64(seed), 0)), runs)

	var group errgroup.Group
	group.SetLimit(numberFromEnv(t, "SOAK_AT_ONCE", 26))
	for i, trial := range trials {
		group.Go(func() error {
			t.Run(fmt.Sprintf("%d %v", i, trial.crashPlan), trial.run)
			return nil
		})
	}
	_ = group.Wait() // none returns an error

	counts, hit := map[string]int{}, map[string]bool{}
	for _, trial := range trials {
		switch {
		case trial.ending == "": // failed, or left out by -run
		case !trial.struck.Load():
			counts["the point was not reached"]++
		default:
			hit[trial.cloud+trial.point+trial.fault.name] = true
			counts[trial.fault.name+": "+trial.ending]++
			for what, is := range map[string]bool{
				"all": true, "with a second fault after a signal": trial.nth > 0 && trial.later.Load() >= int64(trial.nth),
				"with 500 foreign servers": trial.crowded, "with a second apply": trial.twin,
			} {
				if is {
					counts[what]++
				}
			}
		}
	}
	t.Logf("seed %d: %d runs, which struck %d of the %d pairs of point and fault", seed, len(trials), len(hit), cells)
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%5d %s", counts[what], what)
	}
	if missed := counts["the point was not reached"]; missed > len(trials)/8 {
		t.Errorf("%d runs met no fault", missed)
	}
}

func TestSoakDeletionThatKeepsFailingExitsThree(t *testing.T) {
	if os.Getenv("SOAK_RUNS") == "" {
		t.Skip("it waits out two minutes of retries: run make soak")
	}
	onEachCloud(t, cloud.Options{}, failingDeletion(cloud.Fail))
}
