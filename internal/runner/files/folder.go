//go:build linux

// Package files writes, watches and reads files in a room's folders from
// outside the room. The room's code may have done anything to those folders, and
// may still be running. Callers use this package with the rights of the room's user.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// openBelow opens a path below dir, and follows no link on the way.
func openBelow(dir *os.File, name string, flags int) (*os.File, error) {
	how := &unix.OpenHow{
		Flags:   uint64(flags | unix.O_NOFOLLOW | unix.O_CLOEXEC),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	}
	for {
		fd, err := unix.Openat2(fdOf(dir), name, how)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
		return os.NewFile(uintptr(fd), name), nil
	}
}

func fdOf(f *os.File) int { return int(f.Fd()) }

// procPath names an open file, for the calls that take only a path.
func procPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(fdOf(f)) }

// OpenRegular opens a file that a room wrote, unless it is a pipe or the like.
func OpenRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	return onlyRegular(root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0))
}

func onlyRegular(f *os.File, err error) (*os.File, fs.FileInfo, error) {
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", info.Name())
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// unlock gives a folder's owner every right to it, until relock is called.
func unlock(dir *os.File) (relock func(), _ error) {
	var st unix.Stat_t
	if err := unix.Fstat(fdOf(dir), &st); err != nil {
		return nil, err
	}
	mode := st.Mode &^ unix.S_IFMT
	if mode&0o700 == 0o700 {
		return func() {}, nil
	}
	// If the old mode cannot be set again, the folder only stays more open to its owner.
	return func() { _ = unix.Chmod(procPath(dir), mode) }, unix.Chmod(procPath(dir), mode|0o700)
}

// stamp tells, without reading a file, whether it was written. No user can set a ctime.
type stamp struct {
	inode uint64
	ctime int64
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Ctim.Nano()} }
