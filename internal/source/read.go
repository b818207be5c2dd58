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
	"gatekeeper/internal/git"
	"gatekeeper/internal/glob"
)

// proposal is a diff that is yet to be applied.
type proposal struct {
	name    string // for messages
	file    *os.File
	empty   bool
	refSHA  string   // the commit that it came from, if any
	options []string // of git apply
	hint    string   // for when it does not apply
}

// ReadPatch applies an existing change to the commit, away from any work tree,
// and returns it in canonical form.
func (s *Snapshot) ReadPatch(ctx context.Context, p gate.Patch) (_ *Patch, err error) {
	defer explain(ctx, &err)
	return s.full.readProposal(ctx, func(d *proposal) error {
		if p.File != "" {
			return d.readFile(p.File)
		}
		return d.readRef(ctx, s.root, p.Ref)
	})
}

// ReadDiff is ReadPatch for the text of a hidden_patch. That is a part of the
// gate and not of the change, so one that does not apply is [gate.BadConfig].
func (s *Snapshot) ReadDiff(ctx context.Context, text string) (_ *Patch, err error) {
	defer explain(ctx, &err)
	p, err := s.full.readProposal(ctx, func(d *proposal) error {
		d.name = "hidden_patch"
		return d.readText(strings.NewReader(text))
	})
	if reason, ok := errors.AsType[gate.Reason](err); ok && reason.Code == gate.PatchRejected {
		reason.Code = gate.BadConfig
		return nil, reason.WithHint(`make it against that commit, with paths from the repository's root; ` +
			`"git diff --output=FILE" does so, and also keeps the CRLF of files that have it`)
	}
	return p, err
}

// readProposal makes a patch of the diff that fill puts into a new proposal.
func (l *layout) readProposal(ctx context.Context, fill func(*proposal) error) (_ *Patch, err error) {
	d := &proposal{}
	if d.file, err = os.CreateTemp(l.store.dir, "proposal-"); err != nil {
		return nil, err
	}
	defer os.Remove(d.file.Name())
	defer d.file.Close()
	if err := fill(d); err != nil {
		return nil, err
	}
	p, err := l.applyProposal(ctx, d)
	if err != nil {
		return nil, err
	}
	p.RefSHA = d.refSHA
	return p, nil
}

func (l *layout) applyProposal(ctx context.Context, d *proposal) (*Patch, error) {
	if d.empty {
		return l.newPatch(ctx, nil, nil)
	}

	edits, err := d.apply(ctx, l.root, l.root.entries)
	if err != nil {
		return nil, err
	}
	var unportable, skip []string
	edits = slices.DeleteFunc(edits, func(e entry) bool {
		if l.portable(e) {
			return false
		}
		unportable = append(unportable, e.path)
		skip = append(skip, "--exclude="+glob.Escape(e.path))
		return true
	})
	// A diff can rename or copy an excluded file, and so bring its bytes into a
	// room. The rest of the diff must therefore apply without those files.
	if sent := l.root.sentEntries(); len(sent) < len(l.root.entries) && len(edits) > 0 {
		if _, err := d.apply(ctx, l.root, sent, skip...); git.MachineFault(err) {
			return nil, err
		} else if err != nil && len(unportable) > 0 && ctx.Err() == nil {
			edits = nil
		} else if err != nil {
			return nil, gate.ReasonOf(err, gate.BadSource).WithHint("it copies a file that the source block excludes")
		}
	}
	return l.newPatch(ctx, edits, unportable)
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
	if _, err := g.Pipe(ctx, d.file, slices.Concat([]string{"apply", "--cached", "--whitespace=nowarn"}, d.options, options)...); err != nil {
		if git.MachineFault(err) {
			return nil, err
		}
		return nil, rejected("%s does not apply to commit %.12s: %v", d.name, t.commit, err).WithHint("%s", d.hint)
	}
	out, err := g.Run(ctx, "diff-index", "--cached", "--raw", "-z", "--no-renames", "--ignore-submodules=none", t.commit)
	if err != nil {
		return nil, err
	}
	var edits []entry
	for record := range slices.Chunk(git.Records(out), 2) {
		f := strings.Fields(record[0]) // old mode, new mode, old id, new id, status
		edits = append(edits, entry{path: record[1], mode: parseMode(f[1]), id: f[3]})
	}
	return edits, nil
}

// readRef takes what ref adds since it left the tree's commit.
func (d *proposal) readRef(ctx context.Context, t *tree, ref string) error {
	d.name = "the change on " + ref
	d.hint = "rebase it onto that commit, or merge that commit into it"
	tip, err := t.repo.resolve(ctx, ref)
	if err != nil {
		return err
	}
	d.refSHA = tip.ID
	base, err := t.repo.origin.mergeBase(ctx, t.commit, tip.ID)
	if err != nil {
		return err
	}
	if base != t.commit {
		d.options = []string{"--3way"}
	}
	err = t.repo.diff(ctx, base, tip.ID, nil, func(diff *bufio.Reader) error {
		if _, err := diff.Peek(1); err != nil {
			d.empty = errors.Is(err, io.EOF)
		}
		return copyDiff(d.file, diff)
	})
	if failure, ok := errors.AsType[*git.Error](err); ok && !git.MachineFault(err) {
		return lacksObjects(t.repo, tip.ID, failure.Error())
	}
	return err
}

func unreadable(err error) error {
	return gate.Reasonf(gate.BadSource, "cannot read the patch: %v", err).WithHint("the patch's file is a path from the gate file's folder")
}

func (d *proposal) readFile(path string) error {
	d.name = "the patch " + path
	file, err := os.Open(path)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > gate.MaxPatch {
		return tooLarge(d.name)
	}
	return d.readText(file)
}

// readText takes a diff as an editor or a shell may have saved it.
func (d *proposal) readText(text io.Reader) (err error) {
	d.hint = "make it against that commit with \"git diff\" or \"git format-patch\", or set sha in the source block"
	limited := &io.LimitedReader{R: text, N: gate.MaxPatch + 1} // a pipe has no size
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
