//go:build linux

package files

import (
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// notFolder is called for a path that should be a folder and is not. The path's
// last name is in dir. It reports whether it has made the folder.
type notFolder func(dir *os.File, at string) (made bool, _ error)

// makeFolder returns a [notFolder] that empties the path and makes the folder.
func makeFolder(empty func(dir *os.File, at string) error) notFolder {
	return func(dir *os.File, at string) (bool, error) {
		if err := empty(dir, at); err != nil {
			return false, err
		}
		return true, unix.Mkdirat(fdOf(dir), path.Base(at), 0o755)
	}
}

// inParent calls do with the folder that holds file, which is writable for that
// long. It starts in dir, which stands for the first done bytes of file. If a
// folder on the way is missing and fix does not make it, do is not called.
func inParent(dir *os.File, file string, done int, fix notFolder, do func(dir *os.File) error) error {
	relock, err := unlock(dir)
	if err != nil {
		return err
	}
	defer relock()
	name, _, more := strings.Cut(file[done:], "/")
	if !more {
		return do(dir)
	}
	done += len(name)
	next, err := openBelow(dir, name, unix.O_PATH|unix.O_DIRECTORY)
	if isAbsent(err) {
		if made, err := fix(dir, file[:done]); err != nil || !made {
			return err
		}
		next, err = openBelow(dir, name, unix.O_PATH|unix.O_DIRECTORY)
	}
	if err != nil {
		return err
	}
	defer next.Close()
	return inParent(next, file, done+1, fix, do)
}

// isAbsent reports whether err says that a path is missing, or that a link or a file is in its way.
func isAbsent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func isLink(dir *os.File, name string) bool {
	var st unix.Stat_t
	return unix.Fstatat(fdOf(dir), name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IFMT == unix.S_IFLNK
}

// move renames a file, link or folder. A folder must be writable to be moved.
func move(fromDir *os.File, from string, toDir *os.File, to string) error {
	if folder, err := openBelow(fromDir, from, unix.O_PATH|unix.O_DIRECTORY); err == nil {
		defer folder.Close()
		relock, err := unlock(folder)
		if err != nil {
			return err
		}
		defer relock()
	}
	return unix.Renameat(fdOf(fromDir), from, fdOf(toDir), to)
}

// create makes a file or a link in dir, where its name must be free.
func create(dir *os.File, f gate.File) error {
	name := path.Base(f.Path)
	if f.Mode == gate.ModeSymlink {
		return unix.Symlinkat(string(f.Data), fdOf(dir), name)
	}
	mode := uint32(0o644)
	if f.Mode == gate.ModeExecutable {
		mode = 0o755
	}
	fd, err := unix.Openat(fdOf(dir), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(f.Data)
	return errors.Join(err, file.Close())
}

// Fill writes files into a new folder. A file with no mode is a plain one.
func Fill(dir *os.File, files []gate.File) error {
	mkdir := makeFolder(func(*os.File, string) error { return nil })
	for _, f := range files {
		if err := inParent(dir, path.Clean(f.Path), 0, mkdir, func(dir *os.File) error { return create(dir, f) }); err != nil {
			return &os.PathError{Op: "write", Path: f.Path, Err: err}
		}
	}
	return nil
}
