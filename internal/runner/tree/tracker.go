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
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// hashBudget bounds the new bytes that one look at a tree reads. It is more
// than a patch may hold, because a renamed file costs the patch nothing.
const hashBudget = 4 * gate.MaxPatch

// The content of tracked files that setup changed is kept in memory, up to
// these sizes for one file and for all.
const (
	maxKeptFile = 8 << 20
	maxKept     = 64 << 20
)

// Tracker follows one checkout. It is not safe for concurrent use.
type Tracker struct {
	Checkouts []gate.Checkout // the root first

	root    *os.Root
	top     *os.File // the same folder
	newHash func() hash.Hash
	buffer  []byte

	pristine    map[string]stamp     // the commit's files and folders
	gitignores  map[string]glob.List // the commit's, by folder
	ignorePaths glob.List

	marked     state
	checkpoint *checkpoint
}

// state is how the tree differed from the commit at a Mark.
type state struct {
	left    map[string]leftover
	missing map[string]bool
	ignored map[string]bool
	time    int64 // all that is written later has a later ctime
}

// leftover is something that a command before the agent made or changed.
type leftover struct {
	stamp
	blob    string
	kept    bool
	content []byte
}

func (l leftover) same(other leftover) bool {
	return l.stamp == other.stamp || l.blob != "" && l.blob == other.blob && l.mode == other.mode
}

// Track records a fresh checkout.
func Track(ctx context.Context, root *os.Root, checkouts []gate.Checkout, ignorePaths []string) (*Tracker, error) {
	top, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	t := &Tracker{
		Checkouts: checkouts, root: root, top: top, newHash: sha1.New, buffer: make([]byte, 64<<10),
		pristine: map[string]stamp{}, gitignores: map[string]glob.List{}, ignorePaths: glob.New(ignorePaths),
	}
	if len(checkouts[0].Commit) == 2*sha256.Size {
		t.newHash = sha256.New
	}
	err = t.walk(ctx, func(e entry) error {
		t.pristine[e.path] = e.stamp
		dir, name := path.Split(e.path)
		if name != ignoreFile || e.isDir() || e.mode == gate.ModeSymlink {
			return nil
		}
		text, err := t.read(e)
		t.gitignores[dir] = glob.Parse(string(text))
		return err
	})
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close lets go of the checkout.
func (t *Tracker) Close() { t.top.Close() }

// walk visits the tree, and returns once the clock has passed every ctime in
// it, so that any later write gives a file a different stamp.
func (t *Tracker) walk(ctx context.Context, visit func(entry) error) error {
	var newest int64
	err := walk(ctx, int(t.top.Fd()), ".", "", 0, func(e entry) error {
		newest = max(newest, e.ctime)
		return visit(e)
	})
	waitPast(newest)
	return err
}

// waitPast waits until the clock that gives files their times has passed a time.
func waitPast(nanoseconds int64) {
	for range 50 {
		var now unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil || now.Nano() > nanoseconds {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// survey visits what is not pristine and could be in a patch. It returns the
// commit's files that are gone, and the new paths that git ignores.
func (t *Tracker) survey(ctx context.Context, afterAgent bool, visit func(entry) error) (missing, ignored map[string]bool, err error) {
	missing = make(map[string]bool, len(t.pristine))
	ignored = map[string]bool{}
	for name, was := range t.pristine {
		if was.mode != 0 {
			missing[name] = true
		}
	}
	scopes := t.newScopes(afterAgent)
	err = t.walk(ctx, func(e entry) error {
		in, err := scopes.of(e)
		if err != nil {
			return err
		}
		was, tracked := t.pristine[e.path]
		switch {
		case tracked && (was.mode == 0) == e.isDir():
			delete(missing, e.path)
		case in.policy.ignores(e):
			return fs.SkipDir
		case in.gitIgnores(e):
			if !in.ignoredAtMark || !afterAgent {
				ignored[e.path] = true
			}
			return fs.SkipDir
		case afterAgent && !e.isDir() && t.predatesMark(&in, e):
			return nil
		}
		if e.isDir() {
			scopes.enter(e)
		}
		if was == e.stamp {
			return nil
		}
		return visit(e)
	})
	return missing, ignored, err
}

// predatesMark reports whether a file was there before the agent, but was
// ignored then. Mark does not look into what is ignored, so the time must tell.
func (t *Tracker) predatesMark(in *scope, e entry) bool {
	return (in.ignoredAtMark || t.marked.ignored[e.path]) && e.ctime <= t.marked.time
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

// Mark records the tree as the next command finds it.
func (t *Tracker) Mark(ctx context.Context) (err error) {
	now := state{left: map[string]leftover{}}
	blobOf := t.hasher()
	room := int64(maxKept)
	now.missing, now.ignored, err = t.survey(ctx, false, func(e entry) error {
		if e.isDir() {
			now.left[e.path] = leftover{stamp: e.stamp}
			if !e.readable() {
				return fs.SkipDir
			}
			return nil
		}
		l := t.marked.left[e.path]
		if l.stamp != e.stamp {
			l = leftover{stamp: e.stamp}
			l.blob, _ = blobOf(e) // without one, its stamp alone tells whether the agent touched it
			if t.pristine[e.path].mode != 0 && l.blob != "" && e.size <= min(room, maxKeptFile) {
				content, err := t.read(e)
				l.content = content
				l.kept = err == nil && t.blobOfBytes(content) == l.blob // a server may be writing to it
			}
		}
		room -= int64(len(l.content))
		now.left[e.path] = l
		return nil
	})
	if len(now.ignored) > 0 {
		now.time = time.Now().UnixNano()
		waitPast(now.time)
	}
	t.marked = now
	return err
}

// Changes returns the paths that changed since Mark, and the new ones that git
// ignores. Nothing may be running in the tree.
func (t *Tracker) Changes(ctx context.Context) (changes []gate.Change, ignored []string, err error) {
	blobOf := t.hasher()
	report := func(c gate.Change) {
		changes = append(changes, c)
		if before := t.marked.left[string(c.Path)]; before.mode != 0 {
			bySetup := gate.Change{Path: c.Path, Mode: before.mode, BySetup: true}
			if before.kept {
				bySetup.Size = before.size
				bySetup.Blob = before.blob
			}
			changes = append(changes, bySetup)
		}
	}
	missing, nowIgnored, err := t.survey(ctx, true, func(e entry) error {
		before := t.marked.left[e.path]
		switch {
		case before.stamp == e.stamp && (!e.isDir() || !e.readable()):
			return fs.SkipDir
		case e.isDir():
			return nil
		}
		blob, err := blobOf(e)
		if err == nil && !before.same(leftover{stamp: e.stamp, blob: blob}) {
			report(gate.Change{Path: []byte(e.path), Mode: e.mode, Size: e.size, Blob: blob})
		}
		return err
	})
	for name := range missing {
		if !t.marked.missing[name] {
			report(gate.Change{Path: []byte(name), Mode: gate.ModeDeleted})
		}
	}
	for name := range nowIgnored {
		if !t.marked.ignored[name] {
			ignored = append(ignored, name)
		}
	}
	slices.SortStableFunc(changes, func(a, b gate.Change) int { return bytes.Compare(a.Path, b.Path) })
	slices.Sort(ignored)
	return changes, ignored, err
}
