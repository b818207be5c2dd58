//go:build linux

package sysview

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/mounts"
)

const (
	// stage is where the new root is put together. It is nowhere near the
	// scratch folder, so removing that can never reach into a mount.
	stage   = "/run"
	private = "/run/gatekeeper" // in the view; no room sees it

	// Scratch is where the view shows the scratch folder.
	Scratch = private + "/scratch"
	// Cache is where it shows the folder of installed presets.
	Cache = private + "/cache"
)

// Shown is where the view shows the i-th of [Spec].Show.
func Shown(i int) string { return private + "/shown/" + strconv.Itoa(i) }

// Written is where the view keeps what has been written to one of the system's folders.
func Written(dir string) string { return private + "/upper" + dir }

// PackageData lists the folders in /var in which packages have put data since the
// view was made. [Written] holds that data without what the machine had there.
func PackageData() (dirs []string) {
	for _, parent := range []string{"/var/lib", "/var/cache"} {
		entries, _ := os.ReadDir(Written(parent)) // It is missing if nothing was written.
		for _, entry := range entries {
			if entry.IsDir() && !slices.Contains([]string{"apt", "dpkg", "debconf"}, entry.Name()) {
				dirs = append(dirs, filepath.Join(parent, entry.Name()))
			}
		}
	}
	return dirs
}

// Spec describes a view.
type Spec struct {
	Stage    Stage
	Writable bool     // packages will be installed
	Scratch  string   // the machine's path of the scratch folder
	Cache    string   // and of the folder of installed presets, if one is needed
	Show     []string // the machine's paths that rooms will need
}

// Build makes the view and moves this process into it. All that is written to
// the system's folders goes to memory.
func Build(spec Spec) error {
	b := mounts.Private()
	scratch := b.Clone(spec.Scratch)
	var cache mounts.Tree
	if spec.Cache != "" {
		cache = b.Clone(spec.Cache)
	}
	shown := make([]mounts.Tree, len(spec.Show))
	for i, path := range spec.Show {
		shown[i] = b.CloneReadOnly(path)
	}
	// These are often links into /run, or mounts, which an overlay does not show.
	resolver, _ := os.ReadFile("/etc/resolv.conf")
	hosts, _ := os.ReadFile("/etc/hosts")

	b.Tmpfs(stage, "755")
	b.Dir(stage+private, 0o700)
	b.Attach(scratch, stage+Scratch)
	if spec.Cache != "" {
		b.Attach(cache, stage+Cache)
	}
	for i, tree := range shown {
		b.Attach(tree, stage+Shown(i))
	}
	for _, dir := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"} {
		show(b, dir, spec.Writable)
	}
	entries, _ := filepath.Glob("/opt/*") // one by one, which leaves /opt itself writable
	for _, entry := range entries {
		show(b, entry, false)
	}
	b.Attach(b.CloneReadOnly("/sys"), stage+"/sys")
	b.Proc(stage + "/proc")
	b.Dev(stage + "/dev")
	for _, dir := range []string{"/home", "/root", "/opt", "/run/lock"} {
		b.Dir(stage+dir, 0o755)
	}
	b.Dir(stage+"/tmp", os.ModeSticky|0o777)

	if spec.Stage == Rooted {
		overlay(b, "/etc")
	} else {
		b.Do("copy /etc", func() error { return copyPublic("/etc", stage) })
	}
	replace(b, "/etc/resolv.conf", resolver, 0o644)
	replace(b, "/etc/hosts", hosts, 0o644)
	replace(b, "/etc/gitconfig", nil, 0o644)
	if spec.Writable {
		overlay(b, "/var")
		// The network is the machine's, so no package may start its service.
		replace(b, "/usr/sbin/policy-rc.d", []byte("#!/bin/sh\nexit 101\n"), 0o755)
	} else {
		for _, dir := range []string{"/var/log", "/var/mail", "/var/lib"} {
			b.Dir(stage+dir, 0o755)
		}
		b.Dir(stage+"/var/tmp", os.ModeSticky|0o777)
	}

	mounted := b.Err() == nil
	b.Do("enter the view", func() error {
		if err := errors.Join(os.Chdir(stage), unix.PivotRoot(".", ".")); err != nil {
			return err
		}
		return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
	})
	if mounted && errors.Is(b.Err(), unix.EPERM) {
		// It takes the same capability as the mounts did, so a filter must have refused it.
		return gate.Reasonf(gate.BadHost, "pivot_root is refused here, although mounts are allowed: %v", b.Err()).
			WithHint("a container's default seccomp profile does that: run it with seccomp unconfined, %s", Elsewhere)
	}
	if err := b.Err(); errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOSYS) {
		return Refused(spec.Stage, err)
	}
	return b.Err()
}

// show puts one of the machine's folders, or the link that stands for it, in the view.
func show(b *mounts.Builder, path string, writable bool) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		if target, err := os.Readlink(path); err == nil {
			b.Dir(stage+filepath.Dir(path), 0o755)
			b.Link(target, stage+path)
		}
	case writable:
		overlay(b, path)
	case info.IsDir() || info.Mode().IsRegular():
		b.Attach(b.CloneReadOnly(path), stage+path)
	}
}

func overlay(b *mounts.Builder, dir string) {
	upper, work := stage+Written(dir), stage+private+"/work"+dir
	b.Dir(upper, 0o755)
	b.Dir(work, 0o700)
	// dpkg renames folders, which needs redirect_dir; a user namespace refuses it.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work)
	if dir != "/etc" {
		options += ",redirect_dir=on"
	}
	b.Mount("overlay", stage+dir, 0, options)
}

func replace(b *mounts.Builder, path string, data []byte, mode fs.FileMode) {
	b.Do("replace "+path, func() error { return os.RemoveAll(stage + path) })
	b.File(stage+path, data, mode)
}

// copyPublic copies what anyone may read of dir to the same path below root.
// An overlay would not do: to a user namespace, root's files are nobody's.
func copyPublic(dir, root string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return nil
		}
		switch mode := info.Mode(); {
		case mode.IsDir() && mode&0o005 != 0o005:
			return fs.SkipDir
		case mode.IsDir():
			return os.Mkdir(root+path, 0o755)
		case mode&fs.ModeSymlink != 0:
			if target, err := os.Readlink(path); err == nil {
				return os.Symlink(target, root+path)
			}
		case mode.IsRegular() && mode&0o004 != 0:
			if data, err := os.ReadFile(path); err == nil {
				return os.WriteFile(root+path, data, mode.Perm()|0o200)
			}
		}
		return nil
	})
}
