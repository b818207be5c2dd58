//go:build linux

package cgroup

import (
	"errors"
	"os"
	"slices"
	"syscall"
)

// Entrance holds the open files with which a process is started inside a group.
type Entrance struct {
	Dir *os.File // version 2: the folder, which clone3 takes
	// Version 1: a thread writes 0 to each of Join, starts the process, and writes 0 to each of Leave.
	Join, Leave []*os.File
}

// Files returns all the files of an entrance, in the order in which [EntranceOf] takes them.
func (e Entrance) Files() []*os.File {
	if e.Dir != nil {
		return []*os.File{e.Dir}
	}
	return slices.Concat(e.Join, e.Leave)
}

// EntranceOf puts an entrance together again in another process.
func EntranceOf(files []*os.File) Entrance {
	if len(files) == 1 {
		return Entrance{Dir: files[0]}
	}
	return Entrance{Join: files[:len(files)/2], Leave: files[len(files)/2:]}
}

// Start calls fork so that its process is in the group from its first moment.
// The calling goroutine must be locked to its thread, which is outside the group again afterwards.
func (e Entrance) Start(attr *syscall.SysProcAttr, fork func()) error {
	if e.Dir != nil {
		attr.UseCgroupFD = true
		attr.CgroupFD = int(e.Dir.Fd())
	}
	err := moveThread(e.Join)
	if err == nil {
		fork()
	}
	return errors.Join(err, moveThread(e.Leave))
}

func moveThread(to []*os.File) (err error) {
	for _, tasks := range to {
		_, writeErr := tasks.WriteString("0")
		err = errors.Join(err, writeErr)
	}
	return err
}
