package source

import (
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func wantFiles(t *testing.T, got []gate.File, paths []string, want map[string]file) {
	t.Helper()
	if len(got) != len(paths) {
		t.Fatalf("%d files for %d paths", len(got), len(paths))
	}
	for i, f := range got {
		if f.Path != paths[i] || (file{f.Mode, string(f.Data)}) != want[f.Path] {
			t.Errorf("%s is %o %q, want %+v", paths[i], f.Mode, f.Data, want[paths[i]])
		}
	}
}

func TestReadGivesFilesAsACheckoutHasThem(t *testing.T) {
	for _, attributes := range []string{"", "*.txt text eol=crlf\n"} {
		dir, _ := withSubmodules(t)
		content := files{"a.txt": "a\nb\n", "empty": "", "gone": "x\n", "d/é f": "\n\n1\x00"}
		if attributes != "" {
			content[".gitattributes"] = attributes
		}
		shell(t, dir, "ln -s a.txt link; echo run >run; chmod +x run")
		testkit.Commit(t, dir, content)
		snap := resolve(t, dir, gate.Source{Exclude: []string{"*.key"}})
		paths := []string{"run", "a.txt", "empty", "link", "gone", "new.txt", "d", "d/é f", "lib", "lib/lib.txt", "lib/deep/deep.txt", "lib/deep/deep.key", "a.txt"}
		got, err := snap.Read(t.Context(), paths)
		must(t, err)
		wantFiles(t, got, paths, scan(t, checkOut(t, snap), false))

		p, _, _ := runAgent(t, snap, "echo new >new.txt; rm gone")
		got, err = p.Read(t.Context(), paths)
		must(t, err)
		wantFiles(t, got, paths, applied(t, snap, p))
	}
}

func TestTreeIsTheRealCommitsWithThePatch(t *testing.T) {
	dir, sha := newRepo(t, files{"a": "a\n", "left-out": "x\n"})
	tip := testkit.Commit(t, dir, files{"a": "b\n"})
	snap := resolve(t, dir, gate.Source{SHA: sha, Exclude: []string{"left-out"}})
	before, err := snap.Tree(t.Context())
	must(t, err)
	empty, _, _ := runAgent(t, snap, "true")
	wantBefore := testkit.Git(t, dir, "rev-parse", sha+"^{tree}")
	wantList(t, "the trees without a change", []string{before, empty.Tree}, wantBefore, wantBefore)

	built, _, _ := runAgent(t, snap, "echo b >a")
	fromRef, err := snap.ReadPatch(t.Context(), gate.Patch{Ref: "main"})
	must(t, err)
	fromText, err := snap.ReadDiff(t.Context(), read(t, built.File))
	must(t, err)
	want := testkit.Git(t, dir, "rev-parse", tip+"^{tree}")
	wantList(t, "the trees with it", []string{built.Tree, fromRef.Tree, fromText.Tree}, want, want, want)
	if fromRef.RefSHA != tip || snap.Excluded() != 1 {
		t.Errorf("RefSHA is %q, and %d files are excluded", fromRef.RefSHA, snap.Excluded())
	}
	_, err = snap.ReadDiff(t.Context(), strings.ReplaceAll(read(t, built.File), "\n-a\n", "\n-z\n"))
	wantReason(t, err, gate.BadConfig, "hidden_patch does not apply")
}

func TestHiddenFilesReachNeitherTheAgentNorItsPatch(t *testing.T) {
	dir, _ := withSubmodules(t)
	testkit.Commit(t, dir, files{"t/seen": "seen\n", "t/hidden/a": "SECRET a\n", "t/other/b": "SECRET b\n", "gate.hcl": "SECRET gate\n"})
	full := resolve(t, dir, gate.Source{})
	snap, err := full.Hiding(t.Context(), []string{"t/hidden/", "t/other/", "*.key"}, []string{"gate.hcl", "absent"})
	must(t, err)
	room := checkOut(t, snap)
	objects := allObjects(t, room) + allObjects(t, filepath.Join(room, "lib/deep"))
	for _, id := range strings.Fields("SECRET " + testkit.Git(t, dir, "rev-parse", "HEAD:t/hidden/a", "HEAD:t/hidden", "HEAD:t", "HEAD^{tree}", "HEAD:gate.hcl")) {
		if strings.Contains(objects, id) {
			t.Errorf("the agent's .git holds %s", id)
		}
	}

	p, _, _ := runAgent(t, snap, "mkdir t/hidden; echo mine | tee t/hidden/a t/hidden/new t/other t/seen lib/deep/deep.key")
	wantList(t, "the paths", p.Facts.Paths, "t/hidden/new", "t/seen")
	wantList(t, "unportable", p.Unportable)
	if len(p.Warnings) != 1 || strings.Contains(read(t, p.File), "SECRET") || snap.Excluded() != 0 {
		t.Fatalf("warnings %v, and the diff:\n%s", p.Warnings, read(t, p.File))
	}
	wantReason(t, p.Warnings[0], gate.IgnoredFiles, "t/hidden/a", "t/other", "deep.key")
	testkit.Commit(t, dir, files{"t/hidden/new": "mine\n", "t/seen": "mine\n"})
	wantList(t, "the tree", []string{p.Tree}, testkit.Git(t, dir, "rev-parse", "HEAD^{tree}"))
	paths := []string{"t/hidden/a", "t/seen"}
	got, err := p.Read(t.Context(), paths)
	must(t, err)
	wantFiles(t, got, paths, applied(t, full, p))

	// Naming a hidden file's blob must not copy it.
	thief := &runner{}
	thief.report(snap, "copy", file{gate.ModeFile, "SECRET a\n"})
	thief.content["copy"] = "a guess!\n"
	_, err = thief.build(t, snap)
	wantReason(t, err, gate.PatchRejected, "not what was reported")
}

func TestTheRunsOwnFolderIsNotUncommitted(t *testing.T) {
	dir, _ := newRepo(t, files{"a": "a\n"})
	testkit.Write(t, dir, "evidence/g/log", "")
	snap := resolve(t, dir, gate.Source{})
	t.Chdir(dir)
	if warnings := snap.Warnings(t.Context(), "evidence"); len(warnings) != 0 {
		t.Errorf("warnings: %v", warnings)
	}
	if warnings := snap.Warnings(t.Context(), "evid"); len(warnings) != 1 {
		t.Errorf("with another folder: %v", warnings)
	}
}
