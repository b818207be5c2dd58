package lifecycle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/source"
	"gatekeeper/internal/testkit"
)

var errBroken = errors.New("broken on purpose")

// scriptedHost stands where the real host would, and is its own evidence too. It
// notes each call, and fails the one that is named.
type scriptedHost struct {
	fails  string
	panics string

	mu    sync.Mutex
	calls []string
	files fstest.MapFS
	// checked is closed when the first check starts in the proof room.
	checked chan struct{}
}

func (h *scriptedHost) call(name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, name)
	switch name {
	case h.panics:
		panic("on purpose")
	case h.fails:
		return errBroken
	}
	return nil
}

func (h *scriptedHost) start(context.Context, string) {}

func (h *scriptedHost) provision(context.Context, string, []string) (hostInfo, error) {
	return hostInfo{}, h.call("provision")
}

func (h *scriptedHost) install(context.Context, wire.Install, io.Writer) (wire.Installed, error) {
	return wire.Installed{}, h.call("install")
}

func (h *scriptedHost) open(_ context.Context, o wire.Open, _ func(gate.Connection)) (hostRoom, string, error) {
	return scriptedRoom{host: h, name: string(o.Room)}, "", h.call("open " + string(o.Room))
}

func (h *scriptedHost) cost() *receipt.HostCost { return nil }

func (h *scriptedHost) offline() time.Duration { return 0 }

func (h *scriptedHost) release(string) func() receipt.Teardown {
	_ = h.call("release")
	return func() receipt.Teardown { return receipt.Teardown{Confirmed: true} }
}

func (h *scriptedHost) Path() string { return "/evidence/g" }
func (h *scriptedHost) FS() fs.FS    { return h.files }

func (h *scriptedHost) Create(name string) (io.WriteCloser, error) {
	return &scriptedFile{host: h, name: name}, h.call("create " + name)
}

func (h *scriptedHost) Log(name string) (io.WriteCloser, string, error) {
	w, err := h.Create(name)
	return w, name, err
}

func (h *scriptedHost) Artifact(name string, fill func(io.Writer) error) error {
	w, err := h.Create(name)
	return errors.Join(err, fill(w), w.Close())
}

func (h *scriptedHost) Checkpoint(*gate.Gate, *receipt.Result) error { return nil }
func (h *scriptedHost) SetAside(*gate.Gate, *receipt.Result) error   { return h.call("set aside") }
func (h *scriptedHost) Finish(*gate.Gate, *receipt.Result) error     { return h.call("finish") }

type scriptedFile struct {
	host *scriptedHost
	name string
	data bytes.Buffer
}

func (f *scriptedFile) Write(p []byte) (int, error) {
	f.data.Write(p)
	return len(p), f.host.call("write " + f.name)
}

func (f *scriptedFile) Close() error {
	f.host.mu.Lock()
	f.host.files[f.name] = &fstest.MapFile{Data: f.data.Bytes()}
	f.host.mu.Unlock()
	return f.host.call("close " + f.name)
}

// scriptedRoom runs nothing. The command "false" fails, and "test" fails outside the proof room.
type scriptedRoom struct {
	hostRoom
	host *scriptedHost
	name string
}

func (r scriptedRoom) Apply(context.Context, string, bool) error {
	return r.host.call("apply " + r.name)
}
func (r scriptedRoom) Close(context.Context) error { return r.host.call("close " + r.name) }

func (r scriptedRoom) Exec(_ context.Context, e wire.Exec, s runner.Streams) (exit wire.Exit, _ error) {
	if e.Phase == "" {
		state := "before"
		select { // a check that is not held back starts at once
		case <-r.host.checked:
			state = "after"
		case <-time.After(20 * time.Millisecond):
		}
		_, err := io.WriteString(s.Output, "arch="+state+"\n")
		return exit, err
	}
	if e.Script == "test" && r.name == "proof" {
		close(r.host.checked)
	}
	if e.Script == "false" || e.Script == "test" && r.name != "proof" {
		exit.Code = 1
	}
	_, _ = io.WriteString(s.Output, "output\n")
	return exit, r.host.call("run " + r.name + " " + e.Script)
}

// patchGate returns a gate for a patch, with a setup and a check that is red before.
func patchGate(t *testing.T) *gate.Gate {
	dir := t.TempDir()
	testkit.Commit(t, dir, testkit.Files{"app": "broken\n"})
	return &gate.Gate{
		Name: "g", Config: gate.Config{Path: filepath.Join(dir, "gate.hcl")}, Host: gate.LocalHost(),
		Limits: gate.Limits{WallClock: gate.Duration(time.Minute)}, Policy: gate.DefaultPolicy(),
		Patch:  &gate.Patch{File: testkit.Write(t, t.TempDir(), "fix.diff", "--- a/app\n+++ b/app\n@@ -1 +1 @@\n-broken\n+fixed\n")},
		Setups: []gate.Command{{Name: "s", Run: "install"}},
		Checks: []gate.Check{{Command: gate.Command{Name: "c", Run: "test"}, RedBefore: true}},
	}
}

func (h *scriptedHost) apply(t *testing.T, g gate.Gate) *receipt.Result {
	h.files = fstest.MapFS{}
	h.checked = make(chan struct{})
	cfg := Config{LookupEnv: func(string) (string, bool) { return "", false }, Emit: func(event.Event) {}}
	result := newResult(cfg, &g)
	r := &run{Config: cfg, store: source.NewStore(t.TempDir())}
	newJob(r, &g, h, "user", Outcome{Result: result, Evidence: h}).start(t.Context(), func() {})
	if n := len(h.callsOf("release")); n != 1 {
		t.Errorf("the host was released %d times: %q", n, h.calls)
	}
	return result
}

func (h *scriptedHost) callsOf(verbs ...string) []string {
	return slices.DeleteFunc(slices.Clone(h.calls), func(call string) bool { return !slices.Contains(verbs, strings.Fields(call)[0]) })
}

func TestTheOrderOfARun(t *testing.T) {
	h := &scriptedHost{}
	if r := h.apply(t, *patchGate(t)); r.Verdict != gate.Pass || r.Proved == nil {
		t.Fatalf("got %+v", r)
	}
	want := "provision, run work install, run work test, apply proof, run proof install, run proof test, release, finish"
	if got := strings.Join(h.callsOf("provision", "apply", "run", "release", "finish"), ", "); got != want {
		t.Errorf("got %s", got)
	}
}

// Each call to the host and to the evidence fails in turn: opening and closing a
// room, writing a log, completing and signing the evidence, and all the rest.
func TestAnyCallThatFailsBlocksTheGate(t *testing.T) {
	g := patchGate(t)
	sound := &scriptedHost{}
	sound.apply(t, *g)
	for _, must := range []string{"close proof", "close work", "write proof-check-c", "close network.jsonl", "finish"} {
		if !slices.Contains(sound.calls, must) {
			t.Fatalf("a run has no call %q: %q", must, sound.calls)
		}
	}
	for _, call := range slices.Compact(slices.Sorted(slices.Values(sound.calls))) {
		if call == "release" || strings.Contains(call, "fingerprint") { // these are reported, and change no verdict
			continue
		}
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			r := (&scriptedHost{fails: call}).apply(t, *g)
			if r.Verdict != gate.Blocked || len(r.Proof) > 0 || !strings.Contains(r.Reasons[0].Message, errBroken.Error()) {
				t.Errorf("got %s: %+v", r.Verdict, r.Reasons)
			}
		})
	}
}

func TestAPanicIsBlockedAndTornDown(t *testing.T) {
	r := (&scriptedHost{panics: "run proof test"}).apply(t, *patchGate(t))
	if r.Verdict != gate.Blocked || !strings.Contains(r.Reasons[0].Message, "gatekeeper has a bug") {
		t.Errorf("got %s: %+v", r.Verdict, r.Reasons)
	}
}

func TestAnAssertionSeesTheRoomAsItWasBeforeTheChecks(t *testing.T) {
	g := patchGate(t)
	var seen string
	g.Asserts = []gate.Assert{{Name: "a", Eval: func(f *gate.Facts) (bool, string, error) {
		seen = f.Fingerprint["arch"]
		return true, "", nil
	}}}
	if r := (&scriptedHost{}).apply(t, *g); r.Verdict != gate.Pass || seen != "before" {
		t.Errorf("the fingerprint was taken %q the checks: %+v", seen, r.Reasons)
	}
}

func TestOnlyAColdGateGoesOnAfterAFailedSetup(t *testing.T) {
	g := patchGate(t)
	g.Setups = []gate.Command{{Name: "first", Run: "false"}, {Name: "second", Run: "install"}}
	g.Checks[0].RedBefore = false
	for _, want := range []string{"run proof false", "run proof false, run proof install, run proof test"} {
		h := &scriptedHost{}
		r := h.apply(t, *g)
		if got := strings.Join(h.callsOf("run"), ", "); got != want || r.Verdict != gate.Fail || !strings.Contains(r.Reasons[0].Message, "first") {
			t.Errorf("got %s: %+v", got, r.Reasons)
		}
		g.Patch = nil
	}
}
