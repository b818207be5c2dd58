//go:build linux

package cgroup

import (
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
)

// Owner reports whether a process is gatekeeper's own, and so may be moved to another group.
type Owner func(pid int) bool

// Everyone is the owner of a machine that exists only for the run.
func Everyone(int) bool { return true }

// ThisLogin is the owner on a machine to which gatekeeper has logged in. Where
// systemd gives each login a group, all in it came from this one, such as sshd's own process.
func (p *Parent) ThisLogin() Owner {
	if len(p.folders) > 0 {
		if isLogin, _ := path.Match("session-*.scope", path.Base(p.folders[0].Name())); isLogin {
			return Everyone
		}
	}
	return family(os.Getpid())
}

// ThisCommand is the owner on the operator's machine. It has the gatekeeper that
// started this process, through sudo or not, and all that it started.
func ThisCommand() Owner {
	top := os.Getppid()
	for name, parent := describe(top); name == "sudo"; name, parent = describe(top) {
		top = parent
	}
	return family(top)
}

// family owns a process and those below it. It also owns one that has just ended, which needs no move.
func family(top int) Owner {
	return func(pid int) bool {
		for pid != top && pid > 0 {
			name, parent := describe(pid)
			if name == "" {
				return true
			}
			pid = parent
		}
		return pid == top
	}
}

// describe returns a process's name and its parent. The name is empty if it has ended.
func describe(pid int) (name string, parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(status)) {
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ":\t"); field {
		case "Name":
			name = value
		case "PPid":
			parent, _ = strconv.Atoi(value)
		}
	}
	return name, parent
}
