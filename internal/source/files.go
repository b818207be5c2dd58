package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
)

// Read returns one file for each path, as a checkout of the commit has it. A
// path at which a room would have no file gives [gate.ModeDeleted].
func (s *Snapshot) Read(ctx context.Context, paths []string) (_ []gate.File, err error) {
	defer explain(ctx, &err)
	return s.root.read(ctx, paths)
}

// Read is [Snapshot.Read] for the full commit with the patch.
func (p *Patch) Read(ctx context.Context, paths []string) (_ []gate.File, err error) {
	defer explain(ctx, &err)
	patched := *p.layout.root
	if patched.entries, err = merge(patched.entries, p.edits); err != nil {
		return nil, err
	}
	return patched.read(ctx, paths)
}

func (t *tree) read(ctx context.Context, paths []string) ([]gate.File, error) {
	files := make([]gate.File, len(paths))
	wanted := map[*tree][]entry{}
	for i, path := range paths {
		files[i] = gate.File{Path: path, Mode: gate.ModeDeleted}
		holder, name := t.holder(path)
		if e, ok := search(holder.entries, name); ok && !e.excluded && e.mode != modeSubmodule {
			files[i].Mode = e.mode
			wanted[holder] = append(wanted[holder], e)
		}
	}
	r := newFileReader()
	for holder, entries := range wanted {
		if err := r.checkedOut(ctx, holder, entries); err != nil {
			return nil, err
		}
	}
	for i, path := range paths {
		files[i].Data = r.contents[path]
	}
	return files, nil
}

// fileReader reads files into memory, up to a total size.
type fileReader struct {
	left     int64
	contents map[string][]byte // by the path from the root
}

func newFileReader() *fileReader {
	return &fileReader{left: gate.MaxPatch, contents: map[string][]byte{}}
}

func (r *fileReader) add(path string, size int64, content io.Reader) error {
	if r.left -= size; r.left < 0 {
		return tooMuchToRead(path)
	}
	r.contents[path] = make([]byte, size)
	_, err := io.ReadFull(content, r.contents[path])
	return err
}

func tooMuchToRead(path string) gate.Reason {
	return gate.Reasonf(gate.BadSource, "with %s, the files to be read hold more than the limit of %d MiB", path, gate.MaxPatch>>20).
		WithHint("leave large files out of the tests block's paths")
}

// stored reads files as git stores them.
func (r *fileReader) stored(ctx context.Context, t *tree, entries []entry) error {
	var ids strings.Builder
	for _, e := range entries {
		ids.WriteString(e.id + "\n")
	}
	out := t.repo.Output(ctx, strings.NewReader(ids.String()), "cat-file", "--buffer", "--batch=%(objectsize)")
	defer out.Close()
	blobs := bufio.NewReaderSize(out, 64<<10)
	for _, e := range entries {
		var size int64
		if _, err := fmt.Fscanln(blobs, &size); err != nil {
			return fmt.Errorf("read %s: %w", t.prefix+e.path, err)
		}
		if err := r.add(t.prefix+e.path, size, blobs); err != nil {
			return err
		}
		if _, err := blobs.Discard(len("\n")); err != nil {
			return err
		}
	}
	return nil
}

// checkedOut reads files with the line endings and encodings that the tree's
// .gitattributes give them.
func (r *fileReader) checkedOut(ctx context.Context, t *tree, entries []entry) error {
	attributes := attributeFiles(t.entries)
	if len(attributes) == 0 {
		return r.stored(ctx, t, entries)
	}
	var names []string
	var total int64
	for _, e := range entries {
		if total += e.size; total > r.left {
			return tooMuchToRead(t.prefix + e.path)
		}
		names = append(names, e.path)
	}
	g, done, err := t.repo.indexOf(ctx, slices.Compact(slices.SortedFunc(slices.Values(append(attributes, entries...)), byPath)))
	if err != nil {
		return err
	}
	defer done()
	dir, err := os.MkdirTemp(t.repo.Dir, "tree-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return g.CheckOut(ctx, dir, names, func(name string, content *os.File) error {
		info, err := content.Stat()
		if err != nil {
			return err
		}
		return r.add(t.prefix+name, info.Size(), content)
	})
}
