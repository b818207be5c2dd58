package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// conversion turns files as a checkout has them into what "git add" would store,
// by the patched .gitattributes: line endings, encodings and $Id$. No filter is
// configured, so none runs. The files pass through a temporary work tree that
// holds nothing else.
type conversion struct {
	tree       *tree
	attributes []entry         // the .gitattributes files, with the patch
	paths      map[string]bool // the files to convert
	root       *os.Root        // nil when there are none
}

var converting = []string{"text", "eol", "crlf", "ident", "working-tree-encoding"}

func (t *tree) newConversion(ctx context.Context, edits []entry, from *contents) (*conversion, error) {
	c := &conversion{tree: t, paths: map[string]bool{}}
	changed := attributeFiles(edits)
	err := t.receive(ctx, changed, from, c) // git reads them from its objects
	if err != nil {
		return nil, err
	}
	if c.attributes, err = merge(attributeFiles(t.entries), changed); err != nil {
		return nil, err
	}
	var files []string
	for _, e := range edits {
		// On some file systems, another spelling would be read as an attributes file.
		misleads := slices.ContainsFunc(strings.Split(e.path, "/"), func(name string) bool {
			return name != ".gitattributes" && spells(name, ".gitattributes")
		})
		if isRegular(e.mode) && !misleads {
			files = append(files, e.path)
		}
	}
	now, err := t.repo.attributes(ctx, c.attributes, files, converting...)
	before := now
	if err == nil && len(changed) > 0 {
		before, err = t.repo.attributes(ctx, attributeFiles(t.entries), files, converting...)
	}
	if err != nil {
		return nil, err
	}
	var forced []*entry // git would even out the line endings of the whole file
	for i, e := range edits {
		set, converted := now[e.path]
		if !converted {
			continue
		}
		c.paths[e.path] = true
		if slices.Equal(set, before[e.path]) && !slices.ContainsFunc(set, leavesOldLines) {
			forced = append(forced, &edits[i])
		}
	}
	if err := c.keepCommittedCRLF(ctx, forced, from); err != nil || len(c.paths) == 0 {
		return c, err
	}
	dir, err := os.MkdirTemp(t.repo.Dir, "tree-")
	if err != nil {
		return nil, err
	}
	c.root, err = os.OpenRoot(dir)
	return c, err
}

// leavesOldLines reports whether, with this attribute, CRLF in a stored file
// is either kept by git itself or is no line ending at all.
func leavesOldLines(attribute string) bool {
	return attribute == "text=auto" || strings.HasPrefix(attribute, "working-tree-encoding=")
}

// keepCommittedCRLF takes the files that were committed with CRLF, against
// their attributes, out of the conversion. Only the lines that the agent
// changed are then changed in them.
func (c *conversion) keepCommittedCRLF(ctx context.Context, edits []*entry, from *contents) error {
	var committed []entry
	edits = slices.DeleteFunc(edits, func(e *entry) bool {
		old, _ := search(c.tree.entries, e.path)
		if !isRegular(old.mode) || !from.canMerge(old.size, e.size) {
			return true
		}
		committed = append(committed, old)
		return false
	})
	if len(edits) == 0 {
		return nil
	}
	stored := newFileReader()
	if err := stored.stored(ctx, c.tree, committed); err != nil {
		return err
	}
	edits = slices.DeleteFunc(edits, func(e *entry) bool { return !bytes.Contains(stored.contents[e.path], []byte("\r\n")) })
	var paths []string
	var want []gate.Change
	for _, e := range edits {
		paths = append(paths, e.path)
		want = append(want, e.change())
	}
	checkedOut, err := c.tree.read(ctx, paths)
	if err != nil {
		return err
	}
	left, err := from.load(ctx, want)
	if err != nil {
		return err
	}
	comparisons := make([]comparison, len(edits))
	for i := range edits {
		comparisons[i] = comparison{checkedOut[i].Data, left[i]}
	}
	hunks, err := c.tree.repo.compare(ctx, comparisons)
	if err != nil {
		return err
	}
	for i, e := range edits { // a checkout changes the ends of lines, but not their number
		from.rewrite(e, applyHunks(stored.contents[e.path], hunks[i]))
		delete(c.paths, e.path)
	}
	return nil
}

func (c *conversion) close() {
	if c.root != nil {
		c.root.Close()
		os.RemoveAll(c.root.Name())
	}
}

// add puts a file into the work tree.
func (c *conversion) add(name string, write func(io.Writer) error) error {
	if err := c.root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := c.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// run stores the added files, and sets the ids of their edits, which are sorted.
func (c *conversion) run(ctx context.Context, edits []entry) error {
	if c.root == nil {
		return nil
	}
	// For text=auto, git also looks at the line endings that a file had.
	index, err := merge(slices.DeleteFunc(slices.Clone(c.tree.entries), func(e entry) bool { return !c.paths[e.path] }), c.attributes)
	if err != nil {
		return err
	}
	g, done, err := c.tree.repo.indexOf(ctx, index)
	if err != nil {
		return err
	}
	defer done()
	g = g.InWorkTree(c.root.Name())
	if _, err := g.Pipe(ctx, git.NulTerminated(slices.Sorted(maps.Keys(c.paths))), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		if git.MachineFault(err) {
			return err
		}
		return rejected("the change does not fit .gitattributes: %v", err)
	}
	out, err := g.Run(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	stored := 0
	for _, record := range git.Records(out) {
		meta, name, _ := strings.Cut(record, "\t")
		if i, ok := slices.BinarySearchFunc(edits, entry{path: name}, byPath); ok && c.paths[name] {
			edits[i].id = strings.Fields(meta)[1]
			stored++
		}
	}
	if stored != len(c.paths) {
		return rejected("git does not accept %d of the changed paths", len(c.paths)-stored)
	}
	return nil
}
