package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/widen"
)

var repositoryType = stringType(repository).asPath().then(func(b *block, repo string) string {
	if isURL(repo) {
		return repo
	}
	return b.anywhere(repo)
})

var sourceTable = table[gate.Source]{
	attr("repo", repositoryType, func(s *gate.Source) *string { return &s.Repo }, widen.OnChange(),
		"A path or a git URL, with no password in it").byDefault("the repository that holds the gate file"),
	attr("sha", stringType(revision), func(s *gate.Source) *string { return &s.SHA }, widen.OnChange(),
		"A commit or a ref. Only that commit is sent").or("HEAD"),
	attr("dir", checkoutPathType(localDir), func(s *gate.Source) *string { return &s.Dir }, widen.OnChange(),
		"Where commands start, from the repository's root").byDefault("the gate file's folder, or the root of another `repo`"),
	// Fewer of them sends more files. More of them can leave out a failing test.
	attr("exclude", globsType, func(s *gate.Source) *[]string { return &s.Exclude }, widen.OnOtherPaths(),
		"Files that are never sent"),
	attr("keep", globsType, func(s *gate.Source) *[]string { return &s.Keep }, widen.OnMorePaths(glob.New),
		"Identity files that may be sent"),
	attr("commit_patch", boolType, func(s *gate.Source) *bool { return &s.CommitPatch }, widen.WhenTurnedOff(),
		"Makes the proof room's `HEAD` a commit that holds the patch, so that `git archive HEAD` and `git status` see what would be merged").
		orDerived("`true` in a gate with a `tests` block", func(b *block, _ *gate.Source) bool { return len(b.parent.blocks("tests")) > 0 }),
}

func decodeSource(g *block) {
	b, _ := g.child("source")
	sourceTable.decode(b, &g.gate.Source)
}
