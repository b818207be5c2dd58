//go:build linux

// Package cgroup limits and measures a room's commands with control groups of
// either version. It makes groups only below the runner's own. A group is locked
// while its runner lives, so whoever comes next can remove one that was left.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	mountPoint = "/sys/fs/cgroup"
	prefix     = "gatekeeper-room-"

	// groupMode lets tools in a room read their limits. They cannot open the folder, and so cannot lock it.
	groupMode = 0o711
)

// The controllers. Version 2 counts CPU time in every group, and has no cpuacct.
const (
	memory  = "memory"
	pids    = "pids"
	cpu     = "cpu"
	cpuacct = "cpuacct"
)

// folder is a group in one hierarchy. Version 2 has one hierarchy, and version 1 has several.
type folder struct {
	*os.Root
	controllers []string
}

// Parent is the runner's own group. It keeps working when the process changes root.
type Parent struct {
	unified bool // version 2
	folders []folder
}

// Own opens this process's group. Whatever it cannot open shows when a limit needs it.
func Own() *Parent {
	listed, _ := os.ReadFile("/proc/self/cgroup") // A kernel may have no control groups.
	_, err := os.Stat(mountPoint + "/cgroup.controllers")
	p := &Parent{unified: err == nil}
	for line := range strings.Lines(string(listed)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || p.unified != (fields[1] == "") || strings.HasPrefix(fields[2], "/..") {
			continue
		}
		dir := path.Join(mountPoint, fields[1], fields[2])
		controllers := strings.Split(fields[1], ",")
		if p.unified {
			dir = strings.TrimSuffix(dir, "/"+leaf)
			offered, _ := os.ReadFile(dir + "/cgroup.controllers")
			controllers = strings.Fields(string(offered))
		}
		controllers = slices.DeleteFunc(controllers, func(name string) bool {
			return name != memory && name != pids && name != cpu && name != cpuacct
		})
		if len(controllers) == 0 {
			continue
		}
		if root, err := os.OpenRoot(dir); err == nil {
			p.folders = append(p.folders, folder{root, controllers})
		}
	}
	return p
}

// Sweep removes the groups whose runners are dead.
func (p *Parent) Sweep() {
	for _, f := range p.folders {
		for _, name := range f.rooms() {
			// One that stays is in use, another user's, or left for the next sweep.
			if held, err := f.lock(name, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
				_ = f.Remove(name)
				held.Close()
			}
		}
	}
}

// rooms lists the groups that runners have made in a folder.
func (f folder) rooms() (names []string) {
	entries, _ := fs.ReadDir(f.FS(), ".") // If it cannot be read, nothing can be removed from it.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (f folder) lock(name string, how int) (*os.File, error) {
	dir, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), how); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// claim makes a group unless it exists, and locks it. Until it is locked a group
// looks abandoned, and another runner may remove it.
func (f folder) claim(name string, how int) (held *os.File, err error) {
	for range 100 {
		if err := f.Mkdir(name, groupMode); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		if held, err = f.lock(name, how); err == nil {
			locked, _ := held.Stat()
			if now, _ := f.Stat(name); os.SameFile(locked, now) {
				return held, nil
			}
			held.Close()
			err = fs.ErrNotExist
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return nil, err
}

// remove waits a little, because a group is busy until the kernel has let go of its last thread.
func (f folder) remove(name string) (err error) {
	for range 500 {
		if err = f.Remove(name); !errors.Is(err, syscall.EBUSY) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("remove the control group %s: %w", path.Join(f.Name(), name), err)
	}
	return nil
}

func (f folder) write(file, value string) error {
	out, err := f.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = out.WriteString(value)
	return errors.Join(err, out.Close())
}
