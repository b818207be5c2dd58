package gate

import (
	"cmp"
	"path/filepath"
)

// Revision is the commit that a gate file was read from, in place of the work tree.
type Revision struct {
	Ref    string `json:"ref"` // as the operator named it
	Commit string `json:"commit"`
	Root   string `json:"-"` // the top of the work tree
}

// Folder is where on the disk to look for the gate file's repository. For a file
// that was read from a commit, its own folder may be gone, or lead elsewhere.
func (c Config) Folder() string { return cmp.Or(c.Revision.Root, filepath.Dir(c.Path)) }

// WithChange returns a copy of the gate that proves the operator's change, in
// place of what its agent would make or its patch block names.
func (g *Gate) WithChange(change Patch) *Gate {
	changed := *g
	change.Given = true
	changed.Patch = &change
	changed.Agent = nil
	changed.Model = nil
	changed.Attempts = 1
	changed.Limits.Tokens = 0
	changed.Limits.Cost = 0
	return &changed
}

// GivenChange returns the change that --ref or --patch named, or nil.
func (g *Gate) GivenChange() *Patch {
	if g.Patch == nil || !g.Patch.Given {
		return nil
	}
	return g.Patch
}
