package history_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/history"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/past"
)

func TestEachRunCountsOnce(t *testing.T) {
	root, copies := t.TempDir(), t.TempDir()
	for night, minutes := range []time.Duration{1, 9, 3} {
		r := past.New("fix", night, 2)
		r.Ended = r.Started.Add(minutes * time.Minute)
		dir := r.Write(t, root)
		r.Write(t, copies)
		past.New("earlier-attempt", night, 2).Write(t, filepath.Join(dir, "attempts"))
	}
	for trial, code := range []gate.Code{gate.CheckFailed, gate.BadHost} {
		r := past.New(fmt.Sprintf("fix@%d", trial+1), 3, 2)
		r.Reasons = []gate.Reason{{Code: code}}
		r.Cost.Host.Currency = "USD"
		r.Write(t, root)
	}
	outage := past.New("fix", -1, 2)
	outage.Reasons = []gate.Reason{{Code: gate.BadModel}}
	outage.Write(t, copies)
	resumed := past.New("fix", 0, 2)
	resumed.Resumed = &receipt.Resumed{Run: outage.Run}
	resumed.Ended = resumed.Started.Add(time.Minute)
	resumed.Write(t, root)
	resumed.Write(t, copies)
	running, err := evidence.Begin(root, &gate.Gate{Name: "fix"}, &receipt.Result{Run: "now", Gate: "fix", Started: time.Now()})
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.KeepAlive(running) // its lock ends with it
	replay := past.New("fix", 4, 2)
	replay.ReplayOf = "another"
	replay.Write(t, root)
	past.New("fixture", 0, 2).Write(t, root)

	h := history.Read([]string{root, copies, root}, []string{"fix"})
	if len(h.Gates) != 1 {
		t.Fatalf("found %+v", h.Gates)
	}
	if got, want := fmt.Sprint(h.Gates[0].Totals), "{3 1 1 300 [{{model } 1.25} {{host EUR} 0.0288} {{host USD} 0.0192}]}"; got != want {
		t.Errorf("the totals are %s, want %s", got, want)
	}
	if all := history.Read([]string{root}, nil); len(all.Gates) != 2 || len(all.Skipped) > 0 {
		t.Errorf("found %d gates, and skipped %v", len(all.Gates), all.Skipped)
	}
}

func TestWhatCannotBeReadIsNamedAndSkipped(t *testing.T) {
	root := t.TempDir()
	whole, err := os.ReadFile(filepath.Join(past.New("good", 0, 2).Write(t, root), receipt.FileReceipt))
	if err != nil {
		t.Fatal(err)
	}
	wants := map[string]string{"lost": "is missing", "pipe": "not a plain file", "link": "symbolic links"}
	for name, c := range map[string]struct{ text, why string }{
		"cut":     {string(whole[:len(whole)/2]), "does not parse"},
		"empty":   {"", "does not parse"},
		"newer":   {`{"format": 2, "verdict": "maybe"}`, "in format 2"},
		"foreign": {`{"total": 3}`, "not a gatekeeper receipt"},
		"silent":  {strings.Replace(string(whole), `"verdict"`, `"other"`, 1), "lacks"},
	} {
		testkit.Write(t, root, name+"/"+receipt.FileReceipt, c.text)
		wants[name] = c.why
	}
	for name := range wants {
		testkit.Write(t, root, name+"/"+receipt.FileGate, "{}")
	}
	if err := syscall.Mkfifo(filepath.Join(root, "pipe", receipt.FileReceipt), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("../cut/"+receipt.FileReceipt, filepath.Join(root, "link", receipt.FileReceipt)); err != nil {
		t.Fatal(err)
	}
	h := history.Read([]string{root}, nil)
	if len(h.Gates) != 1 || len(h.Skipped) != len(wants) {
		t.Errorf("found %d gates, and skipped %+v", len(h.Gates), h.Skipped)
	}
	for _, s := range h.Skipped {
		if want := wants[filepath.Base(s.Evidence)]; !strings.Contains(s.Why, want) {
			t.Errorf("%s: %q lacks %q", s.Evidence, s.Why, want)
		}
	}
}

func TestOnlyTheSameInputMakesAFlip(t *testing.T) {
	type edit = func(*past.Run)
	fails := func(r *past.Run) { r.Tests[1].After = receipt.TestFailed }
	failsBefore := func(i int) edit { return func(r *past.Run) { r.Tests[i].Before = receipt.TestFailed } }
	otherTree := func(r *past.Run) { r.Proved.Tree = "other" }
	unfixed := func(r *past.Run) { r.Tests[0].After = receipt.TestFailed }
	for name, c := range map[string]struct {
		first, second []edit
		want          []string
	}{
		"nothing differs":   {},
		"after the change":  {nil, []edit{fails}, []string{"unit test_1 1/1"}},
		"always fails":      {[]edit{fails}, []edit{fails}, nil},
		"another patch":     {nil, []edit{fails, unfixed, otherTree}, nil},
		"before the change": {nil, []edit{failsBefore(1), unfixed, otherTree}, []string{"unit test_1 1/1"}},
		"two trade places":  {[]edit{failsBefore(1)}, []edit{failsBefore(2), otherTree}, []string{"unit test_1 1/1", "unit test_2 1/1"}},
		"in two trials":     {[]edit{func(r *past.Run) { r.Gate = "g@1" }}, []edit{fails, func(r *past.Run) { r.Gate = "g@2" }}, []string{"unit test_1 1/1"}},
		"a plain check":     {nil, []edit{func(r *past.Run) { r.Checks[1].Outcome = receipt.CheckFailed }}, []string{"lint  1/1"}},
		"its own repeats": {nil, []edit{otherTree, func(r *past.Run) {
			r.Checks[1].Outcome = receipt.CheckFlaky
			r.Reasons = []gate.Reason{{Code: gate.Flaky}}
		}}, []string{"lint  1/1"}},
		"another commit":   {nil, []edit{fails, func(r *past.Run) { r.Inputs.SHA = "other" }}, nil},
		"another file":     {nil, []edit{fails, func(r *past.Run) { r.Inputs.Files["ticket/gate.hcl"] = "other" }}, nil},
		"another variable": {nil, []edit{fails, func(r *past.Run) { r.Inputs.Variables["model"] = gate.Variable{Value: []byte("1")} }}, nil},
		"another image":    {nil, []edit{fails, func(r *past.Run) { r.Host.Image = "other" }}, nil},
		"an outage":        {nil, []edit{fails, func(r *past.Run) { r.Reasons = []gate.Reason{{Code: gate.Unreachable}} }}, nil},
	} {
		root := t.TempDir()
		for night, edits := range [][]edit{c.first, c.second} {
			r := past.New("g", night, 3)
			for _, change := range edits {
				change(r)
			}
			r.Write(t, root)
		}
		var got []string
		for _, f := range history.Read([]string{root}, nil).Flips {
			got = append(got, fmt.Sprintf("%s %s %d/%d", f.Check, strings.TrimPrefix(f.Test, "tests.test_orders."), f.Passed, f.Failed))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the flips are %q, want %q", name, got, c.want)
		}
	}
}
