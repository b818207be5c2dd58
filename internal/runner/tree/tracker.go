//go:build linux

// Package tree finds what an agent changed in a checkout. Git never opens that
// tree, since a repository can make git run programs, hang, or hide files.
package tree

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// hashBudget bounds the new bytes that one look at a tree reads. It is more
// than a patch may hold, because a renamed file costs the patch nothing.
const hashBudget = 4 * gate.MaxPatch

// Tracker follows one checkout. It is not safe for concurrent use.
type Tracker struct {
	root    *os.File
	newHash func() hash.Hash
	buffer  []byte

	pristine    map[string]stamp     // the commit's files and folders
	gitignores  map[string]glob.List // the commit's, by folder
	ignorePaths glob.List

	// What was there when the agent started, where that is not pristine.
	left    map[string]leftover
	missing map[string]bool
	ignored map[string]bool
}

// leftover is something that setup or a red check made or changed.
type leftover struct {
	stamp
	blob string
}

// Track records a fresh checkout of commit. It takes over root.
func Track(ctx context.Context, root *os.File, commit string, ignorePaths []string) (*Tracker, error) {
	t := &Tracker{
		root: root, newHash: sha1.New, buffer: make([]byte, 64<<10),
		pristine: map[string]stamp{}, gitignores: map[string]glob.List{}, ignorePaths: glob.New(ignorePaths),
	}
	if len(commit) == 2*sha256.Size {
		t.newHash = sha256.New
	}
	return t, t.walk(ctx, func(e entry) error {
		t.pristine[e.path] = e.stamp
		if dir, name := path.Split(e.path); name == ".gitignore" && !e.isDir() && e.mode != gate.ModeSymlink {
			var text bytes.Buffer
			if err := t.copyTo(&text, e); err != nil {
				return err
			}
			t.gitignores[dir] = glob.Parse(text.String())
		}
		return nil
	})
}

// Close lets go of the checkout.
func (t *Tracker) Close() { t.root.Close() }

// walk visits the tree, and returns once the clock has passed every ctime in
// it, so that any later write gives a file a different stamp.
func (t *Tracker) walk(ctx context.Context, visit func(entry) error) error {
	var newest int64
	err := walk(ctx, int(t.root.Fd()), ".", "", func(e entry) error {
		newest = max(newest, e.ctime)
		return visit(e)
	})
	for range 50 {
		var now unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil || now.Nano() > newest {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return err
}

// gitIgnores reports whether the commit's rules ignore the path or a folder above it.
func (t *Tracker) gitIgnores(name string, isDir bool) bool {
	for dir := name; dir != ""; {
		dir, _ = path.Split(strings.TrimSuffix(dir, "/"))
		if selected, decided := t.gitignores[dir].Decide(name[len(dir):], isDir); decided {
			if selected {
				return true
			}
			break
		}
	}
	parent := path.Dir(name)
	return parent != "." && t.gitIgnores(parent, true)
}

func (t *Tracker) policyIgnores(name string, isDir bool) bool {
	selected, _ := t.ignorePaths.Decide(name, isDir)
	parent := path.Dir(name)
	return selected || parent != "." && t.policyIgnores(parent, true)
}

// survey visits what is not pristine and could be in a patch. It returns the
// commit's files that are gone, and the new paths that the commit ignores.
func (t *Tracker) survey(ctx context.Context, visit func(entry) error) (missing, ignored map[string]bool, err error) {
	missing, ignored = make(map[string]bool, len(t.pristine)), map[string]bool{}
	for name, was := range t.pristine {
		if was.mode != 0 {
			missing[name] = true
		}
	}
	err = t.walk(ctx, func(e entry) error {
		was, tracked := t.pristine[e.path]
		switch {
		case tracked && (was.mode == 0) == e.isDir():
			delete(missing, e.path)
			if was == e.stamp {
				return nil
			}
		case t.policyIgnores(e.path, e.isDir()):
			return fs.SkipDir
		case t.gitIgnores(e.path, e.isDir()):
			ignored[e.path] = true
			return fs.SkipDir
		}
		return visit(e)
	})
	return missing, ignored, err
}

// hasher returns a function that gives an entry's blob id, or "" once the
// budget is spent. A file of the commit's size is free: it was sent.
func (t *Tracker) hasher() func(entry) (string, error) {
	var spent int64
	return func(e entry) (string, error) {
		if e.size != t.pristine[e.path].size {
			if e.size > hashBudget-spent {
				return "", nil
			}
			spent += e.size
		}
		return t.blob(e)
	}
}

// Mark records the tree as the agent finds it.
func (t *Tracker) Mark(ctx context.Context) (err error) {
	t.left = map[string]leftover{}
	blobOf := t.hasher()
	t.missing, t.ignored, err = t.survey(ctx, func(e entry) error {
		if !e.isDir() {
			blob, _ := blobOf(e) // without one, its stamp alone tells whether the agent touched it
			t.left[e.path] = leftover{e.stamp, blob}
		} else if !e.readable() {
			t.left[e.path] = leftover{stamp: e.stamp}
			return fs.SkipDir
		}
		return nil
	})
	return err
}

// Changes returns the paths that changed since Mark, and the new ones that the
// commit ignores. Nothing may be running in the tree.
func (t *Tracker) Changes(ctx context.Context) (changes []gate.Change, ignored []string, err error) {
	blobOf := t.hasher()
	missing, nowIgnored, err := t.survey(ctx, func(e entry) error {
		before, wasLeft := t.left[e.path]
		if wasLeft && before.stamp == e.stamp {
			return fs.SkipDir
		}
		if e.isDir() {
			return nil
		}
		blob, err := blobOf(e)
		if err == nil && (blob == "" || blob != before.blob || e.mode != before.mode) {
			changes = append(changes, gate.Change{Path: []byte(e.path), Mode: e.mode, Size: e.size, Blob: blob})
		}
		return err
	})
	for name := range missing {
		if !t.missing[name] {
			changes = append(changes, gate.Change{Path: []byte(name), Mode: gate.ModeDeleted})
		}
	}
	for name := range nowIgnored {
		if !t.ignored[name] {
			ignored = append(ignored, name)
		}
	}
	slices.SortFunc(changes, func(a, b gate.Change) int { return bytes.Compare(a.Path, b.Path) })
	slices.Sort(ignored)
	return changes, ignored, err
}
