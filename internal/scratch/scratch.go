// Package scratch makes private working folders that outlive no run for long.
// A folder is locked while its owner lives, so whoever comes next can tell
// which ones a killed process left, and remove them.
package scratch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"time"
)

// Kind says whose folder it is. Each kind sweeps its own, since a rootless
// runner's files are not the operator's to delete.
type Kind string

// The kinds of folder.
const (
	Host   Kind = "host"   // a runner's rooms
	Source Kind = "source" // the controller's packs and patches
)

// lease is a file whose removal asks the owner to leave.
const lease = "lease"

// Parent returns the folder that holds scratch folders, given $TMPDIR. The
// default is on disk, because checkouts and builds can be large.
func Parent(tmpdir string) string { return cmp.Or(tmpdir, "/var/tmp") }

// Name returns the name of a folder. id begins with a run's id.
func Name(kind Kind, id string) string { return "gatekeeper-" + string(kind) + "-" + id }

// Dir is a locked scratch folder. It keeps working when its process changes root.
type Dir struct {
	Path   string
	kind   Kind
	name   string
	parent *os.Root
	lock   *os.File

	leaving atomic.Bool // the owner is removing the lease itself
}

// Make creates and locks a new folder.
func Make(parentPath string, kind Kind, id string) (*Dir, error) {
	parentPath, err := filepath.Abs(parentPath)
	if err != nil {
		return nil, err
	}
	parent, err := os.OpenRoot(parentPath)
	if err != nil {
		return nil, fmt.Errorf("open the scratch folder: %w", err)
	}
	d := &Dir{kind: kind, name: Name(kind, id), parent: parent}
	d.Path = filepath.Join(parentPath, d.name)
	// Until it is locked a new folder looks abandoned, and a sweep may take it.
	for range 100 {
		if err = parent.Mkdir(d.name, 0o700); err != nil {
			break
		}
		if d.lock, err = lock(parent, d.name, 0); err == nil {
			if err = parent.WriteFile(filepath.Join(d.name, lease), nil, 0o600); err == nil {
				return d, nil
			}
			d.lock.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	parent.Close()
	return nil, fmt.Errorf("make a scratch folder in %s: %w", parentPath, err)
}

// lock opens and locks a folder of this user's.
func lock(parent *os.Root, name string, flags int) (*os.File, error) {
	info, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrPermission)
	}
	f, err := parent.Open(name)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|flags); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Remove deletes the folder and all in it.
func (d *Dir) Remove() error {
	d.leaving.Store(true)
	defer d.lock.Close()
	return removeAll(d.parent, d.name)
}

// Evicted reports whether someone has asked the folder's owner to leave.
func (d *Dir) Evicted() bool {
	_, err := d.parent.Lstat(filepath.Join(d.name, lease))
	return errors.Is(err, fs.ErrNotExist) && !d.leaving.Load()
}

// Sweep removes the folders of d's kind, beside it, whose owners are dead.
func (d *Dir) Sweep() { sweep(d.parent, d.kind) }

// SweepSources does the same for the controller's folders, and returns their paths.
func SweepSources(parentPath string) []string {
	parent, err := os.OpenRoot(parentPath)
	if err != nil {
		return nil
	}
	defer parent.Close()
	return sweep(parent, Source)
}

func sweep(parent *os.Root, kind Kind) (removed []string) {
	ours := regexp.MustCompile(`^` + Name(kind, `\d{8}-\d{6}-[0-9a-f]{6}(-\d+)?$`))
	dir, err := parent.Open(".")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		// One that stays is in use, another user's, or left for the next sweep.
		if ours.MatchString(name) && removeIfFree(parent, name) == nil {
			removed = append(removed, filepath.Join(parent.Name(), name))
		}
	}
	return removed
}

func removeIfFree(parent *os.Root, name string) error {
	held, err := lock(parent, name, syscall.LOCK_NB)
	if err != nil {
		return err
	}
	defer held.Close()
	return removeAll(parent, name)
}

// Evict asks the owner of a folder to leave, and returns nil once both are gone.
func Evict(ctx context.Context, parentPath string, kind Kind, id string) error {
	parent, err := os.OpenRoot(parentPath)
	if err != nil {
		return err
	}
	defer parent.Close()
	name := Name(kind, id)
	_ = parent.Remove(filepath.Join(name, lease)) // the loop reports what matters
	for {
		err := removeIfFree(parent, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s is still in use", name)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
