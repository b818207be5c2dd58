package source

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func readText(t *testing.T, snap *Snapshot, diff string) (*Patch, error) {
	return snap.ReadPatch(t.Context(), gate.Patch{File: testkit.Write(t, t.TempDir(), "my fix é.diff", diff)})
}

func TestPatchFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	dir, base := newRepo(t, files{"a.txt": "1\n2\n\n", "moved": long, "z.bin": "\x00a"})
	shell(t, dir, `printf '1\né\n\n' > a.txt; git mv moved renamed; git commit -qam one; printf '0\n1\né\n\n' > a.txt; printf '\0b' > z.bin; git commit -qam two`)
	snap := resolve(t, dir, gate.Source{SHA: base})
	canonical := testkit.Git(t, dir, "diff", "--binary", "--full-index", base) + "\n\n"
	for _, clean := range []string{canonical, testkit.Git(t, dir, "format-patch", "--stdout", base) + "\n"} {
		crlf := strings.ReplaceAll(clean, "\n", "\r\n")
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		must(t, err)
		for name, text := range map[string]string{"clean": clean, "BOM": "\ufeff" + clean, "CRLF": crlf, "UTF-16": utf16,
			"no last newline": strings.TrimSpace(clean), "all three": "\ufeff" + strings.TrimSpace(crlf)} {
			p, err := readText(t, snap, text)
			if err != nil {
				t.Errorf("%s: %v", name, err)
			} else if got := read(t, p.File); got != canonical {
				t.Errorf("%s gives\n%s\nwant\n%s", name, got, canonical)
			}
		}
	}
	for _, empty := range []string{"", "\n", "\ufeff\r\n"} {
		p, err := readText(t, snap, empty)
		must(t, err)
		wantList(t, "Paths", p.Facts.Paths)
	}
}

func TestAPatchOfACRLFFile(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"a": "1\r\n\xe9\r\n"})
	snap := resolve(t, dir, gate.Source{})
	const diff = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-1\r\n+2\r\n \xe9\r\n"
	for _, text := range []string{diff, "\ufeff" + diff, strings.ReplaceAll(diff, "\n", "\r\n")} {
		p, err := readText(t, snap, text)
		must(t, err)
		wantSameTree(t, applied(t, snap, p), map[string]file{"a": {gate.ModeFile, "2\r\n\xe9\r\n"}})
	}
	// An editor that evens out the endings loses which were the file's own.
	_, err := readText(t, snap, strings.ReplaceAll(strings.ReplaceAll(diff, "\r", ""), "\n", "\r\n"))
	wantReason(t, err, gate.PatchRejected, "saved with CRLF")
}

func TestBadPatchFiles(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"a": "1\n"})
	shell(t, dir, "ln -s /tmp link; git add link; git commit -qm link")
	snap := resolve(t, dir, gate.Source{})
	adds := func(path string) string { return "--- /dev/null\n+++ b/" + path + "\n@@ -0,0 +1 @@\n+x\n" }
	for _, diff := range []string{"prose\n", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-other\n+2\n", "--- a/a\n+++ b/a\n@@ -1,9 +1,9 @@\n-1\n",
		adds("../up"), adds(".git/hooks/x"), adds("link/x"), adds("a/x"), adds("a")} {
		_, err := readText(t, snap, diff)
		wantReason(t, err, gate.PatchRejected, "my fix é.diff does not apply")
	}
	for _, path := range []string{dir + "/missing.diff", dir} {
		_, err := snap.ReadPatch(t.Context(), gate.Patch{File: path})
		wantReason(t, err, gate.BadSource, path)
	}
	huge := testkit.Write(t, t.TempDir(), "huge", "")
	must(t, os.Truncate(huge, gate.MaxPatch+1))
	_, err := snap.ReadPatch(t.Context(), gate.Patch{File: huge})
	wantReason(t, err, gate.PatchRejected, "256 MiB")
}

func TestWhatARefAdds(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"a": "1\n2\n3\n4\n", "b": "b\n"})
	shell(t, dir, `git branch merged
		git checkout -q -b fix; printf '1\n2\n3\nfixed\n' > a; git commit -qam one; echo n > new; git add new; git commit -qm two
		git update-ref refs/pull/1/head fix
		git checkout -q -b conflict main; echo theirs > b; git commit -qam three
		git checkout -q --orphan unrelated; git commit -qm four
		git checkout -q main; printf '1\nmoved on\n3\n4\n' > a; echo ours > b; git commit -qam five`)
	for _, repo := range []string{dir, "file://" + dir} {
		snap := resolve(t, dir, gate.Source{Repo: repo})
		for _, ref := range []string{"fix", "refs/pull/1/head"} {
			p, err := snap.ReadPatch(t.Context(), gate.Patch{Ref: ref})
			must(t, err)
			wantSameTree(t, applied(t, snap, p), map[string]file{
				"a": {gate.ModeFile, "1\nmoved on\n3\nfixed\n"}, "b": {gate.ModeFile, "ours\n"}, "new": {gate.ModeFile, "n\n"}})
		}
		p, err := snap.ReadPatch(t.Context(), gate.Patch{Ref: "merged"})
		must(t, err)
		wantList(t, "Paths", p.Facts.Paths)
		_, err = snap.ReadPatch(t.Context(), gate.Patch{Ref: "conflict"})
		wantReason(t, err, gate.PatchRejected, "does not apply", "a conflict in b", "rebase")
		_, err = snap.ReadPatch(t.Context(), gate.Patch{Ref: "unrelated"})
		wantReason(t, err, gate.BadSource, "no common ancestor")
		_, err = snap.ReadPatch(t.Context(), gate.Patch{Ref: "nope"})
		wantReason(t, err, gate.BadSource, `"nope"`)
	}
	shallow := tempDir(t)
	testkit.Git(t, shallow, "clone", "-q", "--depth=1", "--no-single-branch", "file://"+dir, ".")
	_, err := resolve(t, shallow, gate.Source{}).ReadPatch(t.Context(), gate.Patch{Ref: "origin/fix"})
	wantReason(t, err, gate.BadSource, "shallow", "fetch-depth: 0")
}

func TestUnportablePartsOfAPatch(t *testing.T) {
	t.Parallel()
	dir, _ := withSubmodules(t)
	base := testkit.Commit(t, dir, files{"a.key": "SECRET\n" + long})
	snap := resolve(t, dir, gate.Source{Exclude: []string{"*.key"}})
	testkit.Commit(t, dir+"/lib", files{"lib.txt": "2\n"})
	tip := testkit.Commit(t, dir, files{"main.txt": "2\n", "a.key": "changed\n"})
	p, err := snap.ReadPatch(t.Context(), gate.Patch{Ref: tip})
	must(t, err)
	wantList(t, "Unportable", p.Unportable, "a.key", "lib")
	wantList(t, "Paths", p.Facts.Paths, "main.txt")
	applied(t, snap, p)

	// Neither a rename nor a copy brings an excluded file into the diff.
	shell(t, dir, "git reset -q --hard "+base+"; git mv a.key public; echo more >> public; git commit -qm moved a.key public")
	p, err = snap.ReadPatch(t.Context(), gate.Patch{Ref: "main"})
	must(t, err)
	if wantList(t, "Unportable", p.Unportable, "a.key"); strings.Contains(read(t, p.File), "SECRET") {
		t.Error("the diff holds the renamed file")
	}
	_, err = readText(t, snap, "diff --git a/a.key b/public\nsimilarity index 100%\ncopy from a.key\ncopy to public\n")
	wantReason(t, err, gate.PatchRejected, "a.key", "excludes")
}
