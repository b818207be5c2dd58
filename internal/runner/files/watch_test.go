//go:build linux

package files

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func openFolder(t testing.TB, dir string) *os.File {
	f, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func watchOnce(t testing.TB, dir *os.File, paths []string, overlay []gate.File, known Known) (changed []string) {
	w, err := StartWatch(t.Context(), dir, paths, overlay, known)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if changed, _, err = w.Finish(t.Context()); err != nil {
		t.Fatal(err)
	}
	return changed
}

func TestAChangeBetweenTwoCommandsCounts(t *testing.T) {
	dir := t.TempDir()
	paths := []string{"test"}
	testkit.Write(t, dir, "test", "want 2")
	known := NewKnown()
	watchOnce(t, openFolder(t, dir), paths, nil, known)
	testkit.Write(t, dir, "test", "want 3")
	for _, want := range [][]string{paths, nil} {
		if got := watchOnce(t, openFolder(t, dir), paths, nil, known); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAChangeBetweenTheOverlayAndTheWatchCounts(t *testing.T) {
	dir := t.TempDir()
	paths := []string{"kept", "rewritten", "restored"}
	for _, name := range paths {
		testkit.Write(t, dir, name, "one")
	}
	overlay := []gate.File{
		{Path: "kept", Mode: gate.ModeFile, Data: []byte("one")},
		{Path: "rewritten", Mode: gate.ModeFile, Data: []byte("two")},
		{Path: "restored"},
	}
	if got := watchOnce(t, openFolder(t, dir), paths, overlay, NewKnown()); !slices.Equal(got, paths[1:]) {
		t.Errorf("got %q", got)
	}
}

func BenchmarkWatchOf100000Files(b *testing.B) {
	dir := b.TempDir()
	var paths []string
	for i := range 100_000 {
		paths = append(paths, fmt.Sprintf("tests/%d/%d", i/20, i))
		testkit.Write(b, dir, paths[i], "text")
	}
	checkout := openFolder(b, dir)
	for b.Loop() {
		watchOnce(b, checkout, paths, nil, NewKnown())
	}
}
