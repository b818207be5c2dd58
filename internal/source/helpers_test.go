package source

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

type files = testkit.Files

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func newRepo(t testing.TB, content files) (dir, sha string) {
	dir = tempDir(t)
	return dir, testkit.Commit(t, dir, content)
}

func gateIn(dir string, source gate.Source) *gate.Gate {
	return &gate.Gate{Config: gate.Config{Path: filepath.Join(dir, "gate.hcl")}, Source: source, Policy: gate.DefaultPolicy()}
}

func tryResolve(t testing.TB, dir string, source gate.Source) (*Snapshot, error) {
	return NewStore(t.TempDir()).Resolve(t.Context(), gateIn(dir, source))
}

func resolve(t testing.TB, dir string, source gate.Source) *Snapshot {
	t.Helper()
	snap, err := tryResolve(t, dir, source)
	must(t, err)
	return snap
}

// wantReason checks an error's code, and that its message and hint say each of the words.
func wantReason(t testing.TB, err error, code gate.Code, words ...string) {
	t.Helper()
	r, ok := errors.AsType[gate.Reason](err)
	if !ok || r.Code != code {
		t.Fatalf("got %#v, want a reason with code %s", err, code)
	}
	if code == gate.BadSource && r.Hint == "" {
		t.Errorf("%q has no hint", r.Message)
	}
	for _, word := range words {
		if !strings.Contains(r.Message+"\n"+r.Hint, word) {
			t.Errorf("%q, with the hint %q, does not say %q", r.Message, r.Hint, word)
		}
	}
}

func wantList(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s = %q, want %q", what, got, want)
	}
}

func formatOf(id string) string {
	if len(id) == 64 {
		return "sha256"
	}
	return "sha1"
}

// checkOut lays out the snapshot's packs as a runner does.
func checkOut(t testing.TB, snap *Snapshot) string {
	t.Helper()
	packs, checkouts, err := snap.Pack(t.Context())
	must(t, err)
	root := tempDir(t)
	for _, c := range checkouts {
		dir := filepath.Join(root, c.Path)
		testkit.Git(t, dir, "init", "-q", "--template=", "--object-format="+formatOf(c.Commit))
		for _, name := range []string{c.Pack + ".pack", c.Pack + ".idx"} {
			testkit.Write(t, dir, ".git/objects/pack/"+name, read(t, packs, name))
		}
		if len(c.Shallow) > 0 {
			testkit.Write(t, dir, ".git/shallow", strings.Join(c.Shallow, "\n")+"\n")
		}
		for _, tag := range c.Tags {
			testkit.Write(t, dir, ".git/refs/tags/"+tag.Name, tag.ID+"\n")
		}
		testkit.Write(t, dir, ".git/HEAD", c.Commit+"\n")
		testkit.Git(t, dir, "read-tree", "-u", "--reset", "HEAD")
		testkit.Git(t, dir, "fsck", "--strict")
	}
	return root
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(data)
}

func allObjects(t testing.TB, dir string) string {
	return testkit.Git(t, dir, "cat-file", "--batch-all-objects", "--batch")
}

type file struct {
	mode    gate.Mode
	content string
}

// scan reads a work tree, or with gitToo all that is below dir.
func scan(t testing.TB, dir string, gitToo bool) map[string]file {
	t.Helper()
	found := map[string]file{}
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		switch {
		case err != nil:
			return err
		case d.IsDir() && d.Name() == ".git" && !gitToo:
			return fs.SkipDir
		case d.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			found[name] = file{gate.ModeSymlink, target}
			return err
		case d.Type().IsRegular():
			found[name] = file{gate.ModeFile, read(t, path)}
			if info, _ := d.Info(); info.Mode()&0o100 != 0 {
				found[name] = file{gate.ModeExecutable, read(t, path)}
			}
		}
		return nil
	}))
	return found
}

func wantSameTree(t testing.TB, got, want map[string]file) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("the tree is\n%#v\nwant\n%#v", got, want)
	}
}

// runner reports changes and serves their contents, as a real one does.
type runner struct {
	changes []gate.Change
	content map[string]string
	fetched []string
}

func (r *runner) report(snap *Snapshot, path string, f file) {
	c := gate.Change{Path: []byte(path), Mode: f.mode, Size: int64(len(f.content))}
	if f.mode != gate.ModeDeleted {
		hash := sha1.New()
		if formatOf(snap.SHA) == "sha256" {
			hash = sha256.New()
		}
		fmt.Fprintf(hash, "blob %d\x00%s", c.Size, f.content)
		c.Blob = hex.EncodeToString(hash.Sum(nil))
	}
	if r.content == nil {
		r.content = map[string]string{}
	}
	r.changes, r.content[path] = append(r.changes, c), f.content
}

func (r *runner) fetch(_ context.Context, want []gate.Change) (io.ReadCloser, error) {
	var all bytes.Buffer
	for _, c := range want {
		r.fetched = append(r.fetched, string(c.Path))
		all.WriteString(r.content[string(c.Path)])
	}
	return io.NopCloser(&all), nil
}

func (r *runner) build(t testing.TB, snap *Snapshot) (*Patch, error) {
	return snap.BuildPatch(t.Context(), r.changes, r.fetch)
}

// runAgent runs a shell script in a checkout, and builds the patch from a
// report of every file, changed or not. It returns the tree that was left.
func runAgent(t testing.TB, snap *Snapshot, script string) (*Patch, *runner, map[string]file) {
	t.Helper()
	dir := checkOut(t, snap)
	before := scan(t, dir, false)
	shell(t, dir, script)
	after := scan(t, dir, false)
	r := &runner{}
	for path, f := range after {
		r.report(snap, path, f)
	}
	for path := range before {
		if _, ok := after[path]; !ok {
			r.report(snap, path, file{})
		}
	}
	p, err := r.build(t, snap)
	must(t, err)
	return p, r, after
}

func shell(t testing.TB, dir, script string) {
	t.Helper()
	testkit.Git(t, dir, "-c", "alias.script=!set -e; "+script, "script")
}

// applied returns the tree of a new checkout with the patch applied.
func applied(t testing.TB, snap *Snapshot, p *Patch) map[string]file {
	t.Helper()
	dir := checkOut(t, snap)
	if len(p.Facts.Paths) > 0 {
		testkit.Git(t, dir, "apply", "--index", p.File)
	}
	return scan(t, dir, false)
}

// withSubmodules returns a repository with the submodule lib, which has the
// submodule lib/deep, and lib's own repository.
func withSubmodules(t testing.TB) (dir, lib string) {
	deep, _ := newRepo(t, files{"deep.txt": "deep\n", "deep.key": "DEEP SECRET\n"})
	lib, _ = newRepo(t, files{"lib.txt": "lib\n"})
	testkit.Git(t, lib, "submodule", "add", "-q", deep, "deep")
	testkit.Commit(t, lib, nil)
	dir, _ = newRepo(t, files{"main.txt": "main\n"})
	testkit.Git(t, dir, "submodule", "add", "-q", lib, "lib")
	testkit.Git(t, dir, "submodule", "update", "-q", "--init", "--recursive")
	testkit.Commit(t, dir, nil)
	return dir, lib
}
