package source

import (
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

// conversion turns files as a checkout has them into what git stores, by the
// commit's own .gitattributes: line endings, encodings and $Id$. No filter is
// configured, so none runs. The files pass through a temporary work tree that
// holds nothing else.
type conversion struct {
	tree  *tree
	paths map[string]bool // the files to convert
	root  *os.Root        // nil when there are none
}

func (t *tree) newConversion(ctx context.Context, edits []entry) (*conversion, error) {
	var files []string
	for _, e := range edits {
		// An attributes file in the work tree would take the place of the commit's.
		steers := slices.ContainsFunc(strings.Split(e.path, "/"), func(name string) bool { return spells(name, ".gitattributes") })
		if (e.mode == gate.ModeFile || e.mode == gate.ModeExecutable) && !steers {
			files = append(files, e.path)
		}
	}
	attributes, err := t.attributes(ctx, files, "text", "eol", "crlf", "ident", "working-tree-encoding")
	c := &conversion{tree: t, paths: map[string]bool{}}
	if err != nil || len(attributes) == 0 {
		return c, err
	}
	for file := range attributes {
		c.paths[file] = true
	}
	dir, err := os.MkdirTemp(t.repo.Dir, "tree-")
	if err != nil {
		return nil, err
	}
	c.root, err = os.OpenRoot(dir)
	return c, err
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
	g, done, err := c.tree.repo.indexOf(ctx, slices.DeleteFunc(slices.Clone(c.tree.entries), func(e entry) bool {
		return !c.paths[e.path] && (e.excluded || path.Base(e.path) != ".gitattributes")
	}))
	if err != nil {
		return err
	}
	defer done()
	g = g.InWorkTree(c.root.Name())
	if _, err := g.Pipe(ctx, git.NulTerminated(slices.Sorted(maps.Keys(c.paths))), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		if git.MachineFault(err) {
			return err
		}
		return rejected("the change does not fit the commit's .gitattributes: %v", err)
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
