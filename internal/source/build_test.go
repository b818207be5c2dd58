package source

import (
	"context"
	"errors"
	"io"
	"maps"
	"math/rand"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

var long = strings.Repeat("one of many lines\n", 20)

func TestBuildPatchGivesTheAgentsTree(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"edit": "1\n2\n", "gone": "x\n", "moved": long, "tool": "t\n", "to folder": "f\n", "to-link/a": "a\n", "bin": "\x00\x01", "same": "s\n"})
	snap := resolve(t, dir, gate.Source{})
	p, r, want := runAgent(t, snap, `printf '1\n3\n4' > edit; rm gone; mv moved 'é moved'; chmod +x tool; printf '\0BINARY SECRET' > bin
		rm 'to folder'; mkdir 'to folder'; echo in > 'to folder/in'; rm -r to-link; ln -s /etc/passwd to-link
		: > empty; echo twin > 'new
line'; echo twin > ':(top)"*'; printf 'crlf\r\n' > -dash`)
	wantSameTree(t, applied(t, snap, p), want)
	wantList(t, "Paths", p.Facts.Paths, "-dash", `:(top)"*`, "bin", "edit", "empty", "gone", "moved", "new\nline", "to folder", "to folder/in", "to-link", "to-link/a", "tool", "é moved")
	wantList(t, "Written", p.Facts.Written, "-dash", `:(top)"*`, "bin", "edit", "empty", "new\nline", "to folder/in", "to-link", "tool", "é moved")
	wantList(t, "fetched", r.fetched, "-dash", `:(top)"*`, "bin", "edit", "empty", "to folder/in", "to-link")
	if p.Facts.LinesAdded != 7 || p.Facts.LinesDeleted != 4 || !strings.Contains(read(t, p.File), "rename from moved") {
		t.Errorf("+%d -%d\n%s", p.Facts.LinesAdded, p.Facts.LinesDeleted, read(t, p.File))
	}

	contents, err := p.Contents(t.Context())
	must(t, err)
	all, err := io.ReadAll(contents)
	must(t, errors.Join(err, contents.Close()))
	for _, text := range []string{"\x00BINARY SECRET", "é moved", long, "/etc/passwd"} {
		if !strings.Contains(string(all), text) {
			t.Errorf("Contents lacks %q", text)
		}
	}

	diff, err := p.Facts.Open()
	must(t, errors.Join(err, diff.Close()))
	if p.Close(); exists(p.File) {
		t.Error("Close left the file")
	}
}

func TestRandomChanges(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewSource(1))
	names := []string{"a", "a.b", "a b", "a0", "é", "\"\t"}
	contents := []string{"", "x", "x\n", "x\r\ny\r\n", "\x00\xff", long, long + "more\n"}
	randomTree := func() map[string]file {
		tree := map[string]file{}
		for range 12 {
			path := names[random.Intn(len(names))]
			for random.Intn(3) > 0 && len(path) < 8 {
				path += "/" + names[random.Intn(len(names))]
			}
			maps.DeleteFunc(tree, func(other string, _ file) bool {
				return strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")
			})
			tree[path] = file{[]gate.Mode{gate.ModeFile, gate.ModeExecutable}[random.Intn(2)], contents[random.Intn(len(contents))]}
			if random.Intn(6) == 0 {
				tree[path] = file{gate.ModeSymlink, "../" + path}
			}
		}
		return tree
	}
	dir, _ := newRepo(t, nil)
	before := map[string]file{}
	for range 15 {
		snap, after, r := resolve(t, dir, gate.Source{}), randomTree(), &runner{}
		for path := range before {
			if _, ok := after[path]; !ok {
				r.report(snap, path, file{})
			}
		}
		for path, f := range after {
			r.report(snap, path, f)
		}
		p, err := r.build(t, snap)
		must(t, err)
		testkit.Git(t, dir, "apply", "--index", p.File)
		testkit.Git(t, dir, "commit", "-qm", "next")
		wantSameTree(t, scan(t, dir, false), after)
		before = after
	}
}

func TestNoChange(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"a": "1\n"})
	snap, r := resolve(t, dir, gate.Source{}), &runner{}
	r.report(snap, "a", file{gate.ModeFile, "1\n"})
	r.report(snap, "made by setup", file{})
	p, err := snap.BuildPatch(t.Context(), r.changes, nil)
	must(t, err)
	if len(p.Facts.Paths) > 0 || p.Facts.Open != nil || read(t, p.File) != "" {
		t.Errorf("the patch is %+v", p)
	}
}

func TestThePatchedAttributesApply(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"legacy.auto": "old\r\n"})
	testkit.Commit(t, dir, files{".gitattributes": ".git* text\n*.bat eol=crlf\n*.auto text=auto\n*.id ident\n", "a.bat": "1\n2\n", "untouched.bat": "1\n", "v.id": "$Id$\n", "plain": "1\n"})
	snap := resolve(t, dir, gate.Source{})
	p, _, want := runAgent(t, snap, `printf '1\r\n3\r\n' > a.bat; mkdir d; printf 'n\r\n' > d/new.bat; chmod +x d/new.bat; printf 'new\r\n' >> legacy.auto`)
	wantList(t, "Paths", p.Facts.Paths, "a.bat", "d/new.bat", "legacy.auto")
	wantSameTree(t, applied(t, snap, p), want)
	if diff := read(t, p.File); !strings.Contains(diff, " 1\n-2\n+3\n") || !strings.Contains(diff, " old\r\n+new\r\n") {
		t.Errorf("the diff is %q", diff)
	}

	p, _, _ = runAgent(t, snap, `printf '* -diff\n*.bat -text\nplain text\n' > .gitattributes; printf '1\r\n3\r\n' > a.bat; printf 'raw\r\n' > plain`)
	if diff := read(t, p.File); !strings.Contains(diff, "+1\r\n+3\r\n") || !strings.Contains(diff, "+raw\n") {
		t.Errorf("with the agent's attributes, the diff is %q", diff)
	}
}

func TestUnportableChanges(t *testing.T) {
	t.Parallel()
	dir, _ := withSubmodules(t)
	testkit.Commit(t, dir, files{"deploy/a.key": "SECRET\n", "b.key": "SECRET\n"})
	snap := resolve(t, dir, gate.Source{Exclude: []string{"*.key"}})
	p, r, _ := runAgent(t, snap, `echo 2 > main.txt; echo 2 > lib/lib.txt; echo 2 > lib/new; rm lib/deep/deep.txt; echo 2 > b.key; echo 2 > new.key; echo 2 > deploy`)
	wantList(t, "Unportable", p.Unportable, "b.key", "deploy", "lib/deep/deep.txt", "lib/lib.txt", "lib/new", "new.key")
	wantList(t, "Paths", p.Facts.Paths, "main.txt")
	wantList(t, "fetched", r.fetched, "main.txt")
	applied(t, snap, p)
	testkit.Git(t, dir, "apply", "--index", p.File)

	// Knowing an excluded file's id does not get its content into the patch.
	r = &runner{}
	r.report(snap, "stolen", file{gate.ModeFile, "SECRET\n"})
	r.content["stolen"] = "a guess"
	_, err := r.build(t, snap)
	wantReason(t, err, gate.PatchRejected, "not what was reported")
}

func TestHostileReports(t *testing.T) {
	t.Parallel()
	for _, attributes := range []string{"", "* text\n"} {
		dir, _ := newRepo(t, files{"file": "1\n", "dir/a": "1\n", ".gitattributes": attributes})
		snap := resolve(t, dir, gate.Source{})
		refused := func(words string, tamper func(*gate.Change), paths ...string) {
			t.Helper()
			r := &runner{}
			for i, path := range paths {
				r.report(snap, path, file{gate.ModeFile, "new\n"})
				tamper(&r.changes[i])
			}
			_, err := r.build(t, snap)
			wantReason(t, err, gate.PatchRejected, words)
			if words == "larger than" && len(r.fetched) > 0 {
				t.Errorf("%q was fetched before it was refused", r.fetched)
			}
		}
		asItIs := func(*gate.Change) {}
		for _, path := range []string{"", "/abs", "../up", "a/../b", "./a", "a//b", "a/", "a\x00b", strings.Repeat("n", 256)} {
			refused("not a path inside", asItIs, path)
		}
		for _, path := range []string{".git/config", "a/.GIT/hooks/x", ".git", ".git ./x", "GIT~1/x", ".g\u200cit/x", `a\.git\x`, ".git::$INDEX_ALLOCATION/x"} {
			refused("leads into .git", asItIs, path)
		}
		refused("longer than", asItIs, strings.Repeat("a/", 3000)+"a")
		refused("twice", asItIs, "new", "new")
		refused("both a file and the folder", asItIs, "file/below")
		refused("both a file and the folder", asItIs, "dir")
		refused("both a file and the folder", asItIs, "n", "n.x", "n/below")
		refused("does not accept", func(c *gate.Change) { c.Mode = gate.ModeSymlink }, ".gitmodules")
		refused("mode 40000", func(c *gate.Change) { c.Mode = 0o40000 }, "new")
		refused("no valid id", func(c *gate.Change) { c.Blob = "HEAD:file" }, "new")
		refused("no valid id", func(c *gate.Change) { c.Size = -1 }, "new")
		refused("not what was reported", func(c *gate.Change) { c.Size-- }, "new")
		refused("larger than", func(c *gate.Change) { c.Blob = "" }, "new")
		refused("larger than", func(c *gate.Change) { c.Size = 1<<63 - 1 }, "new")
		refused("larger than", func(c *gate.Change) { c.Size, c.Blob = gate.MaxPatch/2+1, string(c.Path)+c.Blob[1:] }, "a", "b")
	}
}

func TestALostConnectionIsNotTheChangesFault(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, nil)
	snap, r, lost := resolve(t, dir, gate.Source{}), &runner{}, errors.New("lost")
	r.report(snap, "new", file{gate.ModeFile, long})
	for _, atOnce := range []error{lost, nil} {
		_, err := snap.BuildPatch(t.Context(), r.changes, func(context.Context, []gate.Change) (io.ReadCloser, error) {
			return io.NopCloser(io.MultiReader(strings.NewReader("one of"), iotest.ErrReader(lost))), atOnce
		})
		if _, hasCode := errors.AsType[gate.Reason](err); !errors.Is(err, lost) || hasCode {
			t.Errorf("got %#v, want the connection's own error", err)
		}
	}
}

func TestSubset(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"app.go": "1\n", "old_test.go": long, "data": "file\n"})
	snap := resolve(t, dir, gate.Source{})
	p, _, _ := runAgent(t, snap, "echo 2 > app.go; mv old_test.go new_test.go; rm data; mkdir data; echo 1 > data/case.txt; echo 2 > data/other")
	tests, err := p.Subset(t.Context(), []string{"*_test.go", "*.txt"})
	must(t, err)
	tree := applied(t, snap, tests)
	wantList(t, "the tree", slices.Sorted(maps.Keys(tree)), "app.go", "data/case.txt", "new_test.go")
	if tree["app.go"].content != "1\n" {
		t.Error("the subset holds the fix")
	}
	none, err := p.Subset(t.Context(), []string{"nothing"})
	must(t, err)
	wantList(t, "Paths", none.Facts.Paths)
}
