// Package source is the operator's git: it resolves the commit under test,
// packs it, and reads or builds the patch.
//
// The operator's repository is asked only about refs and its status. All other
// work happens in private repositories that borrow its objects, where no
// configuration, hook or filter of anyone's applies.
package source

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/memo"
	"gatekeeper/internal/text"
)

// Store holds what the gates of one run share. It is safe for concurrent use.
type Store struct {
	dir      string
	clones   memo.Map[string, *clone]      // by the folder searched from
	locals   memo.Map[string, *repository] // by git folder
	remotes  memo.Map[remoteKey, *repository]
	layouts  memo.Map[layoutKey, *layout]
	statuses memo.Map[string, []string] // by work tree
}

type remoteKey struct {
	url          string
	fromOperator bool
}

type layoutKey struct {
	repo            *repository
	commit, exclude string
}

// NewStore returns a store that works in dir, an absolute path to a private
// folder that the caller removes.
func NewStore(dir string) *Store { return &Store{dir: dir} }

// Snapshot is the commit that one gate tests.
type Snapshot struct {
	SHA       string
	Dir       string   // where commands start; "." for the root
	WorkTree  string   // empty for a URL or a bare repository
	Protected []string // the gate file and what it reads, as paths in the repository

	*layout
	history *history
}

// Resolve finds the gate's commit and checks that it can be sent. Gates that
// name the same repository and ref get the same commit.
func (s *Store) Resolve(ctx context.Context, g *gate.Gate) (_ *Snapshot, err error) {
	defer explain(ctx, &err)
	if err := checkHistory(g); err != nil {
		return nil, err
	}
	snap := &Snapshot{Dir: g.Source.Dir}
	var repo *repository
	if where := cmp.Or(g.Source.Repo, g.Config.Folder()); filepath.IsAbs(where) {
		var prefix string
		if repo, prefix, err = s.openLocal(ctx, where); err != nil {
			return nil, err
		}
		root := g.Config.Revision.Root
		if root != "" {
			prefix, _ = filepath.Rel(root, filepath.Dir(g.Config.Path)) // both are absolute
		}
		if g.Source.Repo == "" {
			snap.Dir = cmp.Or(snap.Dir, prefix)
		}
		if snap.WorkTree = repo.local.workTree; snap.WorkTree != "" {
			files := append([]string{g.Config.Path}, g.Config.Reads...)
			snap.Protected, err = repo.protected.Get(ctx, strings.Join(files, "\x00"), func() ([]string, error) { return repo.local.pathsOf(files), nil })
			if err != nil {
				return nil, err
			}
		}
	} else if repo, err = s.openRemote(ctx, where, true); err != nil {
		return nil, err
	}
	snap.Dir = path.Clean(snap.Dir)

	// The tags are listed while the commit is read, so that a gate does not wait for them.
	var listing sync.WaitGroup
	defer listing.Wait()
	listing.Go(func() { _, _ = repo.allTags(ctx) }) // its error is met below

	pinned, err := repo.resolve(ctx, cmp.Or(g.Source.SHA, "HEAD"))
	if err != nil {
		return nil, err
	}
	snap.SHA = pinned.ID
	key := layoutKey{repo, snap.SHA, strings.Join(g.Source.Exclude, "\x00")}
	snap.layout, err = s.layouts.Get(ctx, key, func() (*layout, error) { return s.readLayout(ctx, repo, pinned, g.Source.Exclude) })
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(snap.checkDir(), snap.checkIdentityFiles(g)); err != nil {
		return nil, err
	}
	snap.history, err = repo.histories.Get(ctx, historyKey{snap.SHA, g.Source.History}, func() (*history, error) {
		return repo.readHistory(ctx, snap.SHA, g.Source.History)
	})
	if err != nil {
		return nil, err
	}
	if err := snap.history.checkIdentityFiles(g); err != nil {
		return nil, err
	}
	return snap, nil
}

// openLocal opens the repository that holds dir, and says where in it dir is.
func (s *Store) openLocal(ctx context.Context, dir string) (_ *repository, prefix string, err error) {
	c, err := s.clones.Get(ctx, dir, func() (*clone, error) { return findClone(ctx, dir) })
	if err != nil {
		return nil, "", err
	}
	repo, err := s.locals.Get(ctx, c.gitDir+"\x00"+c.workTree, func() (*repository, error) {
		private, err := git.NewPrivate(s.dir, c.format, filepath.Join(c.commonDir, "objects"))
		return &repository{Client: private, origin: c, name: c.name(), local: c}, err
	})
	return repo, c.prefix, err
}

func (s *Store) openRemote(ctx context.Context, url string, fromOperator bool) (*repository, error) {
	return s.remotes.Get(ctx, remoteKey{url, fromOperator}, func() (*repository, error) { return openRemote(ctx, s.dir, url, fromOperator) })
}

// Repository names where the commit came from. All work trees of a clone have one name.
func (s *Snapshot) Repository() string {
	if repo := s.root.repo; repo.local != nil {
		return repo.local.commonDir
	}
	return s.root.repo.name
}

// Files returns the path of every file to be sent, sorted.
func (s *Snapshot) Files() []string { return slices.Clone(s.sent) }

// Tree returns git's id for the commit's tree, with its excluded and hidden files.
func (s *Snapshot) Tree(context.Context) (string, error) { return s.treeID, nil }

// Excluded returns how many files source.exclude leaves out. A submodule counts as one.
func (s *Snapshot) Excluded() int { return len(s.full.excluded) }

func (s *Snapshot) checkDir() error {
	if i, _ := slices.BinarySearch(s.sent, s.Dir+"/"); s.Dir == "." || i < len(s.sent) && strings.HasPrefix(s.sent[i], s.Dir+"/") {
		return nil
	}
	return gate.Reasonf(gate.BadSource, "commands would start in %q, but no file of commit %.12s is sent there", s.Dir, s.SHA).
		WithHint("commit that folder, or set dir in the source block; it is a path from the repository's root")
}

func (s *Snapshot) checkIdentityFiles(g *gate.Gate) error {
	found := identityFiles(g, s.sent)
	if len(found) == 0 {
		return nil
	}
	return gate.Reasonf(gate.BadSource, "commit %.12s holds what may be a credential: %s", s.SHA, text.List(found)).
		WithHint("in the source block, add exclude = [%s] to leave these out; list harmless ones in keep instead", patternsFor(found, s.sent))
}

// patternsFor returns the items of a list of globs that match the chosen files, and no other of all.
func patternsFor(chosen, all []string) string {
	var patterns []string
	for _, pattern := range glob.Covering(chosen, all) {
		patterns = append(patterns, strconv.Quote(pattern))
	}
	return strings.Join(patterns, ", ")
}

func sortedSet(s []string) []string {
	slices.Sort(s)
	return slices.Compact(s)
}

// explain gives an error a code unless it has one. After a
// cancellation it is the context's error: what git said then is no diagnosis.
func explain(ctx context.Context, err *error) {
	switch {
	case *err == nil:
	case ctx.Err() != nil:
		*err = ctx.Err()
	case git.MachineFault(*err):
		*err = gate.Reasonf(gate.BadHost, "git cannot work on this machine: %v", *err).
			WithHint("check its memory, and the disk that holds $TMPDIR, or /var/tmp if that is not set")
	default:
		*err = gate.ReasonOf(*err, gate.BadSource)
	}
}
