//go:build linux

package cgroup

import (
	"errors"
	"fmt"
	"time"

	"gatekeeper/internal/gate"
)

// Usage is what happened in a group during one command.
type Usage struct {
	CPU         time.Duration // zero where it is not known
	PeakMemory  int64         // likewise
	PassedLimit gate.Resource // empty when none was passed
	OutOfMemory bool          // a process was killed for memory that the host lacked, within the limit
}

// counts are a group's counters at one moment.
type counts struct {
	cpu          time.Duration
	peak         int64
	kills        int64 // for memory, whoever ran out of it
	atLimit      int64 // how often the group's own memory ran out
	refusedForks int64
}

func (g *Group) count() (c counts, _ error) {
	var killsErr, limitErr, forksErr error
	// A measure that the kernel lacks stays zero.
	if g.unified {
		used, _ := g.read(cpuacct, "cpu.stat", "usage_usec")
		c.cpu = time.Duration(used) * time.Microsecond
		c.peak, _ = g.read(memory, "memory.peak", "")
		c.kills, killsErr = g.read(memory, "memory.events", "oom_kill")
		c.atLimit, limitErr = g.read(memory, "memory.events", "oom")
	} else {
		used, _ := g.read(cpuacct, "cpuacct.usage", "")
		c.cpu = time.Duration(used)
		c.peak, _ = g.read(memory, "memory.max_usage_in_bytes", "")
		c.kills, killsErr = g.read(memory, "memory.oom_control", "oom_kill")
		c.atLimit, limitErr = g.read(memory, "memory.failcnt", "")
	}
	if g.limits.Processes > 0 {
		c.refusedForks, forksErr = g.read(pids, "pids.events", "max")
	}
	if g.limits.Memory == 0 {
		return c, forksErr
	}
	return c, errors.Join(killsErr, limitErr, forksErr)
}

// Watch returns a function that reports what has happened since. That fails if
// it cannot tell whether a limit was passed.
func (g *Group) Watch() (finish func() (Usage, error)) {
	if !g.unified {
		_ = g.write(memory, "memory.max_usage_in_bytes", "0") // This only makes the peak known more often.
	}
	before, beforeErr := g.count()
	return func() (Usage, error) {
		after, err := g.count()
		if err = errors.Join(beforeErr, err); err != nil {
			return Usage{}, fmt.Errorf("read the room's control group: %w", err)
		}
		usage := Usage{CPU: after.cpu - before.cpu}
		if after.peak > before.peak { // Otherwise the peak is an earlier command's.
			usage.PeakMemory = after.peak
		}
		if after.refusedForks > before.refusedForks {
			usage.PassedLimit = gate.Processes
		}
		if after.kills > before.kills && after.atLimit > before.atLimit {
			usage.PassedLimit = gate.Memory
		} else {
			usage.OutOfMemory = after.kills > before.kills
		}
		return usage, nil
	}
}
