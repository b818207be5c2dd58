package hclconfig

import (
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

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

var historyType = valueType[gate.History]{name: `number or "all"`, show: unlessZero[gate.History], read: func(b *block, name string, _ gate.History) (h gate.History) {
	v, ok := b.known(name)
	if !ok {
		return 0
	}
	if v, err := convert.Convert(v, cty.String); err != nil || h.UnmarshalText([]byte(v.AsString())) != nil {
		b.errorf(name, `history must be a whole number of ancestors, or "all"`)
	}
	return h
}}

// withHistory is the hint for a file that would be kept from a room, but for the commit's ancestors.
const withHistory = "the earlier commits hold those files too, so keep one"

var sourceTable = table[gate.Source]{
	attr("repo", repositoryType, func(s *gate.Source) *string { return &s.Repo }, widen.OnChange(),
		"A path or a git URL, with no password in it").byDefault("the repository that holds the gate file"),
	attr("sha", stringType(revision), func(s *gate.Source) *string { return &s.SHA }, widen.OnChange(),
		"A commit or a ref. No later commit is sent").or("HEAD"),
	attr("dir", checkoutPathType(localDir), func(s *gate.Source) *string { return &s.Dir }, widen.OnChange(),
		"Where commands start, from the repository's root").byDefault("the gate file's folder, or the root of another `repo`"),
	// Fewer of them sends more files. More of them can leave out a failing test.
	attr("exclude", globsType, func(s *gate.Source) *[]string { return &s.Exclude }, widen.OnOtherPaths(),
		"Files that are never sent"),
	attr("keep", globsType, func(s *gate.Source) *[]string { return &s.Keep }, widen.OnMorePaths(glob.New),
		"Identity files that may be sent"),
	attr("history", historyType, func(s *gate.Source) *gate.History { return &s.History }, widen.OnMoreHistory(),
		"How many of the commit's [ancestors](source.md#history-and-tags) are sent, with their tags"),
	attr("commit_patch", boolType, func(s *gate.Source) *bool { return &s.CommitPatch }, widen.WhenTurnedOff(),
		"Makes the proof room's `HEAD` a commit that holds the patch, so that `git archive HEAD` and `git status` see what would be merged").
		orDerived("`true` in a gate with a `tests` block", func(b *block, _ *gate.Source) bool { return len(b.parent.blocks("tests")) > 0 }),
}

func decodeSource(g *block) {
	b, _ := g.child("source")
	sourceTable.decode(b, &g.gate.Source)
	if s := g.gate.Source; s.History != 0 && len(s.Exclude) > 0 {
		b.errorf("history", "history cannot go with exclude").hint(withHistory)
	}
}
