//go:build linux

package tree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// checkpoint is the tree as setup left it, before the first red run.
type checkpoint struct {
	state
	gitFiles map[string]leftover // the index and HEAD of each repository
}

// Checkpoint makes the last Mark the state that Undo goes back to.
func (t *Tracker) Checkpoint() {
	t.checkpoint = &checkpoint{state: t.marked, gitFiles: map[string]leftover{}}
	for _, c := range t.Checkouts {
		for _, name := range []string{"index", "HEAD"} {
			name = path.Join(c.Path, ".git", name)
			_ = t.at(name, func(e entry) (err error) { // setup may have removed it
				if e.mode == gate.ModeFile && e.size <= maxKept {
					kept := leftover{stamp: e.stamp, kept: true}
					if kept.content, err = t.read(e); err == nil {
						t.checkpoint.gitFiles[name] = kept
					}
				}
				return err
			})
		}
	}
}

// HasCheckpoint reports whether Undo has a state to go back to.
func (t *Tracker) HasCheckpoint() bool { return t.checkpoint != nil }

// Undo takes back what was written since Checkpoint: it removes new files,
// and puts tracked ones back. It leaves alone what is ignored, and the files
// and folders that setup made, which a server may be using.
//
// It returns the files that need the commit's content, which the caller hands
// to Restore. If it reports a change, the caller must call Mark again.
func (t *Tracker) Undo(ctx context.Context) (fromCommit []string, changed bool, err error) {
	then := t.checkpoint
	t.checkpoint = nil
	if err := t.Mark(ctx); err != nil {
		return nil, false, err
	}
	var damaged []string
	for name, now := range t.marked.left {
		before, wasLeft := then.left[name]
		switch {
		case t.pristine[name].mode != 0 && !then.missing[name]:
			if !wasLeft || !before.same(now) {
				damaged = append(damaged, name)
			}
		case t.isCommitFolder(name) && now.mode == 0: // only what is in it has changed
		case !wasLeft && t.isCommitFolder(path.Dir(name)):
			_ = t.root.RemoveAll(name) // what stays is marked, and so stays out of the patch
			changed = true
		}
	}
	for name := range t.marked.missing {
		if !then.missing[name] {
			damaged = append(damaged, name)
		}
	}
	slices.Sort(damaged)
	for _, name := range slices.Compact(damaged) {
		if before, wasLeft := then.left[name]; !wasLeft {
			fromCommit = append(fromCommit, name)
		} else if before.kept {
			err = errors.Join(err, t.write(name, before.mode, bytes.NewReader(before.content)))
		}
	}
	for name, before := range then.gitFiles {
		err = errors.Join(err, t.restoreGitFile(name, before))
	}
	return fromCommit, changed || len(damaged) > 0, err
}

func (t *Tracker) isCommitFolder(name string) bool {
	was, tracked := t.pristine[name]
	return name == "." || tracked && was.mode == 0
}

// restoreGitFile also restores the time, by which git knows which entries of
// an index it cannot trust.
func (t *Tracker) restoreGitFile(name string, before leftover) error {
	changed := false
	_ = t.at(name, func(e entry) error { // if it is gone, so is the repository
		changed = e.stamp != before.stamp
		return nil
	})
	if !changed {
		return nil
	}
	if err := t.write(name, before.mode, bytes.NewReader(before.content)); err != nil {
		return err
	}
	return t.root.Chtimes(name, time.Time{}, time.Unix(0, before.mtime))
}

// Restore puts back a file of the commit, given its content as it was checked out.
func (t *Tracker) Restore(name string, content io.Reader) error {
	if err := t.write(name, t.pristine[name].mode, content); err != nil {
		return err
	}
	return t.at(name, func(e entry) error {
		t.pristine[name] = e.stamp
		return nil
	})
}

func (t *Tracker) write(name string, mode gate.Mode, content io.Reader) error {
	if err := errors.Join(t.root.RemoveAll(name), t.root.MkdirAll(path.Dir(name), 0o755)); err != nil {
		return err
	}
	if mode == gate.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, unix.PathMax))
		if err != nil {
			return err
		}
		return t.root.Symlink(string(target), name)
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, os.FileMode(mode).Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
