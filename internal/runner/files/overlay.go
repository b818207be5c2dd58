//go:build linux

package files

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// Times holds, for each path that an overlay has changed in one checkout, the
// latest modification time that it is known to have had.
type Times map[string]time.Time

// Overlay replaces files of a checkout for a while. Whatever is in its way is
// moved, whole, to a folder that the room cannot see. Putting it back therefore
// needs no room on the disk.
type Overlay struct {
	Checkout *os.File
	Store    *os.File // an empty folder on the same file system, which the caller deletes afterwards
	Times    Times

	stored   int
	replaced []original
}

// original is what a path held before the overlay.
type original struct {
	path   string
	stored string // its name in the store; empty if the path did not exist
}

// Apply writes and deletes the files. Call [Overlay.Undo] even if it fails.
func (o *Overlay) Apply(files []gate.File) error {
	// Deletions come first, because a new file may take the place of a folder that they empty.
	for _, deleting := range []bool{true, false} {
		for _, f := range files {
			if deleting != (f.Mode == gate.ModeDeleted) {
				continue
			}
			if err := o.apply(f); err != nil {
				return fmt.Errorf("put %q in place: %w", f.Path, err)
			}
		}
	}
	return nil
}

func (o *Overlay) apply(f gate.File) error {
	if !filepath.IsLocal(f.Path) || path.Clean(f.Path) != f.Path || f.Path == "." {
		return errors.New("it is not a path in the checkout")
	}
	keep := func(dir *os.File, at string) error {
		stored, err := o.moveToStore(dir, at)
		if err == nil {
			o.replaced = append(o.replaced, original{at, stored})
		}
		return err
	}
	if f.Mode == gate.ModeDeleted {
		reached := false
		err := inParent(o.Checkout, f.Path, 0, func(dir *os.File, at string) (bool, error) {
			if isLink(dir, path.Base(at)) { // The file could be found through it.
				return false, keep(dir, at)
			}
			return false, nil
		}, func(dir *os.File) error {
			reached = true
			return keep(dir, f.Path)
		})
		if err == nil && !reached {
			o.replaced = append(o.replaced, original{path: f.Path})
		}
		return err
	}
	return inParent(o.Checkout, f.Path, 0, makeFolder(keep), func(dir *os.File) error {
		if err := keep(dir, f.Path); err != nil {
			return err
		}
		if err := create(dir, f); err != nil {
			return err
		}
		return o.setNewTime(dir, f.Path)
	})
}

// Undo puts every path back as it was.
func (o *Overlay) Undo() error {
	var first error
	for _, old := range slices.Backward(o.replaced) {
		if err := o.putBack(old); err != nil && first == nil {
			first = fmt.Errorf("put %q back: %w", old.path, err)
		}
	}
	o.replaced = nil
	return first
}

func (o *Overlay) putBack(old original) error {
	discard := func(dir *os.File, at string) error {
		_, err := o.moveToStore(dir, at)
		return err
	}
	if old.stored == "" {
		giveUp := func(*os.File, string) (bool, error) { return false, nil }
		return inParent(o.Checkout, old.path, 0, giveUp, func(dir *os.File) error { return discard(dir, old.path) })
	}
	return inParent(o.Checkout, old.path, 0, makeFolder(discard), func(dir *os.File) error {
		if err := discard(dir, old.path); err != nil {
			return err
		}
		if err := move(o.Store, old.stored, dir, path.Base(old.path)); err != nil {
			return err
		}
		return o.setNewTime(dir, old.path)
	})
}

// moveToStore empties a path, whose last name is in dir. It returns the name
// that the store has for what was there, if anything was.
func (o *Overlay) moveToStore(dir *os.File, at string) (string, error) {
	var st unix.Stat_t
	err := unix.Fstatat(fdOf(dir), path.Base(at), &st, unix.AT_SYMLINK_NOFOLLOW)
	if errors.Is(err, unix.ENOENT) {
		o.Times.note(at, time.Now()) // A file may have been here a moment ago.
		return "", nil
	}
	if err != nil {
		return "", err
	}
	o.Times.note(at, time.Unix(st.Mtim.Unix()))
	o.Times.note(at, time.Unix(st.Ctim.Unix())) // The mtime may have been set back.
	o.stored++
	name := strconv.Itoa(o.stored)
	return name, move(dir, path.Base(at), o.Store, name)
}

func (t Times) note(path string, had time.Time) {
	if had.After(t[path]) {
		t[path] = had.Round(0)
	}
}

// setNewTime makes a file at least a second newer than it has ever been. Many
// tools take a file with the same size and the same second for the same file.
func (o *Overlay) setNewTime(dir *os.File, at string) error {
	o.Times[at] = o.Times[at].Add(time.Second)
	o.Times.note(at, time.Now())
	when, err := unix.TimeToTimespec(o.Times[at])
	if err != nil {
		return err
	}
	name := path.Base(at)
	if err := unix.UtimesNanoAt(fdOf(dir), name, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	var st unix.Stat_t
	if err := unix.Fstatat(fdOf(dir), name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if st.Mtim.Sec < when.Sec {
		return errors.New("its modification time cannot be moved forward")
	}
	return nil
}
