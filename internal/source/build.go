package source

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// Fetch returns the contents of the wanted files back to back, Size bytes of
// each. A symbolic link's content is its target.
type Fetch = func(ctx context.Context, want []gate.Change) (io.ReadCloser, error)

// BuildPatch makes the patch from the runner's report of what the agent
// changed. It trusts neither the report nor what fetch returns. An error of
// fetch's own is returned as it is.
func (s *Snapshot) BuildPatch(ctx context.Context, changes []gate.Change, fetch Fetch) (*Patch, error) {
	p, err := s.buildPatch(ctx, changes, fetch)
	if failure, ok := errors.AsType[fetchError](err); ok {
		return nil, failure.error
	}
	explain(ctx, &err)
	return p, err
}

// fetchError is a failure of the connection to the runner, not of the change.
type fetchError struct{ error }

func (s *Snapshot) buildPatch(ctx context.Context, report []gate.Change, fetch Fetch) (*Patch, error) {
	changes, bySetup := splitReport(report)
	changes, warnings := s.withoutHidden(changes)
	edits, unportable, err := s.editsOf(changes)
	if err != nil {
		return nil, err
	}
	if _, err := merge(s.root.entries, edits); err != nil {
		return nil, err
	}
	from := &contents{fetch: fetch, rewritten: map[string][]byte{}}
	if err := bySetup.takeOut(ctx, s.root, edits, from); err != nil {
		return nil, err
	}
	conversion, err := s.root.newConversion(ctx, edits, from)
	if err != nil {
		return nil, err
	}
	defer conversion.close()
	if err := s.root.receive(ctx, edits, from, conversion); err != nil {
		return nil, err
	}
	if err := conversion.run(ctx, edits); err != nil {
		return nil, err
	}
	p, err := s.full.newPatch(ctx, edits, unportable)
	if err != nil {
		return nil, err
	}
	p.Warnings = append(warnings, bySetup.warnings(p)...)
	return p, nil
}

// editsOf checks the report, and keeps what differs from the commit, sorted.
func (l *layout) editsOf(changes []gate.Change) (edits []entry, unportable []string, err error) {
	for _, c := range changes {
		e := entry{path: string(c.Path), id: c.Blob, size: c.Size, mode: c.Mode}
		if err := checkPath(e.path); err != nil {
			return nil, nil, rejected("the change cannot be a patch: %v", err)
		}
		if l.root.unchanged(e) {
			continue
		}
		if !l.portable(e) {
			unportable = append(unportable, e.path)
			continue
		}
		switch {
		case e.mode == gate.ModeDeleted:
		case e.mode != gate.ModeFile && e.mode != gate.ModeExecutable && e.mode != gate.ModeSymlink:
			return nil, nil, rejected("%q has the mode %o, which a patch cannot carry", e.path, e.mode)
		case e.id == "":
			return nil, nil, tooLarge(fmt.Sprintf("%q", e.path))
		case !git.IsObjectID(e.id) || len(e.id) != len(l.root.commit) || e.size < 0:
			return nil, nil, rejected("the report of %q has no valid id and size", e.path)
		}
		edits = append(edits, e)
	}
	slices.SortFunc(edits, byPath)
	for i := 1; i < len(edits); i++ {
		if edits[i].path == edits[i-1].path {
			return nil, nil, rejected("%q is reported twice", edits[i].path)
		}
	}
	return edits, unportable, nil
}

// wanted lists the files whose contents must be fetched. Only a blob that the
// room was sent counts as known: naming an excluded one must not bring it in.
func (t *tree) wanted(edits []entry, conversion *conversion) ([]gate.Change, error) {
	known := map[string]bool{}
	for _, e := range edits {
		known[e.id] = false
	}
	for _, e := range t.entries {
		if _, asked := known[e.id]; asked && !e.excluded && e.mode != modeSubmodule {
			known[e.id] = true
		}
	}
	var want []gate.Change
	var total int64
	for _, e := range edits {
		if e.mode == gate.ModeDeleted {
			continue
		}
		if !conversion.paths[e.path] {
			if known[e.id] {
				continue
			}
			known[e.id] = true
		}
		if e.size > gate.MaxPatch-total {
			largest := slices.MaxFunc(edits, func(a, b entry) int { return cmp.Compare(a.size, b.size) })
			return nil, tooLarge(fmt.Sprintf("the change, whose largest file is %q,", largest.path))
		}
		total += e.size
		want = append(want, e.change())
	}
	return want, nil
}

// receive stores the edits' contents as blobs, or hands them to the conversion.
func (t *tree) receive(ctx context.Context, edits []entry, from *contents, conversion *conversion) error {
	want, err := t.wanted(edits, conversion)
	if err != nil || len(want) == 0 {
		return err
	}
	stream, err := from.open(ctx, want)
	if err != nil {
		return err
	}
	defer stream.Close()
	r, w := io.Pipe()
	imported := make(chan error, 1)
	go func() {
		err := t.repo.Stream(ctx, r, nil, "fast-import", "--quiet", "--depth=0", "--big-file-threshold=1m")
		r.CloseWithError(err)
		imported <- err
	}()
	in, blobs := bufio.NewReaderSize(stream, 64<<10), bufio.NewWriterSize(w, 64<<10)
	buffer := make([]byte, 64<<10)
	for _, c := range want {
		write := func(to io.Writer) error { return copyBlob(to, in, c, buffer) }
		if conversion.paths[string(c.Path)] {
			err = conversion.add(string(c.Path), write)
		} else {
			fmt.Fprintf(blobs, "blob\ndata %d\n", c.Size)
			err = write(blobs)
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = blobs.Flush()
	}
	w.Close()
	return cmp.Or(err, <-imported)
}

// copyBlob copies one file's content, and checks it against its reported id.
func copyBlob(to io.Writer, from io.Reader, c gate.Change, buffer []byte) error {
	hash := newBlobHash(c.Blob, c.Size)
	for left := c.Size; left > 0; {
		chunk := buffer[:min(left, int64(len(buffer)))]
		if _, err := io.ReadFull(from, chunk); err != nil {
			return fetchError{fmt.Errorf("receive %q: %w", c.Path, err)}
		}
		hash.Write(chunk)
		if _, err := to.Write(chunk); err != nil {
			return err
		}
		left -= int64(len(chunk))
	}
	if hex.EncodeToString(hash.Sum(nil)) != c.Blob {
		return rejected("the content of %q is not what was reported", c.Path)
	}
	return nil
}
