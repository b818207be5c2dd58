package source

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/gate"
)

type packs struct {
	dir       string
	checkouts []gate.Checkout
}

// Pack writes dir/<Checkout.Pack>.pack and .idx for the root and then for each
// submodule. Each holds one commit and its files. Where something is excluded,
// that is a stand-in commit whose tree lacks it.
func (s *Snapshot) Pack(ctx context.Context) (dir string, checkouts []gate.Checkout, err error) {
	defer explain(ctx, &err)
	p, err := s.packed.Get(ctx, struct{}{}, func() (packs, error) { return s.pack(ctx) })
	return p.dir, slices.Clone(p.checkouts), err
}

func (l *layout) pack(ctx context.Context) (packs, error) {
	dir, err := os.MkdirTemp(l.store.dir, "packs-")
	if err != nil {
		return packs{}, err
	}
	trees := slices.Collect(l.root.all())
	commits := map[*tree]string{}
	for _, t := range slices.Backward(trees) { // a submodule before its parent
		if commits[t], err = t.commitToSend(ctx, commits); err != nil {
			return packs{}, err
		}
	}
	checkouts := make([]gate.Checkout, len(trees))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, t := range trees {
		group.Go(func() error {
			// No search for deltas: one commit's files have few, and stored ones are reused.
			wanted := strings.NewReader("--shallow " + commits[t] + "\n" + commits[t] + "\n")
			hash, err := t.repo.Pipe(ctx, wanted, "pack-objects", "--quiet", "--revs", "--window=0", "--delta-base-offset", filepath.Join(dir, "pack"))
			checkouts[i] = gate.Checkout{Path: path.Clean(t.prefix), Commit: commits[t], Pack: "pack-" + hash}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return packs{}, err
	}
	return packs{dir, checkouts}, nil
}

// commitToSend returns the tree's own commit, or else a stand-in that lacks
// the excluded files and pins the submodules' stand-ins. The same input gives
// the same id.
func (t *tree) commitToSend(ctx context.Context, commits map[*tree]string) (string, error) {
	entries := t.sentEntries()
	same := len(entries) == len(t.entries)
	for i, e := range entries {
		if sub := t.submodules[e.path]; sub != nil && commits[sub] != e.id {
			entries[i].id, same = commits[sub], false
		}
	}
	if same {
		return t.commit, nil
	}
	id, err := t.repo.writeTree(ctx, entries)
	if err != nil {
		return "", err
	}
	const who = "gatekeeper <gatekeeper@localhost> 946684800 +0000\n"
	commit := "tree " + id + "\nauthor " + who + "committer " + who + "\n" + t.commit + " without its excluded files\n"
	return t.repo.Pipe(ctx, strings.NewReader(commit), "hash-object", "-t", "commit", "-w", "--stdin")
}

func (t *tree) sentEntries() []entry {
	return slices.DeleteFunc(slices.Clone(t.entries), func(e entry) bool { return e.excluded })
}
