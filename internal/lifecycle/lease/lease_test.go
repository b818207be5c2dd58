package lease

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestHome(t *testing.T) {
	for want, env := range map[string]map[string]string{
		"/own":                       {"GATEKEEPER_HOME": "/own", "XDG_STATE_HOME": "/state", "HOME": "/h"},
		"/state/gatekeeper":          {"XDG_STATE_HOME": "/state", "HOME": "/h"},
		"/h/.local/state/gatekeeper": {"XDG_STATE_HOME": "relative", "HOME": "/h"},
		"":                           {},
	} {
		if got, err := Home(func(name string) string { return env[name] }); got != want || (err != nil) != (want == "") {
			t.Errorf("Home(%v) = %q, %v; want %q", env, got, err, want)
		}
	}
}

func TestTheUndoAndTheReaperComeBeforeTheCreate(t *testing.T) {
	w := newWorld(t)
	pool := w.pool(thisRun)
	var reaper int
	w.beforeCreate = func(_ context.Context, req provider.Request) error {
		e, err := pool.own.read(req.Name)
		if err != nil || e.Account != w.account || !e.Claim.Expires.Equal(req.Expires) {
			t.Errorf("at the create the journal holds %+v, %v", e, err)
		}
		reaper = pool.reaper.process.Pid
		if group, err := syscall.Getpgid(reaper); group != reaper {
			t.Errorf("the reaper %d is in group %d, %v", reaper, group, err)
		}
		return nil
	}
	first, second := w.acquire(pool), w.acquire(pool)
	w.wantServers("gatekeeper-"+thisRun+"-1", "gatekeeper-"+thisRun+"-2")

	var releases sync.WaitGroup
	for _, l := range []*Lease{first, first, first, second} {
		releases.Go(func() {
			if td := l.Release(); !td.Confirmed {
				t.Errorf("Release = %+v", td)
			}
		})
	}
	releases.Wait()
	pool.Close()
	w.wantServers()
	if len(w.destroyed) != 2 || w.checks != 1 || w.lists != 1 {
		t.Errorf("%d destroys, %d checks, %d sweeps; want 2, 1, 1", len(w.destroyed), w.checks, w.lists)
	}
	if !w.journalIsEmpty() || syscall.Kill(reaper, 0) == nil {
		t.Error("the journal or the reaper outlives a clean run")
	}
}

func TestALastingHostLeavesNoState(t *testing.T) {
	w := newWorld(t)
	pool := NewPool(Config{Home: w.home, Run: thisRun, Open: func(string) (provider.Provider, error) {
		return struct{ provider.Provider }{w.cloud}, nil
	}})
	pool.FinishOld(t.Context())
	if td := w.acquire(pool).Release(); !td.Confirmed || len(w.destroyed) > 0 {
		t.Errorf("Release = %+v", td)
	}
	if _, err := os.Stat(w.home); err == nil || pool.reaper != nil {
		t.Error("it made a journal or a reaper")
	}
}

func TestWithoutAJournalNothingIsCreated(t *testing.T) {
	w := newWorld(t)
	w.home = testkit.Write(t, t.TempDir(), "a-file", "")
	l, err := w.pool(thisRun).Acquire(t.Context(), vm, nil)
	if !strings.Contains(gate.ReasonOf(err, "").Hint, "GATEKEEPER_HOME") || w.creates > 0 || !l.Release().Confirmed {
		t.Errorf("Acquire: %v, after %d creates", err, w.creates)
	}
}

func TestACreateThatHangsEndsAtTheBootTimeoutAndIsUndone(t *testing.T) {
	w := newWorld(t)
	w.beforeCreate = func(ctx context.Context, req provider.Request) error {
		w.add(provider.Resource{Name: req.Name})
		<-ctx.Done()
		return ctx.Err()
	}
	host := vm
	host.BootTimeout = gate.Duration(10 * time.Millisecond)
	l, err := w.pool(thisRun).Acquire(t.Context(), host, nil)
	if err == nil || !strings.Contains(err.Error(), "boot_timeout of 10ms") {
		t.Errorf("Acquire: %v", err)
	}
	if !l.Release().Confirmed {
		t.Error("not confirmed")
	}
	w.wantServers()
}

func TestReleaseOutlivesAnInterrupt(t *testing.T) {
	w := newWorld(t)
	ctx, interrupt := context.WithCancel(t.Context())
	l, err := w.pool(thisRun).Acquire(ctx, vm, nil)
	interrupt()
	if err != nil || !l.Release().Confirmed {
		t.Errorf("Acquire: %v; Release = %+v", err, l.Release())
	}
	w.wantServers()
}

func TestWhatIsNotConfirmedIsNamedKeptAndRetried(t *testing.T) {
	w := newWorld(t)
	pool := w.pool(thisRun)
	l := w.acquire(pool)
	comeBack := w.goDown()
	td := l.Release()
	if want := (receipt.Left{What: "server " + l.Name, ID: "id-" + l.Name, Remove: "gatekeeper destroy " + thisRun}); td.Confirmed || td.Left[0] != want {
		t.Errorf("Release = %+v", td)
	}
	pool.Close()
	if d := w.destroy(""); len(d.Hosts) != 1 || d.Hosts[0].Confirmed || len(w.entries()) != 1 {
		t.Errorf("Destroy = %+v; entries %v", d, w.entries())
	}
	comeBack()
	await(t, "the reaper has finished", w.journalIsEmpty)
	w.wantServers()
}

func TestTheSweepTakesOnlyWhatHasExpired(t *testing.T) {
	w := newWorld(t)
	w.quota = 4
	past, future := time.Now().Add(-time.Second), time.Now().Add(time.Hour)
	w.add(provider.Resource{Name: "expired", Run: "old", Expires: past})
	w.add(provider.Resource{Name: "no-date", Run: "old"})
	w.add(provider.Resource{Name: "no-run", Expires: past})
	w.add(provider.Resource{Name: "unexpired", Run: "other", Expires: future})
	w.acquire(w.pool(thisRun)).Release()
	w.wantServers("no-date", "no-run", "unexpired")
	if len(w.warnings) != 1 || w.warnings[0].Code != gate.LeftoverRemoved {
		t.Errorf("warnings: %v", w.warnings)
	}
}

func TestAQuotaQueuesWhileTheRunHoldsAHost(t *testing.T) {
	w := newWorld(t)
	w.quota = 1
	pool := w.pool(thisRun)
	first := w.acquire(pool)

	type acquired struct {
		*Lease
		err error
	}
	queue := func(ctx context.Context) <-chan acquired {
		waits, done := make(chan string, 1), make(chan acquired, 1)
		go func() {
			l, err := pool.Acquire(ctx, vm, func(s string) { waits <- s })
			done <- acquired{l, err}
		}()
		select {
		case <-waits:
		case a := <-done:
			t.Fatalf("it did not wait: %v", a.err)
		}
		return done
	}
	ctx, interrupt := context.WithCancel(t.Context())
	interrupted, second := queue(ctx), queue(t.Context())
	interrupt()
	if a := <-interrupted; !errors.Is(a.err, context.Canceled) || !a.Release().Confirmed || len(w.entries()) != 1 {
		t.Errorf("the interrupted one: %v; entries %v", a.err, w.entries())
	}
	freed := time.Now()
	first.Release()
	a := <-second
	if a.err != nil || a.ReadyBy.Before(freed.Add(time.Minute)) || a.Expires.Before(freed.Add(time.Hour)) {
		t.Errorf("the second: %+v", a)
	}
	a.Release()
	w.wantServers()
}

// Whatever the quota and the order of events, every gate ends: with a host, or,
// where the quota is nought, with the quota's error.
func TestAQuotaNeverStrandsAGate(t *testing.T) {
	for seed := range uint64(12) {
		w := newWorld(t)
		w.quota = int(seed % 4)
		pool := w.pool(thisRun)
		random := rand.New(rand.NewPCG(seed, 0))
		const gates = 8
		var all sync.WaitGroup
		for range gates {
			start, hold := random.IntN(10), random.IntN(5)
			all.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				time.Sleep(time.Duration(start) * time.Millisecond)
				l, err := pool.Acquire(ctx, vm, nil)
				defer l.Release()
				if w.quota == 0 && !errors.Is(err, provider.ErrQuota) || w.quota > 0 && err != nil {
					t.Errorf("seed %d, quota %d: %v", seed, w.quota, err)
				}
				time.Sleep(time.Duration(hold) * time.Millisecond)
			})
		}
		all.Wait()
		pool.Close()
		w.wantServers()
		if left, _ := filepath.Glob(filepath.Join(w.home, "journal/*")); len(left) > 0 {
			t.Errorf("seed %d left %v", seed, left)
		}
	}
}
