//go:build linux

package cgroup

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
)

// In version 2, a group that holds a process cannot limit the groups below it.
// So the processes of the runner's group first move into a new one below it,
// which has no limits. They move back when the last runner there has finished.
// If one of them is not gatekeeper's own, none is moved.

const leaf = "gatekeeper-processes"

// ErrShared means that the runner's group holds a process that is not gatekeeper's.
// It is an error number, so that another process can pass it on.
const ErrShared = syscall.EUSERS

// Delegate readies the parent for groups with limits, until undo is called. The
// caller must be able to see the pids of all the processes in its group.
func (p *Parent) Delegate(owns Owner) (undo func(), err error) {
	if !p.unified || len(p.folders) == 0 {
		return func() {}, nil
	}
	f := p.folders[0]
	if _, err := f.Stat("cgroup.type"); errors.Is(err, fs.ErrNotExist) { // The machine's root group may hold processes.
		return func() {}, f.handDown("+")
	}
	held, err := f.claim(leaf, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	undo = func() {
		held.Close()
		p.Restore()
	}
	for range 100 { // A process may start another while it is being moved.
		if err = f.moveAll(".", leaf, owns); err != nil {
			break
		}
		if err = f.handDown("+"); !errors.Is(err, syscall.EBUSY) {
			break
		}
	}
	if err != nil {
		undo()
		return nil, err
	}
	return undo, nil
}

// Restore removes what dead runners left. It also undoes Delegate, unless a
// runner still needs that. What it cannot undo is left for the next runner.
func (p *Parent) Restore() {
	p.Sweep()
	if !p.unified || len(p.folders) == 0 {
		return
	}
	f := p.folders[0]
	held, err := f.lock(leaf, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return
	}
	defer held.Close()
	if len(f.rooms()) > 0 || f.handDown("-") != nil {
		return
	}
	for range 100 {
		if f.moveAll(leaf, ".", Everyone) != nil || !errors.Is(f.Remove(leaf), syscall.EBUSY) {
			return
		}
	}
}

// handDown gives the folder's controllers to the groups below it, or takes them back.
func (f folder) handDown(sign string) error {
	return f.write("cgroup.subtree_control", sign+strings.Join(f.controllers, " "+sign))
}

func (f folder) moveAll(from, to string, owns Owner) error {
	listed, err := f.ReadFile(from + "/cgroup.procs")
	if err != nil {
		return err
	}
	pids := strings.Fields(string(listed))
	for _, text := range pids {
		if pid, _ := strconv.Atoi(text); pid == 0 || !owns(pid) { // A process of another pid namespace is listed as 0.
			return ErrShared
		}
	}
	for _, pid := range pids {
		if err := f.write(to+"/cgroup.procs", pid); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	return nil
}
