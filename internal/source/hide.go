package source

import (
	"context"
	"fmt"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/text"
)

// Hiding returns the same commit as an agent gets it: without the files that
// match the globs or are among the paths. Rooms then get a stand-in commit, as
// they do for excluded files. A patch that is built on the result is a patch
// of the full commit.
func (s *Snapshot) Hiding(ctx context.Context, globs, paths []string) (_ *Snapshot, err error) {
	defer explain(ctx, &err)
	hiding := *s
	hiding.layout, err = s.hidings.Get(ctx, fmt.Sprintf("%q %q", globs, paths), func() (*layout, error) {
		return s.hiding(glob.New(globs), sortedSet(slices.Clone(paths))), nil
	})
	if err != nil {
		return nil, err
	}
	if hiding.checkDir() != nil {
		return nil, gate.Reasonf(gate.BadConfig, "the agent would start in %q, but every file there is hidden", s.Dir).
			WithHint("hide less, or set dir in the source block")
	}
	return &hiding, nil
}

func (l *layout) hiding(globs glob.List, sortedPaths []string) *layout {
	h := &layout{store: l.store, treeID: l.treeID, patterns: l.patterns, exclude: l.exclude, full: l.full}
	h.root = l.root.without(func(path string, e entry) bool {
		_, hide := slices.BinarySearch(sortedPaths, path)
		hide = hide || globs.Match(path)
		if e.mode == modeSubmodule && !hide {
			hide, _ = globs.Decide(path, true)
		}
		if e.excluded {
			hide = l.hidden.collides(path) // by an earlier call
		}
		if hide {
			h.hidden.add(path)
		}
		return hide
	})
	if len(h.hidden.below) == 0 {
		return l
	}
	h.listFiles()
	return h
}

// without returns a copy of the tree in which more entries are excluded.
func (t *tree) without(leaveOut func(path string, e entry) bool) *tree {
	less := *t
	less.entries = slices.Clone(t.entries)
	less.submodules = map[string]*tree{}
	for i, e := range t.entries {
		if leaveOut(t.prefix+e.path, e) {
			less.entries[i].excluded = true
		} else if sub := t.submodules[e.path]; sub != nil {
			less.submodules[e.path] = sub.without(leaveOut)
		}
	}
	return &less
}

// withoutHidden drops the changes that would replace a hidden file, since the
// diff would then show that file's lines.
func (l *layout) withoutHidden(changes []gate.Change) (kept []gate.Change, warnings []gate.Reason) {
	var dropped []string
	for _, c := range changes {
		if !l.hidden.collides(string(c.Path)) {
			kept = append(kept, c)
		} else if c.Mode != gate.ModeDeleted {
			dropped = append(dropped, string(c.Path))
		}
	}
	if len(dropped) > 0 {
		warnings = append(warnings, gate.Reasonf(gate.IgnoredFiles, "a hidden file is in the way of what the agent made at %s, so the patch leaves it out", text.List(dropped)))
	}
	return kept, warnings
}
