package source

import (
	"bytes"
	"context"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
)

// setupVersions are the files that both setup and the agent changed, by path,
// as setup left them. A file is taken out once its edit is the agent's alone.
type setupVersions map[string]gate.Change

func splitReport(report []gate.Change) (byAgent []gate.Change, bySetup setupVersions) {
	bySetup = setupVersions{}
	for _, c := range report {
		if c.BySetup {
			bySetup[string(c.Path)] = c
		} else {
			byAgent = append(byAgent, c)
		}
	}
	return byAgent, bySetup
}

// takeOut removes setup's changes from the edits, by a three-way merge.
func (v setupVersions) takeOut(ctx context.Context, t *tree, edits []entry, from *contents) error {
	var merging []*entry
	var paths []string
	var want []gate.Change
	for i := range edits {
		e := &edits[i]
		setup, both := v[e.path]
		if !both {
			continue
		}
		old, _ := search(t.entries, e.path)
		if isRegular(old.mode) && isRegular(e.mode) && e.mode == setup.Mode {
			e.mode = old.mode
		}
		switch {
		case setup.Blob == "":
		case setup.Blob == old.id:
			delete(v, e.path)
		case isRegular(old.mode) && isRegular(e.mode) && isRegular(setup.Mode) && from.canMerge(old.size, e.size, setup.Size):
			merging = append(merging, e)
			paths = append(paths, e.path)
			want = append(want, setup, e.change())
		}
	}
	if len(merging) == 0 {
		return nil
	}
	committed, err := t.read(ctx, paths)
	if err != nil {
		return err
	}
	loaded, err := from.load(ctx, want)
	if err != nil {
		return err
	}
	var comparisons []comparison
	for i := range merging {
		setup, agent := loaded[2*i], loaded[2*i+1]
		comparisons = append(comparisons, comparison{setup, committed[i].Data}, comparison{setup, agent})
	}
	hunks, err := t.repo.compare(ctx, comparisons)
	if err != nil {
		return err
	}
	for i, e := range merging {
		setup, result := loaded[2*i], loaded[2*i+1]
		undoSetup, byAgent := hunks[2*i], hunks[2*i+1]
		all, apart := combine(undoSetup, byAgent)
		// The lines of a binary file mean nothing, so only one side may have changed it.
		if apart && (len(undoSetup) == 0 || len(byAgent) == 0 || !bytes.Contains(setup, []byte{0})) {
			result = applyHunks(setup, all)
			delete(v, e.path)
		}
		from.rewrite(e, result)
	}
	return nil
}

// warnings names the files in which the patch may still hold setup's work.
func (v setupVersions) warnings(p *Patch) []gate.Reason {
	var mixed []string
	for path := range v {
		if _, written := slices.BinarySearch(p.Facts.Written, path); written {
			mixed = append(mixed, path)
		} else if renamed, ok := p.renames[path]; ok {
			mixed = append(mixed, renamed)
		}
	}
	if len(mixed) == 0 {
		return nil
	}
	return []gate.Reason{
		gate.Reasonf(gate.SetupInPatch, "setup and the agent both wrote %s, and their changes cannot be told apart, so the patch may hold both", text.List(sortedSet(mixed))).
			WithHint("have setup leave those files alone, for example with \"npm ci\" in place of \"npm install\""),
	}
}
