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

// A stand-in has a fixed author and date, so that the same input gives the same id.
const (
	standInAuthor = "gatekeeper <gatekeeper@localhost>"
	standInDate   = "946684800 +0000"
)

type packs struct {
	dir       string
	checkouts []gate.Checkout
}

// Pack writes dir/<Checkout.Pack>.pack and .idx for the root and then for each
// submodule. Each holds one commit and its files. Where something is excluded,
// that is a stand-in commit whose tree lacks it. The root's also holds its tags,
// and the ancestors that the gate asks for.
func (s *Snapshot) Pack(ctx context.Context) (dir string, checkouts []gate.Checkout, err error) {
	defer explain(ctx, &err)
	p, err := s.packed.Get(ctx, s.history, func() (packs, error) { return s.pack(ctx, s.history) })
	return p.dir, slices.Clone(p.checkouts), err
}

func (l *layout) pack(ctx context.Context, h *history) (packs, error) {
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
	for i, t := range trees {
		checkouts[i] = gate.Checkout{Path: path.Clean(t.prefix), Commit: commits[t], Shallow: []string{commits[t]}}
	}
	root := &checkouts[0]
	if root.Commit == l.root.commit { // a stand-in has no ancestors
		root.Shallow = h.shallow
	}
	if root.Tags, err = l.root.tagsFor(ctx, h.tags, root.Commit); err != nil {
		return packs{}, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, t := range trees {
		group.Go(func() error { return t.repo.writePack(ctx, dir, &checkouts[i]) })
	}
	if err := group.Wait(); err != nil {
		return packs{}, err
	}
	return packs{dir, checkouts}, nil
}

// writePack packs what a checkout needs, and fills in the pack's name. A pack is
// complete in itself, so none of its objects is a change to one that stays behind.
func (r *repository) writePack(ctx context.Context, dir string, c *gate.Checkout) error {
	var wanted strings.Builder
	for _, id := range c.Shallow {
		wanted.WriteString("--shallow " + id + "\n")
	}
	wanted.WriteString(c.Commit + "\n")
	for _, tag := range c.Tags {
		wanted.WriteString(tag.ID + "\n")
	}
	args := []string{"pack-objects", "--quiet", "--revs", "--delta-base-offset"}
	alone := slices.Contains(c.Shallow, c.Commit)
	if alone {
		args = append(args, "--window=0") // No search for deltas: one commit's files have few, and stored ones are reused.
	}
	hash, err := r.Pipe(ctx, strings.NewReader(wanted.String()), append(args, filepath.Join(dir, "pack"))...)
	if err != nil && !alone {
		return lacksHistory(r, c.Commit, err)
	}
	c.Pack = "pack-" + hash
	return err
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
	const who = standInAuthor + " " + standInDate + "\n"
	commit := "tree " + id + "\nauthor " + who + "committer " + who + "\n" + t.commit + " without its excluded files\n"
	return t.repo.Pipe(ctx, strings.NewReader(commit), "hash-object", "-t", "commit", "-w", "--stdin")
}

func (t *tree) sentEntries() []entry {
	return slices.DeleteFunc(slices.Clone(t.entries), func(e entry) bool { return e.excluded })
}
