package source

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// Patch is a change to a snapshot's commit, as the controller's git reads it.
type Patch struct {
	Facts gate.PatchFacts
	// File holds the diff, which "git apply --index" takes on the commit and on
	// its stand-in. It is empty when Facts.Paths is.
	File string
	// Unportable lists the changed paths that the diff leaves out: submodules,
	// what is in them, and what is excluded.
	Unportable []string
	// Tree is git's id for the tree of the real commit with the patch.
	Tree string
	// RefSHA is the commit behind patch.ref, if the patch came from one.
	RefSHA string
	// Warnings say where the patch differs from what the agent did.
	Warnings []gate.Reason

	layout  *layout
	edits   []entry           // ModeDeleted for what is gone
	renames map[string]string // from the old path to the new
}

// newPatch makes the patch that changes the commit by the given edits.
func (l *layout) newPatch(ctx context.Context, edits []entry, unportable []string) (_ *Patch, err error) {
	file, err := os.CreateTemp(l.store.dir, "patch-*.diff")
	if err != nil {
		return nil, err
	}
	p := &Patch{File: file.Name(), Unportable: sortedSet(unportable), Tree: l.treeID, layout: l, renames: map[string]string{}}
	p.Facts.Paths = []string{}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil {
			p.Close()
		}
	}()
	p.edits = slices.DeleteFunc(edits, l.root.unchanged)
	if len(p.edits) == 0 {
		return p, nil
	}
	slices.SortFunc(p.edits, byPath)
	entries, err := merge(l.root.entries, p.edits)
	if err != nil {
		return nil, err
	}
	if p.Tree, err = l.root.repo.writeTree(ctx, entries); err != nil {
		return nil, err
	}
	err = l.root.repo.diff(ctx, l.root.commit, p.Tree, []string{"--numstat", "-z"}, func(out *bufio.Reader) error {
		if err := p.readCounts(out); err != nil {
			return err
		}
		return copyDiff(file, out)
	})
	if err != nil {
		return nil, err
	}
	for _, e := range p.edits {
		if e.mode != gate.ModeDeleted {
			p.Facts.Written = append(p.Facts.Written, e.path)
		}
		// Git skips, with a mere warning, a path that it will not have in an index.
		if _, ok := slices.BinarySearch(p.Facts.Paths, e.path); !ok {
			return nil, rejected("git does not accept the path %q", e.path)
		}
	}
	p.Facts.Open = func() (io.ReadCloser, error) { return os.Open(p.File) }
	return p, nil
}

// unchanged reports whether an edit leaves the tree as it is.
func (t *tree) unchanged(edit entry) bool {
	old, ok := t.find(edit.path)
	if edit.mode == gate.ModeDeleted {
		return !ok
	}
	return ok && old.mode == edit.mode && old.id == edit.id
}

// merge returns the entries as the edits leave them. Both are sorted.
func merge(entries, edits []entry) ([]entry, error) {
	merged := make([]entry, 0, len(entries)+len(edits))
	for _, edit := range edits {
		i, found := slices.BinarySearchFunc(entries, edit, byPath)
		merged = append(merged, entries[:i]...)
		if entries = entries[i:]; found {
			entries = entries[1:]
		}
		if edit.mode != gate.ModeDeleted {
			merged = append(merged, edit)
		}
	}
	merged = append(merged, entries...)
	for i, e := range merged {
		rest, inside := merged[i+1:], e.path+"/"
		if len(rest) == 0 || !strings.HasPrefix(rest[0].path, e.path) {
			continue
		}
		if j, _ := slices.BinarySearchFunc(rest, entry{path: inside}, byPath); j < len(rest) && strings.HasPrefix(rest[j].path, inside) {
			return nil, rejected("the change makes %q both a file and the folder of %q", e.path, rest[j].path)
		}
	}
	return merged, nil
}

// diff hands read the canonical diff between two trees.
func (r *repository) diff(ctx context.Context, from, to string, options []string, read func(*bufio.Reader) error) error {
	out := r.Output(ctx, nil, slices.Concat([]string{"diff-tree", "-r", "-M", "-p", "--binary", "--full-index"}, options, []string{from, to})...)
	defer out.Close()
	return read(bufio.NewReaderSize(out, 64<<10))
}

// readCounts reads the records of --numstat -z, up to the empty one that
// stands before the diff.
func (p *Patch) readCounts(out *bufio.Reader) error {
	defer func() { p.Facts.Paths = sortedSet(p.Facts.Paths) }()
	for {
		record, err := out.ReadString(0)
		if errors.Is(err, io.EOF) || record == "\x00" {
			return nil
		} else if err != nil {
			return err
		}
		record = strings.TrimSuffix(record, "\x00")
		f := strings.SplitN(record, "\t", 3)
		added, _ := strconv.Atoi(f[0]) // "-" for a binary file
		deleted, _ := strconv.Atoi(f[1])
		p.Facts.LinesAdded += added
		p.Facts.LinesDeleted += deleted
		if f[2] != "" {
			p.Facts.Paths = append(p.Facts.Paths, f[2])
			continue
		}
		for range 2 { // the ends of a rename
			path, err := out.ReadString(0)
			if err != nil {
				return err
			}
			p.Facts.Paths = append(p.Facts.Paths, strings.TrimSuffix(path, "\x00"))
		}
		ends := p.Facts.Paths[len(p.Facts.Paths)-2:]
		p.renames[ends[0]] = ends[1]
	}
}

func copyDiff(to io.Writer, diff io.Reader) error {
	n, err := io.Copy(to, io.LimitReader(diff, gate.MaxPatch+1))
	if n > gate.MaxPatch {
		return tooLarge("the patch")
	}
	return err
}

func rejected(format string, args ...any) gate.Reason {
	return gate.Reasonf(gate.PatchRejected, format, args...)
}

func tooLarge(what string) gate.Reason {
	return rejected("%s is larger than the limit of %d MiB", what, gate.MaxPatch>>20).
		WithHint("keep generated files out of the change: list them in .gitignore, or in the policy's ignore_paths")
}

// Contents returns the names and then the whole new contents of every file
// that the patch writes. Unlike the diff, it shows binary files as they are.
func (p *Patch) Contents(ctx context.Context) (io.ReadCloser, error) {
	var names, ids strings.Builder
	for _, e := range p.edits {
		if e.mode != gate.ModeDeleted {
			names.WriteString(e.path + "\n")
			ids.WriteString(e.id + "\n")
		}
	}
	if ids.Len() == 0 {
		return io.NopCloser(strings.NewReader("")), nil
	}
	blobs := p.layout.root.repo.Output(ctx, strings.NewReader(ids.String()), "cat-file", "--buffer", "--batch=")
	return readCloser{io.MultiReader(strings.NewReader(names.String()), blobs), blobs}, nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// Subset returns the part of the patch whose paths match the globs, with any
// deletion that makes room for it.
func (p *Patch) Subset(ctx context.Context, globs []string) (_ *Patch, err error) {
	defer explain(ctx, &err)
	list := glob.New(globs)
	var written pathSet
	for _, path := range p.Facts.Written {
		if list.Admits(path) {
			written.add(path)
		}
	}
	edits := slices.DeleteFunc(slices.Clone(p.edits), func(e entry) bool {
		return !written.collides(e.path) && !list.Admits(e.path)
	})
	return p.layout.newPatch(ctx, edits, nil)
}

// Close removes the patch's file.
func (p *Patch) Close() { os.Remove(p.File) }
