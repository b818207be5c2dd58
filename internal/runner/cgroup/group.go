//go:build linux

package cgroup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"gatekeeper/internal/gate"
)

// Group holds one room's commands.
type Group struct {
	// Entrance is how a process gets in.
	Entrance Entrance

	name    string
	limits  gate.Resources
	unified bool
	parents []folder // those in which it has a folder
	locks   []*os.File
}

// Make makes a group with these limits, or fails if one of them cannot be enforced.
func (p *Parent) Make(limits gate.Resources) (_ *Group, err error) {
	g := &Group{name: prefix + strings.ToLower(rand.Text()[:12]), limits: limits, unified: p.unified}
	defer func() {
		if err != nil {
			err = errors.Join(err, g.Remove())
		}
	}()
	for _, f := range p.folders {
		isNeeded := slices.ContainsFunc(f.controllers, g.needs)
		measures := slices.Contains(f.controllers, memory) || slices.Contains(f.controllers, cpuacct)
		if !isNeeded && !measures {
			continue
		}
		held, err := f.claim(g.name, syscall.LOCK_EX)
		if err != nil && !isNeeded {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("make a control group in %s: %w", f.Name(), err)
		}
		g.parents = append(g.parents, f)
		g.locks = append(g.locks, held)
	}
	if err := g.setLimits(); err != nil {
		return nil, err
	}
	return g, g.openEntrance()
}

// cpuPeriod is the time, in microseconds, over which the kernel rations the CPU.
const cpuPeriod = 100_000

func (g *Group) setLimits() error {
	type setting struct{ controller, file, value string }
	bytes := strconv.FormatInt(int64(g.limits.Memory), 10)
	quota := strconv.Itoa(int(g.limits.CPUs * cpuPeriod))
	period := strconv.Itoa(cpuPeriod)
	processes := setting{pids, "pids.max", strconv.Itoa(g.limits.Processes)}
	settings := []setting{
		{memory, "memory.limit_in_bytes", bytes}, {memory, "memory.swappiness", "0"},
		{cpu, "cpu.cfs_period_us", period}, {cpu, "cpu.cfs_quota_us", quota}, processes,
	}
	const swap = "memory.swap.max" // It is missing where the kernel has no swap.
	if g.unified {
		settings = []setting{{memory, "memory.max", bytes}, {memory, swap, "0"}, {cpu, "cpu.max", quota + " " + period}, processes}
	}
	for _, s := range settings {
		if !g.needs(s.controller) {
			continue
		}
		if err := g.write(s.controller, s.file, s.value); err != nil && (s.file != swap || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

// needs reports whether one of the group's limits takes this controller.
func (g *Group) needs(controller string) bool {
	return controller == memory && g.limits.Memory > 0 || controller == pids && g.limits.Processes > 0 || controller == cpu && g.limits.CPUs > 0
}

func (g *Group) openEntrance() (err error) {
	e := &g.Entrance
	if g.unified {
		// This is not the locked file, because the lock must end with the runner.
		e.Dir, err = g.parents[0].Open(g.name)
		return err
	}
	for _, f := range g.parents {
		join, err := f.OpenFile(g.name+"/tasks", os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		e.Join = append(e.Join, join)
		leave, err := f.OpenFile("tasks", os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		e.Leave = append(e.Leave, leave)
	}
	return nil
}

// Remove deletes the group, once its room has ended.
func (g *Group) Remove() (err error) {
	for _, f := range g.Entrance.Files() {
		f.Close()
	}
	for i, f := range g.parents {
		err = errors.Join(err, f.remove(g.name))
		g.locks[i].Close()
	}
	return err
}

// parentWith returns the hierarchy that has a controller.
func (g *Group) parentWith(controller string) (folder, error) {
	for _, f := range g.parents {
		if slices.Contains(f.controllers, controller) || g.unified && controller == cpuacct {
			return f, nil
		}
	}
	return folder{}, fmt.Errorf("the runner's control group has no %s controller", controller)
}

func (g *Group) write(controller, file, value string) error {
	f, err := g.parentWith(controller)
	if err != nil {
		return err
	}
	return f.write(g.name+"/"+file, value)
}

// read returns the number that follows key in a file, or with no key the file's only one.
func (g *Group) read(controller, file, key string) (int64, error) {
	f, err := g.parentWith(controller)
	if err != nil {
		return 0, err
	}
	text, err := f.ReadFile(g.name + "/" + file)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 1 && key == "" || len(fields) == 2 && fields[0] == key {
			return strconv.ParseInt(fields[len(fields)-1], 10, 64)
		}
	}
	return 0, fmt.Errorf("%s does not count %s", file, key)
}
