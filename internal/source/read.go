package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gatekeeper/internal/gate"
)

// proposal is a diff that is yet to be applied.
type proposal struct {
	name    string // for messages
	file    *os.File
	empty   bool
	options []string // of git apply
	hint    string   // for when it does not apply
}

// ReadPatch applies an existing change to the commit, away from any work tree,
// and returns it in canonical form.
func (s *Snapshot) ReadPatch(ctx context.Context, p gate.Patch) (_ *Patch, err error) {
	defer explain(ctx, &err)
	d := &proposal{}
	if d.file, err = os.CreateTemp(s.store.dir, "proposal-"); err != nil {
		return nil, err
	}
	defer os.Remove(d.file.Name())
	defer d.file.Close()
	if p.File != "" {
		err = d.readFile(p.File)
	} else {
		err = d.readRef(ctx, s.root, p.Ref)
	}
	if err != nil {
		return nil, err
	}
	if d.empty {
		return s.newPatch(ctx, nil, nil)
	}

	edits, err := d.apply(ctx, s.root, s.root.entries)
	if err != nil {
		return nil, err
	}
	var unportable, skip []string
	edits = slices.DeleteFunc(edits, func(e entry) bool {
		if s.portable(e) {
			return false
		}
		unportable = append(unportable, e.path)
		skip = append(skip, "--exclude="+patternFor(e.path)[1:])
		return true
	})
	// A diff can rename or copy an excluded file, and so bring its bytes into a
	// room. The rest of the diff must therefore apply without those files.
	if sent := s.root.sentEntries(); len(sent) < len(s.root.entries) && len(edits) > 0 {
		if _, err := d.apply(ctx, s.root, sent, skip...); err != nil && len(unportable) > 0 && ctx.Err() == nil {
			edits = nil
		} else if err != nil {
			return nil, gate.ReasonOf(err, gate.BadSource).WithHint("it copies a file that the source block excludes")
		}
	}
	return s.newPatch(ctx, edits, unportable)
}

// apply returns the edits that the diff makes to a tree of the given entries.
func (d *proposal) apply(ctx context.Context, t *tree, entries []entry, options ...string) ([]entry, error) {
	g, done, err := t.repo.indexOf(ctx, entries)
	if err != nil {
		return nil, err
	}
	defer done()
	if _, err := d.file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	if _, err := g.pipe(ctx, d.file, slices.Concat([]string{"apply", "--cached", "--whitespace=nowarn"}, d.options, options)...); err != nil {
		return nil, rejected("%s does not apply to commit %.12s: %v", d.name, t.commit, err).WithHint("%s", d.hint)
	}
	out, err := g.run(ctx, "diff-index", "--cached", "--raw", "-z", "--no-renames", "--ignore-submodules=none", t.commit)
	if err != nil {
		return nil, err
	}
	var edits []entry
	for record := range slices.Chunk(records(out), 2) {
		f := strings.Fields(record[0]) // old mode, new mode, old id, new id, status
		edits = append(edits, entry{path: record[1], mode: parseMode(f[1]), id: f[3]})
	}
	return edits, nil
}

// readRef takes what ref adds since it left the tree's commit.
func (d *proposal) readRef(ctx context.Context, t *tree, ref string) error {
	d.name, d.hint = "the change on "+ref, "rebase it onto that commit, or merge that commit into it"
	tip, err := t.repo.resolve(ctx, ref)
	if err != nil {
		return err
	}
	base, err := t.repo.origin.mergeBase(ctx, t.commit, tip)
	if err != nil {
		return err
	}
	if base != t.commit {
		d.options = []string{"--3way"}
	}
	err = t.repo.diff(ctx, base, tip, nil, func(diff *bufio.Reader) error {
		if _, err := diff.Peek(1); err != nil {
			d.empty = errors.Is(err, io.EOF)
		}
		return copyDiff(d.file, diff)
	})
	if failure, ok := errors.AsType[*gitError](err); ok {
		return lacksObjects(t.repo, tip, failure.Error())
	}
	return err
}

// readFile takes a diff as an editor or a shell may have saved it.
func (d *proposal) readFile(path string) error {
	d.name, d.hint = "the patch "+path, "make it against that commit with \"git diff\" or \"git format-patch\", or set sha in the source block"
	unreadable := func(err error) error {
		return gate.Reasonf(gate.BadSource, "cannot read the patch: %v", err).WithHint("the patch's file is a path from the gate file's folder")
	}
	file, err := os.Open(path)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > gate.MaxPatch {
		return tooLarge(d.name)
	}
	limited := &io.LimitedReader{R: file, N: gate.MaxPatch + 1} // a pipe has no size
	in := bufio.NewReaderSize(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)), 64<<10)
	out := bufio.NewWriterSize(d.file, 64<<10)

	// The first line is never a file's content, so its ending is the editor's.
	start, _ := in.Peek(in.Size())
	first, _, _ := bytes.Cut(start, []byte("\n"))
	crlf := bytes.HasSuffix(first, []byte("\r"))
	if crlf {
		d.hint = "it was saved with CRLF line endings, which are read as LF; if the files that it changes have CRLF themselves, " +
			"write it with \"git diff --output=FILE\". Otherwise " + d.hint
	}
	d.empty = true
	for err == nil {
		var line []byte
		line, err = in.ReadBytes('\n')
		if crlf {
			line = append(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), '\n')
		}
		d.empty = d.empty && len(bytes.TrimSpace(line)) == 0
		_, _ = out.Write(line) // Flush reports it
	}
	if !errors.Is(err, io.EOF) {
		return unreadable(err)
	}
	if limited.N == 0 {
		return tooLarge(d.name)
	}
	// The last line needs its newline, and a binary hunk an empty line after it.
	_, _ = out.WriteString("\n\n")
	return out.Flush()
}
