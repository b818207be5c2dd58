package scaffold

import (
	"regexp"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/text"
)

// amongTests matches the path of a file in a folder of tests or of their data.
var amongTests = regexp.MustCompile(`(?i)(^|/)[_.]*(tests?([-_]?(data|certs?|keys|files|fixtures))?|testing|specs?|fixtures?|e2e)_*/`)

// chooseSource fills in the source block. The whole repository is sent, so it
// looks at all of it, wherever the gate file is.
func (g *gateFile) chooseSource() {
	repo := git.ReadOnly(g.folder)
	if _, err := repo.Commit(g.ctx, "HEAD"); err != nil {
		g.note("only committed files are tested, and there is no commit yet: git init && git add -A && git commit")
		return
	}
	files := g.gitPaths("ls-files", "-z", "--full-name", "--recurse-submodules", ":/")
	fixtures, others := identityFiles(files)
	if len(others) > 0 {
		g.Exclude = glob.Covering(others, files)
		g.note("these may be credentials, so source.exclude leaves them out; move any that are harmless to keep: %s", text.List(others))
	}
	if g.versionFrom != "" {
		earlier := g.gitPaths("log", "-z", "--format=", "--name-only", "--no-renames", "--no-relative", "--diff-merges=first-parent", "--diff-filter=A", "HEAD")
		earlierFixtures, earlierOthers := identityFiles(earlier)
		if g.addHistory(slices.Concat(others, earlierOthers)) {
			fixtures = appendNew(fixtures, earlierFixtures...)
			files = slices.Compact(slices.Sorted(slices.Values(append(files, earlier...))))
		}
	}
	if len(fixtures) > 0 {
		g.Keep = glob.Covering(fixtures, files)
		g.note("these look like credentials, but are among the tests, so source.keep sends them; move any that are real to exclude: %s", text.List(fixtures))
	}
}

// addHistory sends the commit's ancestors, or says why it cannot.
func (g *gateFile) addHistory(credentials []string) bool {
	const needs = `%s takes a version from git's tags, which needs history = "all" in the source block`
	shallow, _ := git.ReadOnly(g.folder).Run(g.ctx, "rev-parse", "--is-shallow-repository")
	switch {
	case strings.TrimSpace(shallow) == "true":
		g.note(needs+`, but this clone is shallow: run "git fetch --unshallow", and then add it`, g.versionFrom)
	case len(credentials) > 0:
		g.note(needs+", but that would send what may be credentials: %s", g.versionFrom, text.List(appendNew(nil, credentials...)))
	default:
		g.History = true
	}
	return g.History
}

// gitPaths returns the paths that a git command lists. If git fails there are
// none, and apply reports what it says.
func (g *gateFile) gitPaths(args ...string) []string {
	out, _ := git.ReadOnly(g.folder).Run(g.ctx, args...)
	return git.Records(out)
}

// identityFiles returns the files that look like credentials: those among the tests, and the others.
func identityFiles(files []string) (fixtures, others []string) {
	identity := glob.New(gate.DefaultPolicy().IdentityFiles)
	for _, file := range files {
		switch {
		case !identity.Match(file):
		case amongTests.MatchString(file):
			fixtures = append(fixtures, file)
		default:
			others = append(others, file)
		}
	}
	return fixtures, others
}
