package source

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func TestOnlyTheCommitIsSent(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"a.txt": "OLD HISTORY\n", ".gitattributes": "a.txt export-ignore\n"})
	sha := testkit.Commit(t, dir, files{"a.txt": "new\n", "dir with space/é.txt": "x"})
	shell(t, dir, "echo STAGED > b; git add b; echo UNSTAGED >> a.txt; echo UNTRACKED > c")

	snap := resolve(t, dir, gate.Source{})
	wantList(t, "Files", snap.Files(), ".gitattributes", "a.txt", "dir with space/é.txt")
	room := checkOut(t, snap)
	if head := testkit.Git(t, room, "rev-parse", "HEAD"); head != sha || snap.SHA != sha || snap.WorkTree != dir {
		t.Errorf("HEAD is %s and the snapshot %+v, want %s in %s", head, snap, sha, dir)
	}
	if got := read(t, room, "a.txt"); got != "new\n" {
		t.Errorf("a.txt = %q", got)
	}
	for _, word := range []string{"OLD HISTORY", "STAGED", "UNTRACKED"} {
		if strings.Contains(allObjects(t, room), word) {
			t.Errorf("%s was sent", word)
		}
	}
}

func TestRefs(t *testing.T) {
	t.Parallel()
	dir, first := newRepo(t, files{"a": "1"})
	testkit.Git(t, dir, "tag", "-a", "-m", "release", "v1")
	testkit.Git(t, dir, "branch", "old")
	second := testkit.Commit(t, dir, files{"a": "2"})
	for _, repo := range []string{"", dir, filepath.Join(dir, ".git"), "file://" + dir} {
		for ref, want := range map[string]string{"HEAD": second, "main": second, "HEAD~1": first, "v1": first, "old": first, first: first, first[:9]: first} {
			snap := resolve(t, dir, gate.Source{Repo: repo, SHA: ref})
			if _, _, err := snap.Pack(t.Context()); snap.SHA != want || err != nil {
				t.Errorf("%s of %q = %s, %v; want %s", ref, repo, snap.SHA, err, want)
			}
		}
		for _, ref := range []string{"nope", "--all", "--output=x", "^main", "old..main", "HEAD:a", strings.Repeat("1", 40)} {
			_, err := tryResolve(t, dir, gate.Source{Repo: repo, SHA: ref})
			wantReason(t, err, gate.BadSource, ref, "is not a commit")
		}
	}
}

func TestResolveSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	empty := tempDir(t)
	testkit.Git(t, empty, "init", "-q")
	dir, first := newRepo(t, files{"app/a": "first", "secret/b": "1", "file": "1"})
	testkit.Commit(t, dir, files{"app/a": "2"})
	testkit.Write(t, dir, "new/gate.hcl", "")
	testkit.Git(t, dir, "config", "uploadpack.allowFilter", "true")
	clones := tempDir(t)
	testkit.Git(t, clones, "clone", "-q", "--depth=1", "file://"+dir, "shallow")
	testkit.Git(t, clones, "clone", "-q", "--filter=blob:none", "file://"+dir, "partial")
	before := scan(t, clones, true)
	unfetched := testkit.Commit(t, dir, nil)
	testkit.Git(t, dir, "reset", "-q", "HEAD~1")

	for name, c := range map[string]struct {
		dir    string
		source gate.Source
		words  []string
	}{
		"no repository":   {tempDir(t), gate.Source{}, []string{"not in a git repository", "git init"}},
		"no folder":       {dir, gate.Source{Repo: "/no/such/folder"}, []string{"/no/such/folder"}},
		"no commit":       {empty, gate.Source{}, []string{"no commit yet"}},
		"empty URL":       {dir, gate.Source{Repo: "file://" + empty}, []string{"no commit yet"}},
		"dead URL":        {dir, gate.Source{Repo: "file:///no/such/repo"}, []string{"cannot fetch file:///no/such/repo"}},
		"option as URL":   {dir, gate.Source{Repo: "--upload-pack=touch x"}, []string{"not a path or a git URL"}},
		"shallow":         {clones + "/shallow", gate.Source{SHA: first}, []string{"shallow clone", "--unshallow"}},
		"partial":         {clones + "/partial", gate.Source{SHA: first}, []string{"lacks part of commit", "partial clone"}},
		"not fetched":     {clones + "/partial", gate.Source{SHA: unfetched}, []string{"fetch it first"}},
		"uncommitted dir": {dir + "/new", gate.Source{}, []string{`"new"`}},
		"dir is a file":   {dir, gate.Source{Dir: "file"}, []string{`"file"`}},
		"dir is outside":  {dir, gate.Source{Dir: "../app"}, []string{`"../app"`}},
		"dir is excluded": {dir, gate.Source{Dir: "secret", Exclude: []string{"secret/"}}, []string{`"secret"`}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tryResolve(t, c.dir, c.source)
			wantReason(t, err, gate.BadSource, c.words...)
		})
	}
	wantSameTree(t, scan(t, clones, true), before) // nothing was fetched into them

	// What they do hold can be sent, and the hint for a partial clone works.
	checkOut(t, resolve(t, clones+"/shallow", gate.Source{}))
	shell(t, clones+"/partial", "unset GIT_NO_LAZY_FETCH; git archive "+first+" >/dev/null")
	checkOut(t, resolve(t, clones+"/partial", gate.Source{SHA: first}))
}

func TestDirAndProtected(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"my svc/gate.hcl": "", "docs/real.md": "", "lib/a": ""})
	must(t, os.Symlink("../docs/real.md", dir+"/my svc/task.md"))
	link := filepath.Join(tempDir(t), "link")
	must(t, os.Symlink(dir, link))

	g := gateIn(link+"/my svc", gate.Source{})
	g.Config.Reads = []string{link + "/my svc/task.md", "/elsewhere/file"}
	snap, err := NewStore(t.TempDir()).Resolve(t.Context(), g)
	must(t, err)
	wantList(t, "Protected", snap.Protected, "docs/real.md", "my svc/gate.hcl", "my svc/task.md")

	other := resolve(t, tempDir(t), gate.Source{Repo: dir})
	wantList(t, "another repository's Protected", other.Protected)
	wantList(t, "Dir", []string{snap.Dir, other.Dir, resolve(t, dir, gate.Source{}).Dir, resolve(t, dir+"/docs", gate.Source{Dir: "./lib/"}).Dir},
		"my svc", ".", ".", "lib")
}

func TestIdentityFiles(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"a": "", ".env.example": "", "deploy/[prod].pem": "", "test/id_rsa": ""})
	_, err := tryResolve(t, dir, gate.Source{})
	wantReason(t, err, gate.BadSource, "deploy/[prod].pem, test/id_rsa", `exclude = ["/deploy/\\[prod].pem", "/test/id_rsa"]`)
	_, err = tryResolve(t, dir, gate.Source{Exclude: []string{`/deploy/\[prod].pem`}})
	wantReason(t, err, gate.BadSource, "credential: test/id_rsa")
	snap := resolve(t, dir, gate.Source{Exclude: []string{"*.pem"}, Keep: []string{"test/"}})
	wantList(t, "Files", snap.Files(), ".env.example", "a", "test/id_rsa")
}

func TestExcludedBytesAreNeverSent(t *testing.T) {
	t.Parallel()
	// Stored as a delta, the public file would need the secret one as its base.
	common := strings.Repeat("a line that both files share\n", 200)
	dir, sha := newRepo(t, files{"public.txt": common, "deploy/secret.txt": common + "THE SECRET\n", "deploy/readme": "r"})
	testkit.Git(t, dir, "gc", "-q", "--aggressive")
	if !strings.Contains(allObjects(t, checkOut(t, resolve(t, dir, gate.Source{}))), "THE SECRET") {
		t.Fatal("the secret is not sent even without exclude")
	}

	source := gate.Source{Exclude: []string{"deploy/*", "!readme"}}
	snap := resolve(t, dir, source)
	room := checkOut(t, snap)
	wantList(t, "Files", snap.Files(), "deploy/readme", "public.txt")
	if objects := allObjects(t, room); strings.Contains(objects, "THE SECRET") || strings.Contains(objects, "secret.txt") {
		t.Error("the excluded file is in the pack")
	}
	if status := testkit.Git(t, room, "status", "--porcelain"); status != "" || snap.SHA != sha {
		t.Errorf("status %q, SHA %s", status, snap.SHA)
	}
	if a, b := read(t, room, ".git/HEAD"), read(t, checkOut(t, resolve(t, dir, source)), ".git/HEAD"); a != b {
		t.Errorf("the stand-in commit is %s, then %s", a, b)
	}
}

func TestGatesShareACommitAndAPack(t *testing.T) {
	t.Parallel()
	dir, sha := newRepo(t, files{"a": "1", "sub/b": "1"})
	store := NewStore(t.TempDir())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := store.Resolve(cancelled, gateIn(dir, gate.Source{})); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled Resolve gives %v", err)
	}
	_, err := store.Resolve(t.Context(), gateIn(dir, gate.Source{}))
	must(t, err)
	testkit.Commit(t, dir, files{"a": "2"})

	gates := []*gate.Gate{gateIn(dir, gate.Source{}), gateIn(dir+"/sub", gate.Source{SHA: "HEAD"}), gateIn(dir, gate.Source{Repo: dir}),
		gateIn(dir, gate.Source{Exclude: []string{"a"}})}
	packs := make([]string, len(gates))
	var wg sync.WaitGroup
	for i, g := range gates {
		wg.Go(func() {
			snap, err := store.Resolve(t.Context(), g)
			if err == nil {
				packs[i], _, err = snap.Pack(t.Context())
			}
			if err != nil || snap.SHA != sha {
				t.Errorf("gate %d: %+v, %v; want %s", i, snap, err, sha)
			}
		})
	}
	wg.Wait()
	if packs[0] != packs[1] || packs[0] != packs[2] || packs[0] == packs[3] {
		t.Errorf("the packs are in %q", packs)
	}
}

func TestOddRepositories(t *testing.T) {
	t.Parallel()
	t.Run("replace ref", func(t *testing.T) {
		dir, sha := newRepo(t, files{"a": "real"})
		testkit.Git(t, dir, "replace", sha, testkit.Commit(t, dir, files{"a": "fake"}))
		if got := read(t, checkOut(t, resolve(t, dir, gate.Source{SHA: sha})), "a"); got != "real" {
			t.Errorf("a = %q", got)
		}
	})
	t.Run("linked work tree", func(t *testing.T) {
		dir, _ := newRepo(t, files{"a": "main"})
		linked := filepath.Join(tempDir(t), "é:x")
		testkit.Git(t, dir, "worktree", "add", "-q", "--detach", linked)
		testkit.Commit(t, linked, files{"a": "linked"})
		snap := resolve(t, linked, gate.Source{})
		if got := read(t, checkOut(t, snap), "a"); got != "linked" || snap.WorkTree != linked {
			t.Errorf("a = %q in %s", got, snap.WorkTree)
		}
	})
	t.Run("no files", func(t *testing.T) {
		dir, _ := newRepo(t, nil)
		p, _, _ := runAgent(t, resolve(t, dir, gate.Source{}), "echo a > a")
		wantList(t, "Paths", p.Facts.Paths, "a")
	})
	t.Run("SHA-256", func(t *testing.T) {
		dir := tempDir(t)
		testkit.Git(t, dir, "init", "-q", "--object-format=sha256")
		testkit.Commit(t, dir, files{"a": "1\n", "b": "2\n"})
		for _, repo := range []string{dir, "file://" + dir} {
			snap := resolve(t, dir, gate.Source{Repo: repo, Exclude: []string{"b"}})
			p, _, want := runAgent(t, snap, "echo 3 > a; echo 4 > c")
			wantSameTree(t, applied(t, snap, p), want)
		}
	})
	t.Run("a tree that holds .git", func(t *testing.T) {
		dir, _ := newRepo(t, files{"config": "x"})
		shell(t, dir, `tree=$(printf '040000 tree %s\t.Git\n' $(git rev-parse HEAD^{tree}) | git mktree); git update-ref HEAD $(git commit-tree -m x $tree)`)
		_, err := tryResolve(t, dir, gate.Source{})
		wantReason(t, err, gate.BadSource, "leads into .git")
	})
}

func TestInsideAHook(t *testing.T) {
	dir, sha := newRepo(t, files{"a": "1\n"})
	other, _ := newRepo(t, files{"b": "1\n"})
	t.Run("with its variables", func(t *testing.T) {
		t.Setenv("GIT_DIR", other+"/.git")
		t.Setenv("GIT_WORK_TREE", other)
		t.Setenv("GIT_INDEX_FILE", other+"/.git/index")
		t.Setenv("GIT_OBJECT_DIRECTORY", other+"/.git/objects")
		snap := resolve(t, dir, gate.Source{})
		if _, _, err := snap.Pack(t.Context()); err != nil || snap.SHA != sha || len(snap.Warnings(t.Context())) > 0 {
			t.Errorf("SHA = %s, want %s; %v; %v", snap.SHA, sha, err, snap.Warnings(t.Context()))
		}
	})
}

func TestAnotherUsersRepository(t *testing.T) {
	testkit.Root(t)
	dir, _ := newRepo(t, files{"a": "1\n"})
	shell(t, dir, "chown -R 12345 .")
	_, err := tryResolve(t, dir, gate.Source{})
	wantReason(t, err, gate.BadSource, "another user", "safe.directory")
	t.Setenv("GIT_CONFIG_GLOBAL", testkit.Write(t, t.TempDir(), "config", "[safe]\ndirectory = "+dir+"\n"))
	checkOut(t, resolve(t, dir, gate.Source{}))
}

// Everything in this package runs against a repository, and a home, whose
// configuration names programs and would change the diff.
func TestTheOperatorsRepositoryIsOnlyRead(t *testing.T) {
	dir, _ := newRepo(t, files{"a.txt": "1\n", "same.txt": "1\n", "key.pem": "k", ".gitattributes": "*.txt text filter=a=b diff=x\n"})
	shell(t, dir, "git checkout -q -b fix; echo 2 > a.txt; git commit -qam fix; git checkout -q main")
	home := tempDir(t)
	program := testkit.Write(t, home, "hooks/post-index-change", "#!/bin/sh\ntouch "+home+"/ran\nexit 1\n")
	must(t, os.Chmod(program, 0o755))
	config := strings.ReplaceAll("[core]\nfsmonitor = P\nhooksPath = "+home+"/hooks\n[filter \"a=b\"]\nclean = P\nprocess = P\nrequired\n"+
		"[diff]\nexternal = P\nnoprefix\n[diff \"x\"]\ntextconv = P\n[apply]\nwhitespace = error\n", "= P\n", "= "+program+"\n")
	testkit.Write(t, dir, ".git/config", read(t, dir, ".git/config")+config)
	t.Setenv("GIT_CONFIG_GLOBAL", testkit.Write(t, home, "config", config))
	t.Setenv("XDG_CONFIG_HOME", home)
	testkit.Write(t, home, "git/attributes", "* binary\n")
	testkit.Write(t, dir, "same.txt", "2\n") // the same size, so git must read it
	before := scan(t, dir, true)

	snap := resolve(t, dir, gate.Source{Exclude: []string{"*.pem"}})
	if w := snap.Warnings(t.Context()); len(w) != 1 || !strings.HasPrefix(w[0].Message, "1 uncommitted file is") {
		t.Errorf("Warnings = %v", w)
	}
	built, _, _ := runAgent(t, snap, "echo 2 > a.txt")
	fromRef, err := snap.ReadPatch(t.Context(), gate.Patch{Ref: "fix"})
	must(t, err)
	for _, p := range []*Patch{built, fromRef} {
		if diff := read(t, p.File); !strings.HasSuffix(diff, "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-1\n+2\n") {
			t.Errorf("the diff is\n%s", diff)
		}
	}
	wantSameTree(t, scan(t, dir, true), before)
	if exists(home + "/ran") {
		t.Fatal("a configured program ran")
	}
	if shell(t, dir, "git status || true"); !exists(home + "/ran") {
		t.Error("a plain git status does not run the program either")
	}
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 5\n"
	dir, _ := newRepo(t, files{"a": "1", "b": "1", "c.bin": pointer, "gone.bin": pointer, ".gitignore": "*.log\n", ".gitattributes": "*.bin filter=lfs\n"})
	shell(t, dir, "echo 2 > a; rm b; mkdir new; touch new/1 new/2 ignored.log")
	var got []string
	for _, w := range resolve(t, dir, gate.Source{Exclude: []string{"gone.*", "tpyo/", "!a"}}).Warnings(t.Context()) {
		message, _, _ := strings.Cut(w.Message, " commit ")
		got = append(got, string(w.Code)+": "+message)
	}
	wantList(t, "Warnings", got, "uncommitted: 4 uncommitted files are not sent: only",
		"lfs_pointers: 1 Git LFS file is sent as a pointer: c.bin", `unused_exclude: the exclude pattern "tpyo/" leaves nothing out of`)
}
