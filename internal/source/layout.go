package source

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/memo"
)

// modeSubmodule is the mode of a gitlink.
const modeSubmodule gate.Mode = 0o160000

// entry is a file or a gitlink of a tree.
type entry struct {
	path     string
	id       string
	size     int64 // negative when the blob is missing
	mode     gate.Mode
	excluded bool
}

func byPath(a, b entry) int { return strings.Compare(a.path, b.path) }

// tree is the content of one commit: the root's or a submodule's.
type tree struct {
	repo       *repository
	commit     string
	prefix     string           // from the root, with a last slash; empty for the root
	entries    []entry          // sorted, with paths from this tree's own root
	submodules map[string]*tree // those that are sent, by their entry's path
}

// layout is a commit with its submodules, less what is excluded or hidden.
type layout struct {
	store    *Store
	root     *tree
	treeID   string // of the real commit
	patterns []string
	exclude  glob.List
	sent     []string // sorted
	excluded []string // files, and submodules with a last slash
	fixed    pathSet  // the submodules and excluded files, which no patch may touch
	packed   memo.Map[*history, packs]

	full    *layout // the same commit with nothing hidden; often the layout itself
	hidden  pathSet // from the root, also inside submodules
	hidings memo.Map[string, *layout]
}

func (s *Store) readLayout(ctx context.Context, repo *repository, pinned git.Commit, exclude []string) (_ *layout, err error) {
	l := &layout{store: s, treeID: pinned.Tree, patterns: exclude, exclude: glob.New(exclude)}
	l.full = l
	if l.root, err = l.readTree(ctx, repo, pinned.ID, ""); err != nil {
		return nil, err
	}
	l.listFiles()
	for _, e := range l.root.entries {
		if e.excluded || e.mode == modeSubmodule {
			l.fixed.add(e.path)
		}
	}
	return l, nil
}

// listFiles fills in what is sent and what is not.
func (l *layout) listFiles() {
	for t := range l.root.all() {
		for _, e := range t.entries {
			switch {
			case e.excluded && e.mode == modeSubmodule:
				l.excluded = append(l.excluded, t.prefix+e.path+"/")
			case e.excluded:
				l.excluded = append(l.excluded, t.prefix+e.path)
			case e.mode != modeSubmodule:
				l.sent = append(l.sent, t.prefix+e.path)
			}
		}
	}
	slices.Sort(l.sent)
}

func (l *layout) readTree(ctx context.Context, repo *repository, commit, prefix string) (*tree, error) {
	out, err := repo.Run(ctx, "ls-tree", "-r", "-l", "-z", commit)
	if err != nil {
		return nil, lacksObjects(repo, commit, err.Error())
	}
	t := &tree{repo: repo, commit: commit, prefix: prefix, entries: make([]entry, 0, strings.Count(out, "\x00"))}
	for _, record := range git.Records(out) {
		meta, name, _ := strings.Cut(record, "\t")
		f := strings.Fields(meta) // mode, type, id, size
		e := entry{path: name, id: f[2], mode: parseMode(f[0]), excluded: l.exclude.Match(prefix + name)}
		if e.size, err = strconv.ParseInt(f[3], 10, 64); err != nil {
			e.size = -1
		}
		if e.mode == modeSubmodule && !e.excluded {
			e.excluded, _ = l.exclude.Decide(prefix+name, true)
		}
		if err := checkPath(name); err != nil {
			return nil, gate.Reasonf(gate.BadSource, "commit %.12s of %s cannot be checked out: %v", commit, repo.name, err).
				WithHint("\"git fsck\" shows what is wrong with it")
		}
		if e.size < 0 && e.mode != modeSubmodule && !e.excluded {
			return nil, lacksObjects(repo, commit, "the content of "+name+" is missing")
		}
		t.entries = append(t.entries, e)
	}
	slices.SortFunc(t.entries, byPath)
	return t, l.readSubmodules(ctx, t)
}

func lacksObjects(repo *repository, commit, detail string) gate.Reason {
	return gate.Reasonf(gate.BadSource, "%s lacks part of commit %.12s: %s", repo.name, commit, detail).
		WithHint("in a partial clone, fetch it with \"git archive %.12s >/dev/null\"; otherwise run \"git fsck\"", commit)
}

func parseMode(octal string) gate.Mode {
	mode, _ := strconv.ParseUint(octal, 8, 32) // git wrote it
	return gate.Mode(mode)
}

// all yields t and then, depth first, the submodules that are sent.
func (t *tree) all() iter.Seq[*tree] {
	return func(yield func(*tree) bool) {
		if !yield(t) {
			return
		}
		for _, e := range t.entries {
			if e.mode != modeSubmodule || e.excluded {
				continue
			}
			for sub := range t.submodules[e.path].all() {
				if !yield(sub) {
					return
				}
			}
		}
	}
}

// find returns the entry at a path, looking into submodules too.
func (t *tree) find(file string) (entry, bool) {
	t, file = t.holder(file)
	return search(t.entries, file)
}

// holder returns the tree that a path lies in, which is t or one of the
// submodules that are sent, and the path from that tree's root.
func (t *tree) holder(file string) (*tree, string) {
	for dir, sub := range t.submodules {
		if len(file) > len(dir) && file[len(dir)] == '/' && strings.HasPrefix(file, dir) {
			return sub.holder(file[len(dir)+1:])
		}
	}
	return t, file
}

func search(sorted []entry, file string) (entry, bool) {
	if i, ok := slices.BinarySearchFunc(sorted, entry{path: file}, byPath); ok {
		return sorted[i], true
	}
	return entry{}, false
}

// portable reports whether a patch can carry a change to this path.
func (l *layout) portable(e entry) bool {
	return e.mode != modeSubmodule && !l.full.fixed.collides(e.path) && !l.exclude.Match(e.path)
}

// attributeFiles returns the .gitattributes files that a room gets.
func attributeFiles(entries []entry) []entry {
	var files []entry
	for _, e := range entries {
		if !e.excluded && path.Base(e.path) == ".gitattributes" {
			files = append(files, e)
		}
	}
	return files
}

// attributes returns, for each of the paths, those of the named attributes
// that the given .gitattributes files turn on, as "name=value".
func (r *repository) attributes(ctx context.Context, files []entry, paths []string, names ...string) (map[string][]string, error) {
	if len(files) == 0 || len(paths) == 0 {
		return nil, nil
	}
	g, done, err := r.indexOf(ctx, files)
	if err != nil {
		return nil, err
	}
	defer done()
	out, err := g.Pipe(ctx, git.NulTerminated(paths), append([]string{"check-attr", "--cached", "--stdin", "-z"}, names...)...)
	if err != nil {
		return nil, err
	}
	found := map[string][]string{}
	for f := range slices.Chunk(git.Records(out), 3) { // path, name, value
		if f[2] != "unspecified" && f[2] != "unset" {
			found[f[0]] = append(found[f[0]], f[1]+"="+f[2])
		}
	}
	return found, nil
}

// indexOf returns a client with a new index of the given entries, which done removes.
// In sorted order git only appends, so the time is linear.
func (r *repository) indexOf(ctx context.Context, sorted []entry) (g git.Client, done func(), err error) {
	if g, done, err = r.WithIndex(); err != nil {
		return g, nil, err
	}
	var list bytes.Buffer
	for _, e := range sorted {
		fmt.Fprintf(&list, "%o %s\t%s\x00", e.mode, e.id, e.path)
	}
	if _, err := g.Pipe(ctx, &list, "update-index", "-z", "--index-info"); err != nil {
		done()
		return g, nil, err
	}
	return g, done, nil
}

// writeTree stores a tree of the given entries and returns its id.
func (r *repository) writeTree(ctx context.Context, sorted []entry) (string, error) {
	g, done, err := r.indexOf(ctx, sorted)
	if err != nil {
		return "", err
	}
	defer done()
	return g.Run(ctx, "write-tree", "--missing-ok")
}
