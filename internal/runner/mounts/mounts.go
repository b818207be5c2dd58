//go:build linux

// Package mounts builds a tree of mounts in a private mount namespace.
package mounts

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Builder does a series of mounts and keeps the first error, after which it
// does nothing more.
type Builder struct{ err error }

// Private cuts this process's mount namespace off from every other, and returns
// a builder for it. It refuses unless the process is the first of a new pid
// namespace, as those that gatekeeper starts with a new mount namespace are.
func Private() *Builder {
	b := &Builder{}
	b.Do("check the namespace", func() error {
		if os.Getpid() != 1 {
			return fmt.Errorf("pid %d is not the first of a new one", os.Getpid())
		}
		return nil
	})
	b.Do("make mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	return b
}

// Err returns the first error.
func (b *Builder) Err() error { return b.err }

// Do runs a step unless an earlier one failed.
func (b *Builder) Do(what string, step func() error) {
	if b.err == nil {
		if err := step(); err != nil {
			b.err = fmt.Errorf("%s: %w", what, err)
		}
	}
}

// Dir makes a folder and those above it.
func (b *Builder) Dir(path string, mode os.FileMode) {
	b.Do("make "+path, func() error {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
		return os.Chmod(path, mode)
	})
}

// Link makes a symbolic link.
func (b *Builder) Link(target, path string) {
	b.Do("link "+path, func() error { return os.Symlink(target, path) })
}

// File writes a file that all may read.
func (b *Builder) File(path string, data []byte, mode os.FileMode) {
	b.Do("write "+path, func() error { return os.WriteFile(path, data, mode) })
}

// Mount mounts a new file system, making the folder if need be.
func (b *Builder) Mount(kind, path string, flags uintptr, options string) {
	b.Do("mount "+kind+" on "+path, func() error {
		if err := os.MkdirAll(path, 0o755); err != nil {
			return err
		}
		return unix.Mount(kind, path, kind, flags, options)
	})
}

// Tmpfs covers a folder with an empty one of the given octal mode.
func (b *Builder) Tmpfs(path, mode string) { b.Mount("tmpfs", path, unix.MS_NOSUID, "mode="+mode) }

// Proc mounts this pid namespace's /proc.
func (b *Builder) Proc(path string) {
	b.Mount("proc", path, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

// Tree is a copy of a file or folder's mounts, not yet attached anywhere. It
// stays usable when its source is covered.
type Tree struct {
	fd    int
	isDir bool
}

// Clone takes a copy of path.
func (b *Builder) Clone(path string) (t Tree) {
	b.Do("clone "+path, func() error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		t.isDir = info.IsDir()
		t.fd, err = unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		return err
	})
	return t
}

// CloneReadOnly is Clone for a tree that is never writable.
func (b *Builder) CloneReadOnly(path string) Tree {
	t := b.Clone(path)
	b.Do("protect "+path, func() error {
		return unix.MountSetattr(t.fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	})
	return t
}

// Attach mounts a tree at path, making the mount point if need be.
func (b *Builder) Attach(t Tree, path string) {
	b.Do("attach "+path, func() error {
		defer unix.Close(t.fd)
		if _, err := os.Lstat(path); err != nil {
			if err := mountPoint(path, t.isDir); err != nil {
				return err
			}
		}
		return unix.MoveMount(t.fd, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
	})
}

func mountPoint(path string, isDir bool) error {
	if isDir {
		return os.MkdirAll(path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o644)
}

// Dev mounts a /dev that holds only the harmless devices.
func (b *Builder) Dev(path string) {
	names := []string{"null", "zero", "full", "random", "urandom", "tty"}
	devices := make([]Tree, len(names))
	for i, name := range names {
		devices[i] = b.Clone("/dev/" + name)
	}
	b.Tmpfs(path, "755")
	for i, name := range names {
		b.Attach(devices[i], path+"/"+name)
	}
	b.Mount("devpts", path+"/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620")
	b.Tmpfs(path+"/shm", "1777")
	b.Link("pts/ptmx", path+"/ptmx")
	b.Link("/proc/self/fd", path+"/fd")
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		b.Link(fmt.Sprintf("/proc/self/fd/%d", fd), path+"/"+name)
	}
}

// Seal makes every mount read-only and free of set-user-id programs, then makes
// the given ones writable again.
func (b *Builder) Seal(writable ...string) {
	b.Do("make the system read-only", func() error {
		return unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE,
			&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID})
	})
	for _, path := range writable {
		b.Do("make "+path+" writable", func() error {
			return unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
		})
	}
}
