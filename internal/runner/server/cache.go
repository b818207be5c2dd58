//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"gatekeeper/internal/runner/setupcache"
	"gatekeeper/internal/runner/sysview"
)

// cache holds installed presets. An entry appears whole, by a rename, belongs to
// the runner and never changes.
type cache struct {
	dir   string
	lasts bool // it outlives the run
}

// lastingCache makes the machine's folder with this name below base, or below
// the usual place if base is empty. It is called before the view hides the machine.
func lastingCache(base, name string, stage sysview.Stage) (string, error) {
	switch {
	case base != "":
	case stage == sysview.Rooted:
		base = setupcache.RootsBase
	default:
		home, err := outerHome()
		if err != nil {
			return "", err
		}
		base = filepath.Join(home, setupcache.UsersBase)
	}
	dir := filepath.Join(base, name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Mode()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("another user can write to %s", dir)
	}
	return dir, nil
}

// outerHome returns the home of the user who is root of this user namespace.
func outerHome() (string, error) {
	ids, err := os.ReadFile("/proc/self/uid_map")
	fields := strings.Fields(string(ids))
	if len(fields) < 2 {
		return "", errors.Join(errors.New("the runner has no user"), err)
	}
	outer, err := user.LookupId(fields[1])
	if err != nil {
		return "", err
	}
	return outer.HomeDir, nil
}

func (c cache) path(key string) string { return filepath.Join(c.dir, filepath.Base(key)) }

// fill makes an entry unless it exists. build works in an empty folder, and
// returns the one below it that becomes the entry. Others who want the same
// entry, in this process or another, wait for it.
func (c cache) fill(ctx context.Context, key string, build func(dir string) (string, error)) error {
	entry := c.path(key)
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(entry + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return fmt.Errorf("wait for another install of it: %w", err)
	}
	defer lock.Close()
	if _, err := os.Lstat(entry); err == nil {
		return nil
	}
	partial := entry + ".partial" // a killed runner may have left one
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	built, err := build(partial)
	if err != nil {
		return err
	}
	if err := filepath.WalkDir(built, c.adopt); err != nil {
		return err
	}
	return os.Rename(built, entry)
}

// adopt takes a file from the user who installed it, whose processes are dead.
func (c cache) adopt(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if err := os.Lchown(path, 0, 0); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	mode := fs.FileMode(0o644)
	if info.IsDir() || info.Mode()&0o111 != 0 {
		mode = 0o755
	}
	if err := os.Chmod(path, mode); err != nil || !c.lasts {
		return err
	}
	f, err := os.Open(path) // so that a power cut cannot leave an entry of empty files
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
