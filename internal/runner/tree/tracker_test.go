//go:build linux

package tree

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func track(t *testing.T, dir, commit string, ignorePaths ...string) *Tracker {
	t.Helper()
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	tracker, err := Track(t.Context(), root, []gate.Checkout{{Path: ".", Commit: commit}}, ignorePaths)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tracker.Close)
	return tracker
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func changed(t *testing.T, tracker *Tracker) (changes []gate.Change, paths []string) {
	t.Helper()
	changes, _, err := tracker.Changes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range changes {
		if !c.BySetup {
			paths = append(paths, string(c.Path))
		}
	}
	return changes, paths
}

func TestOnlyTheAgentsChangesAreReported(t *testing.T) {
	dir := t.TempDir()
	tracker := track(t, dir, testkit.Commit(t, dir, testkit.Files{"same-size": "aaa", "by-setup": "a", "by-both": "a", "gone-in-setup": "a", "gone": "a"}), "cache/")
	shell(t, dir, "echo b >by-setup; echo b >by-both; rm gone-in-setup; echo built >artifact; cp -p same-size .git/then")
	if err := tracker.Mark(t.Context()); err != nil {
		t.Fatal(err)
	}
	shell(t, dir, `printf bbb >same-size; touch -r .git/then same-size; echo c >by-both; rm gone; echo built >artifact
mkdir cache; touch cache/x; mkfifo pipe; ln -s /etc link; truncate -s 1T sparse`)

	changes, paths := changed(t, tracker)
	if want := []string{"by-both", "gone", "link", "same-size", "sparse"}; !slices.Equal(paths, want) {
		t.Fatalf("changed %q, want %q", paths, want)
	}
	var bySetup strings.Builder
	if err := tracker.Fetch(&bySetup, changes[1:2]); err != nil || bySetup.String() != "b\n" {
		t.Errorf("setup's version is %q, %v", &bySetup, err)
	}
	changes = slices.Delete(changes, 1, 2)
	if changes[0].Blob != testkit.Git(t, dir, "hash-object", "by-both") || changes[1].Mode != gate.ModeDeleted || changes[4].Blob != "" {
		t.Errorf("%+v", changes)
	}
	var contents strings.Builder
	if err := tracker.Fetch(&contents, changes[2:4]); err != nil || contents.String() != "/etcbbb" {
		t.Errorf("fetched %q, %v", &contents, err)
	}
	if err := tracker.Fetch(&contents, []gate.Change{{Path: []byte("link/passwd"), Mode: gate.ModeFile, Size: 1}}); err == nil {
		t.Error("Fetch followed a link out of the tree")
	}
}

func TestNewFilesAreIgnoredAsGitWould(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 40 {
		dir, files := t.TempDir(), testkit.Files{}
		for _, name := range []string{".gitignore", "a/.gitignore", "a/b/.gitignore"} {
			for range 3 {
				files[name] += pick("", "", "!") + pick("a", "b/", "/b", "*.x", "f.x", "b/*", "**/f.y", "a/b", "f.?") + "\n"
			}
			testkit.Write(t, dir, name, files[name])
		}
		testkit.Git(t, dir, "init", "-q")
		testkit.Git(t, dir, "add", "-f", ".")
		tracker := track(t, dir, "")
		for range 12 {
			testkit.Write(t, dir, pick("", "a/", "b/")+pick("", "a/", "b/")+pick("", "b/")+pick("f.x", "f.y", "g.x"), "")
		}
		want := strings.Fields(testkit.Git(t, dir, "ls-files", "--others", "--exclude-standard"))
		if _, got := changed(t, tracker); !slices.Equal(got, want) {
			t.Fatalf("with %q\nchanged %q\ngit has %q", files, got, want)
		}
	}
}

func TestUndoKeepsAFolderOfTheCommitThatARedRunWroteIn(t *testing.T) {
	dir := t.TempDir()
	tracker := track(t, dir, testkit.Commit(t, dir, testkit.Files{"app/code.py": "a", "app/deep/more.py": "b"}))
	tracker.Checkpoint()
	shell(t, dir, "mkdir app/cache; touch app/cache/new app/deep/new")
	if _, _, err := tracker.Undo(t.Context()); err != nil {
		t.Fatal(err)
	}
	if status := testkit.Git(t, dir, "status", "--short"); status != "" {
		t.Errorf("the checkout differs from the commit:\n%s", status)
	}
}
