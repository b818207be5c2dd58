//go:build linux

package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// ErrTooDeep is the error for a path that is longer than a checkout can hold.
var ErrTooDeep = errors.New("nested too deeply")

// stamp is what tells, without reading it, that a file may have changed. No
// user can set a ctime.
type stamp struct {
	mode  gate.Mode // zero for a folder
	size  int64
	inode uint64
	ctime int64
	mtime int64
}

// entry is a file, link or folder that a walk has come to.
type entry struct {
	stamp
	path  string
	dir   int // the open folder that holds it
	depth int // how many folders lie above it
}

func (e entry) isDir() bool { return e.mode == 0 }

// walk visits all below an open folder, following no link and skipping every
// .git and all that git could not hold. visit may return fs.SkipDir.
func walk(ctx context.Context, parent int, name, at string, depth int, visit func(entry) error) error {
	if len(at) > unix.PathMax {
		return fmt.Errorf("%.60s... is %w", at, ErrTooDeep)
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path.Clean(at), Err: err}
	}
	dir := os.NewFile(uintptr(fd), at)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		e, ok, err := lstat(fd, name, at)
		if ok {
			e.depth = depth
			if err = visit(e); err == nil && e.isDir() {
				err = walk(ctx, fd, name, e.path+"/", depth+1, visit)
			}
		}
		// A daemon of setup's may remove files during the first walks.
		if err != nil && !errors.Is(err, fs.SkipDir) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func lstat(dir int, name, at string) (e entry, ok bool, err error) {
	if name == ".git" {
		return e, false, nil
	}
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return e, false, &fs.PathError{Op: "stat", Path: at + name, Err: err}
	}
	e = entry{stamp: stamp{size: st.Size, inode: st.Ino, ctime: st.Ctim.Nano(), mtime: st.Mtim.Nano()}, path: at + name, dir: dir}
	switch kind := st.Mode & unix.S_IFMT; {
	case kind == unix.S_IFLNK:
		e.mode = gate.ModeSymlink
	case kind == unix.S_IFREG && st.Mode&0o100 != 0:
		e.mode = gate.ModeExecutable
	case kind == unix.S_IFREG:
		e.mode = gate.ModeFile
	case kind != unix.S_IFDIR:
		return e, false, nil
	}
	return e, true, nil
}

// readable reports whether a folder can be walked.
func (e entry) readable() bool {
	return len(e.path) < unix.PathMax && unix.Faccessat2(e.dir, path.Base(e.path), unix.R_OK|unix.X_OK, unix.AT_EACCESS) == nil
}
