package scratch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxOpen is how many folders below each other a removal keeps open.
const maxOpen = 32

// RemoveAll is [os.RemoveAll] for a folder of any depth. That function keeps
// each level open, and so fails on a tree that is deeper than the limit on open files.
func RemoveAll(path string) error {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return removeAll(parent, filepath.Base(path))
}

func removeAll(parent *os.Root, name string) error {
	top, err := parent.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer top.Close()
	r := &removal{top: int(top.Fd())}
	if r.pending, err = top.Readdirnames(0); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var first error
	for i := 0; i < len(r.pending); i++ {
		first = cmp.Or(first, r.remove(r.top, r.pending[i], 0))
	}
	if first != nil {
		return first
	}
	return parent.RemoveAll(name)
}

// removal empties the folder top. It moves what lies too deep up into top,
// and comes back to it.
type removal struct {
	top     int
	pending []string // names in top
}

func (r *removal) remove(dir int, name string, depth int) (err error) {
	defer func() {
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		} else if errno, bare := err.(unix.Errno); bare { //nolint:errorlint // only an error with no name yet gets one
			err = &fs.PathError{Op: "remove", Path: name, Err: errno}
		}
	}()
	notRemoved := unix.Unlinkat(dir, name, 0)
	if notRemoved == nil {
		return nil
	}
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOTDIR) {
		return notRemoved
	} else if err != nil {
		return err
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	if depth == maxOpen {
		moved := rand.Text()
		r.pending = append(r.pending, moved)
		return unix.Renameat(dir, name, r.top, moved)
	}
	names, err := folder.Readdirnames(0)
	for _, inner := range names {
		err = cmp.Or(err, r.remove(fd, inner, depth+1))
	}
	return cmp.Or(err, unix.Unlinkat(dir, name, unix.AT_REMOVEDIR))
}
