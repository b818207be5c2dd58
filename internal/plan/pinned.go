package plan

import (
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// Pinned tells which files a tests block takes from the commit and not from the patch.
type Pinned struct {
	paths, mayChange, hidden glob.List
	hiddenPatch              []string
}

// NewPinned returns the pinned files of a block whose command starts in dir.
// hiddenPatch lists the paths that its hidden_patch touches, sorted.
func NewPinned(t *gate.Tests, dir string, hiddenPatch []string) Pinned {
	return Pinned{paths: glob.New(alsoFrom(dir, t.Paths)), mayChange: glob.New(t.MayChange), hidden: glob.New(t.Hidden), hiddenPatch: hiddenPatch}
}

// alsoFrom makes each pattern that starts with a slash count from dir as well.
// A project in a subfolder has its "/test/" there, and not at the repository's root.
func alsoFrom(dir string, patterns []string) (all []string) {
	for _, pattern := range patterns {
		all = append(all, pattern)
		if strings.HasPrefix(pattern, "/") && path.Clean(dir) != "." {
			all = append(all, "/"+glob.Escape(dir)+pattern)
		}
	}
	return all
}

// Has reports whether a file is pinned. may_change cannot release a hidden file.
func (p Pinned) Has(path string) bool {
	_, patched := slices.BinarySearch(p.hiddenPatch, path)
	return patched || p.hidden.Admits(path) || p.paths.Admits(path) && !p.mayChange.Admits(path)
}

// Among returns the pinned ones of the paths. If a patch touches any, the tests
// must also run on the patch as it is.
func (p Pinned) Among(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !p.Has(path) })
}

// Released returns those of the paths that may_change takes from the patch.
func (p Pinned) Released(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return p.Has(path) || !p.mayChange.Admits(path) })
}
