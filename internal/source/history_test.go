package source

import (
	"fmt"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

// releases returns a repository with the commits 1 to 5, tagged v1 to v5. The
// odd tags are annotated. It is packed, so that older files are stored as
// changes to later ones.
func releases(t *testing.T) string {
	dir := tempDir(t)
	text := strings.Repeat("a line that every version has\n", 200)
	for n := 1; n <= 5; n++ {
		text += fmt.Sprintf("content of %d\n", n)
		testkit.Commit(t, dir, files{"app.txt": text})
		if n%2 == 1 {
			testkit.Git(t, dir, "tag", "-m", fmt.Sprintf("notes of %d", n), fmt.Sprintf("v%d", n))
		} else {
			testkit.Git(t, dir, "tag", fmt.Sprintf("v%d", n))
		}
	}
	testkit.Git(t, dir, "gc", "-q", "--aggressive")
	return dir
}

func wantGit(t *testing.T, dir, want string, args ...string) {
	t.Helper()
	if got := strings.Join(strings.Fields(testkit.Git(t, dir, args...)), " "); got != want {
		t.Errorf("git %s = %q, want %q", strings.Join(args, " "), got, want)
	}
}

func TestHistoryHoldsTheAncestorsAndTheirTagsAndNothingLater(t *testing.T) {
	t.Parallel()
	dir := releases(t)
	for _, repo := range []string{dir, "file://" + dir} {
		store := NewStore(t.TempDir())
		pinned := strings.TrimSpace(testkit.Git(t, dir, "rev-parse", "v3^{commit}"))
		for _, c := range []struct {
			history             gate.History
			count, tags, absent string
		}{{0, "1", "v3", "notes of 1"}, {1, "2", "v2 v3", "notes of 1"}, {9, "3", "v1 v2 v3", "notes of 5"}, {gate.AllHistory, "3", "v1 v2 v3", "notes of 5"}} {
			snap, err := store.Resolve(t.Context(), gateIn(dir, gate.Source{Repo: repo, SHA: pinned, History: c.history}))
			must(t, err)
			room := checkOut(t, snap)
			wantGit(t, room, c.count, "rev-list", "--count", "HEAD")
			wantGit(t, room, c.tags, "tag")
			wantGit(t, room, "v3", "describe")
			wantGit(t, room, "", "fsck", "--unreachable", "--no-progress")
			if all := allObjects(t, room); strings.Contains(all, "content of 4") || strings.Contains(all, c.absent) {
				t.Errorf("with history %s, %s sends what it must not", c.history, repo)
			}
		}
	}
}

func TestHistoryCountsGenerationsAsAShallowCloneDoes(t *testing.T) {
	t.Parallel()
	dir := releases(t)
	shell(t, dir, "git switch -qc side v2; echo 1 >side; git add side; git commit -qm side; git switch -q main; git merge -q --no-edit side")
	for history := range gate.History(5) {
		clone := tempDir(t)
		testkit.Git(t, clone, "clone", "-q", fmt.Sprintf("--depth=%d", history+1), "file://"+dir, ".")
		room := checkOut(t, resolve(t, dir, gate.Source{History: history}))
		wantList(t, "the commits", sortedSet(strings.Fields(testkit.Git(t, room, "rev-list", "HEAD"))), sortedSet(strings.Fields(testkit.Git(t, clone, "rev-list", "HEAD")))...)
	}
}

func TestAShallowCloneGivesTheHistoryThatItHas(t *testing.T) {
	t.Parallel()
	origin := releases(t)
	dir := tempDir(t)
	testkit.Git(t, dir, "clone", "-q", "--depth=3", "file://"+origin, ".")
	wantGit(t, checkOut(t, resolve(t, dir, gate.Source{History: 2})), "v3 v4 v5", "tag")
	for _, history := range []gate.History{3, gate.AllHistory} {
		_, err := tryResolve(t, dir, gate.Source{History: history})
		wantReason(t, err, gate.BadSource, "shallow clone", "fetch-depth: 0")
	}
	testkit.Git(t, dir, "fetch", "-q", "--depth=5") // It still calls itself shallow, at the first commit.
	wantGit(t, checkOut(t, resolve(t, dir, gate.Source{History: gate.AllHistory})), "5", "rev-list", "--count", "HEAD")
}

func TestAPartialCloneLacksItsHistory(t *testing.T) {
	t.Parallel()
	origin := releases(t)
	testkit.Git(t, origin, "config", "uploadpack.allowFilter", "true")
	dir := tempDir(t)
	testkit.Git(t, dir, "clone", "-q", "--filter=blob:none", "file://"+origin, ".")
	_, _, err := resolve(t, dir, gate.Source{History: 1}).Pack(t.Context())
	wantReason(t, err, gate.BadSource, "lacks part of the history", "--filter")
}

func TestAGraftCannotMakeALaterCommitAnAncestor(t *testing.T) {
	t.Parallel()
	dir := releases(t)
	shell(t, dir, "git replace --graft v2 v4; git rev-parse v2 v4 | xargs >.git/info/grafts")
	wantGit(t, checkOut(t, resolve(t, dir, gate.Source{SHA: "v2", History: gate.AllHistory})), "v1 v2", "tag")
}

func TestAStandInCommitGetsStandInTags(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"app.txt": "app\n", "answer.txt": "THE ANSWER\n"})
	shell(t, dir, "git tag light; git tag -m 'all about THE ANSWER' v1; echo 1111111111111111111111111111111111111111 >.git/refs/tags/broken")
	hiding, err := resolve(t, dir, gate.Source{}).Hiding(t.Context(), nil, []string{"answer.txt"})
	must(t, err)
	for _, snap := range []*Snapshot{hiding, resolve(t, dir, gate.Source{Exclude: []string{"answer.txt"}})} {
		room := checkOut(t, snap)
		wantGit(t, room, "light v1", "tag", "--points-at", "HEAD")
		wantGit(t, room, "v1", "describe")
		if strings.Contains(allObjects(t, room), "THE ANSWER") {
			t.Error("a tag brought what was left out")
		}
	}
}

func TestHistoryNeverSendsWhatTheGateKeepsBack(t *testing.T) {
	t.Parallel()
	dir, _ := newRepo(t, files{"app.txt": "app\n", "deploy/id_rsa": "KEY\n"})
	shell(t, dir, "git rm -q deploy/id_rsa; git commit -qm gone; git commit -q --allow-empty -m later")
	resolve(t, dir, gate.Source{History: 1})
	_, err := tryResolve(t, dir, gate.Source{History: 2})
	wantReason(t, err, gate.BadSource, "an earlier commit", `keep = ["/deploy/id_rsa"]`)
	resolve(t, dir, gate.Source{History: 2, Keep: []string{"id_rsa"}})

	shell(t, dir, "git switch -qc side; git commit -q --allow-empty -m side; git switch -q main; git merge -q --no-ff --no-commit side; "+
		"echo KEY >.netrc; git add .netrc; git commit -qm merge; git rm -q .netrc; git commit -qm gone")
	_, err = tryResolve(t, dir, gate.Source{History: gate.AllHistory, Keep: []string{"id_rsa"}})
	wantReason(t, err, gate.BadSource, `keep = ["/.netrc"]`)

	_, err = tryResolve(t, dir, gate.Source{History: 1, Exclude: []string{"*.key"}})
	wantReason(t, err, gate.BadConfig, "excluded or hidden")
	g := gateIn(dir, gate.Source{History: 1})
	g.Checks = []gate.Check{{Tests: &gate.Tests{Hidden: []string{"app.txt"}}}}
	_, err = NewStore(t.TempDir()).Resolve(t.Context(), g)
	wantReason(t, err, gate.BadConfig, "excluded or hidden")
}
