package plan

import (
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// Pinned tells which files a tests block takes from the commit and not from the patch.
type Pinned struct {
	paths, mayChange, hidden glob.List
	hiddenPatch              []string
}

// NewPinned returns a block's pinned files. hiddenPatch lists the paths that
// its hidden_patch touches, sorted.
func NewPinned(t *gate.Tests, hiddenPatch []string) Pinned {
	return Pinned{paths: glob.New(t.Paths), mayChange: glob.New(t.MayChange), hidden: glob.New(t.Hidden), hiddenPatch: hiddenPatch}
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
