package lease

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/testkit"
)

// startApply starts a process that holds one host. kill sends SIGKILL to its
// whole group, and returns once nothing holds its output.
func (w *world) startApply() (reaper int, kill func()) {
	w.t.Helper()
	self, _ := os.Executable()
	cmd := exec.Command(self, "--home="+w.home, applyArg, thisRun)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, _ = cmd.StdinPipe()
	pipe, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	out := bufio.NewReader(pipe)
	if _, err := fmt.Fscanln(out, &reaper); err != nil || reaper <= 1 {
		w.t.Fatalf("apply did not name its reaper: %v", err)
	}
	return reaper, func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _ = io.Copy(io.Discard, out)
		_ = cmd.Wait()
	}
}

func TestTheReaperFinishesAKilledRun(t *testing.T) {
	w := newWorld(t)
	_, kill := w.startApply()
	w.wantServers("gatekeeper-" + thisRun + "-1")
	comeBack := w.goDown() // so the reaper lives on, and kill shows that it holds no output
	kill()
	comeBack()
	await(t, "the reaper has finished", w.journalIsEmpty)
	w.wantServers()
}

func TestTheNextRunFinishesOneWhoseReaperDiedToo(t *testing.T) {
	w := newWorld(t)
	reaper, kill := w.startApply()
	next := w.pool("next")
	next.FinishOld(t.Context())
	if d := w.destroy(""); len(d.Hosts) > 0 || len(d.Live) != 1 || len(w.servers()) != 1 {
		t.Fatalf("while the run lives, Destroy = %+v; servers %v", d, w.servers())
	}
	_ = syscall.Kill(reaper, syscall.SIGKILL)
	kill()

	comeBack := w.goDown()
	next.FinishOld(t.Context())
	comeBack()
	next.FinishOld(t.Context())
	w.wantServers()
	if len(w.warnings) != 2 || w.warnings[0].Hint != "run: gatekeeper destroy "+thisRun || w.warnings[1].Code != gate.LeftoverRemoved || !w.journalIsEmpty() {
		t.Errorf("warnings %+v; entries %v", w.warnings, w.entries())
	}
}

func TestDestroyStopsALiveRun(t *testing.T) {
	w := newWorld(t)
	pool := w.pool(thisRun)
	bystander, booting := w.acquire(w.pool("other")), w.acquire(pool)
	defer bystander.Release()
	// It arrives between a second host's entry and its create call.
	w.beforeCreate = func(context.Context, provider.Request) error {
		w.beforeCreate = nil
		if d := w.destroy(thisRun); len(d.Hosts) != 2 || !d.Hosts[0].Confirmed || len(d.Live) != 1 {
			t.Errorf("Destroy = %+v", d)
		}
		return nil
	}
	caught, caughtErr := pool.Acquire(t.Context(), vm, nil)
	later, laterErr := pool.Acquire(t.Context(), vm, nil)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, connectErr := booting.Host.Connect(ctx)
	w.wantServers(bystander.Name)
	for _, err := range []error{caughtErr, laterErr, connectErr} {
		if err == nil || gate.ReasonOf(err, "").Code != gate.Interrupted || ctx.Err() != nil {
			t.Errorf("after destroy: %v", err)
		}
	}
	for _, l := range []*Lease{booting, later, caught} {
		l.Release()
	}
	if last := w.destroyed[len(w.destroyed)-1]; last.Name != caught.Name || !last.Notes.InFlight.IsZero() {
		t.Errorf("a call that was never sent is awaited: %+v", last)
	}
}

const oldRun, oldHost = "20260102-030405-abcdef", "gatekeeper-20260102-030405-abcdef-1"

func (w *world) restoreFormat1() {
	if err := os.CopyFS(w.home, os.DirFS("testdata/format1")); err != nil {
		w.t.Fatal(err)
	}
	w.add(provider.Resource{Name: oldHost})
}

func TestAFormat1JournalIsStillRead(t *testing.T) {
	w := newWorld(t)
	w.restoreFormat1()
	w.destroy("")
	expires := time.Date(2026, 1, 2, 3, 49, 5, 0, time.UTC)
	want := []provider.Claim{{Run: oldRun, Name: oldHost, Expires: expires, Notes: provider.Notes{
		InFlight: time.Date(2026, 1, 2, 3, 4, 6, 0, time.UTC),
		Made:     []provider.Resource{{Kind: "ssh key", ID: "4711", Name: oldHost, Run: oldRun, Expires: expires}},
	}}}
	if !reflect.DeepEqual(w.destroyed, want) || !w.journalIsEmpty() {
		t.Errorf("destroyed %+v; entries %v", w.destroyed, w.entries())
	}
}

func TestAnEntryThatCannotBeTrustedIsNeverConfirmedAsDeleted(t *testing.T) {
	edit := func(old, replacement string) func(*world) {
		return func(w *world) {
			path := w.entries()[0]
			data, _ := os.ReadFile(path)
			testkit.Write(w.t, filepath.Dir(path), filepath.Base(path), strings.Replace(string(data), old, replacement, 1))
		}
	}
	for why, change := range map[string]func(*world){
		"another token":            func(w *world) { w.account.TokenHash = "ffff" },
		"not at https://b.invalid": func(w *world) { w.account.Endpoint = "https://b.invalid" },
		"needs a newer gatekeeper": edit(`"format": 1`, `"format": 2`),
		"damaged: invalid":         edit("{", "?"),
		"damaged: it is not":       edit(`"run": "`+oldRun, `"run": "`),
	} {
		t.Run(why, func(t *testing.T) {
			w := newWorld(t)
			w.restoreFormat1()
			change(w)
			host := w.destroy(oldRun).Hosts[0]
			if host.Confirmed || !strings.Contains(Why(host.Teardown), why) || len(host.Left) != 1 || host.Hint == "" {
				t.Errorf("Destroy = %+v", host)
			}
			if len(w.destroyed) > 0 || len(w.entries()) != 1 {
				t.Errorf("destroyed %v; entries %v", w.destroyed, w.entries())
			}
		})
	}
}

func TestARunsIDIsNotAPath(t *testing.T) {
	w := newWorld(t)
	for _, run := range []string{"..", "../journal/" + oldRun, "a/b", "A", "a\n"} {
		if _, err := w.pool("").Destroy(t.Context(), run); err == nil {
			t.Errorf("Destroy(%q) was accepted", run)
		}
	}
}

func TestARunWhoseLockCannotBeReadIsNotPassedOver(t *testing.T) {
	w := newWorld(t)
	w.restoreFormat1()
	lock := filepath.Join(w.home, "journal", oldRun, lockFile)
	if err := errors.Join(os.Remove(lock), os.Symlink(lockFile, lock)); err != nil {
		t.Fatal(err)
	}
	if d := w.destroy(""); len(d.Hosts) != 1 || d.Hosts[0].Confirmed || len(w.destroyed) > 0 {
		t.Errorf("Destroy = %+v", d)
	}
}
