package scratch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"gatekeeper/internal/testkit"
)

const run = "20260102-030405-abcdef"

func mustMake(t *testing.T, parent string, kind Kind, id string) *Dir {
	t.Helper()
	d, err := Make(parent, kind, id)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestSweepRemovesOnlyAbandonedFoldersOfItsKind(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	sweeper, live := mustMake(t, parent, Host, run+"-1"), mustMake(t, parent, Host, run+"-2")
	mustMake(t, parent, Host, run+"-3").lock.Close() // as its owner's death would
	mustMake(t, parent, Source, run).lock.Close()
	testkit.Write(t, parent, "gatekeeper-host-notes/keep", "")
	precious := testkit.Write(t, elsewhere, "precious", "")
	if err := os.Symlink(elsewhere, filepath.Join(parent, Name(Host, run+"-4"))); err != nil {
		t.Fatal(err)
	}

	sweeper.Sweep()
	got, _ := filepath.Glob(filepath.Join(parent, "*"))
	want := []string{sweeper.Path, live.Path}
	for _, name := range []string{Name(Host, run+"-4"), "gatekeeper-host-notes", Name(Source, run)} {
		want = append(want, filepath.Join(parent, name))
	}
	if _, err := os.Stat(precious); err != nil || !slices.Equal(got, want) {
		t.Errorf("left %q, want %q; the link's target: %v", got, want, err)
	}
	if err := live.Remove(); err != nil {
		t.Error(err)
	}
}

func TestASweepNeverTakesAFolderThatIsBeingMade(t *testing.T) {
	parent := t.TempDir()
	sweeper := mustMake(t, parent, Host, run)
	ctx, stop := context.WithCancel(t.Context())
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	defer stop()
	sweeping.Go(func() {
		for ctx.Err() == nil {
			sweeper.Sweep()
		}
	})
	for i := range 300 {
		d := mustMake(t, parent, Host, fmt.Sprintf("%s-%d", run, i))
		if err := os.WriteFile(filepath.Join(d.Path, "work"), nil, 0o600); err != nil || d.Evicted() {
			t.Fatalf("folder %d was swept: %v", i, err)
		}
		if err := d.Remove(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEvictWaitsForTheOwner(t *testing.T) {
	parent := t.TempDir()
	d := mustMake(t, parent, Host, run)
	short, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := Evict(short, parent, Host, run); err == nil || !d.Evicted() {
		t.Fatalf("with the owner alive: %v, asked to leave: %v", err, d.Evicted())
	}
	d.lock.Close()
	if err := Evict(t.Context(), parent, Host, run); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(d.Path); err == nil {
		t.Error("the folder is still there")
	}
}

func TestRemovingOnesOwnFolderIsNoEviction(t *testing.T) {
	d, err := Make(t.TempDir(), Host, "own")
	if err != nil {
		t.Fatal(err)
	}
	if err := d.Remove(); err != nil || d.Evicted() {
		t.Errorf("evicted: %v, error: %v", d.Evicted(), err)
	}
}
