//go:build linux

// Package account creates and deletes a gate's user, with the host's own tools.
package account

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// User is a non-root user with no password, key or sudo.
type User struct {
	Name, Home string
	UID, GID   int

	firstContainerID, containerIDs int
}

// WithContainers returns the user of a room whose containers have count more ids, from first on.
func (u User) WithContainers(first, count int) *User {
	u.firstContainerID = first
	u.containerIDs = count
	return &u
}

// Has reports whether an id is the user's, or that of one of its containers.
func (u *User) Has(uid int) bool {
	return uid == u.UID || uid >= u.firstContainerID && uid < u.firstContainerID+u.containerIDs
}

// The tools back off for a whole second when they meet each other's lock.
var tools sync.Mutex

func run(name string, args ...string) error {
	tools.Lock()
	defer tools.Unlock()
	if out, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, bytes.TrimSpace(out))
	}
	return nil
}

// Add creates a user. Its home is only a mount point: each room has its own.
func Add(name string) (*User, error) {
	u := &User{Name: name, Home: "/home/" + name}
	if _, err := user.Lookup(name); err == nil {
		return nil, gate.Reasonf(gate.BadHost, "the host already has a user %s", name).
			WithHint("gatekeeper uses only a user that it creates: remove or rename that one")
	}
	err := run("useradd", "--no-create-home", "--no-log-init", "--user-group", "--home-dir", u.Home,
		"--shell", "/bin/bash", "--comment", name, "-K", "SUB_UID_COUNT=0", "-K", "SUB_GID_COUNT=0", name)
	if err != nil {
		return nil, err
	}
	if err := u.complete(); err != nil {
		u.Delete()
		return nil, err
	}
	return u, nil
}

func (u *User) complete() error {
	entry, err := user.Lookup(u.Name)
	if err != nil {
		return err
	}
	if u.UID, err = strconv.Atoi(entry.Uid); err != nil {
		return err
	}
	if u.GID, err = strconv.Atoi(entry.Gid); err != nil {
		return err
	}
	return os.MkdirAll(u.Home, 0o755)
}

// Delete removes the user, whose processes must be dead, and then looks it up
// again: only its absence counts.
func (u *User) Delete() receipt.Action {
	err := run("userdel", u.Name)
	_ = os.Remove(u.Home) // empty, and gone with the view or the host in any case
	_, lookup := user.Lookup(u.Name)
	if _, absent := errors.AsType[user.UnknownUserError](lookup); absent {
		return receipt.Action{What: "userdel", OK: true, Detail: u.Name + " is no longer in /etc/passwd"}
	}
	return receipt.Action{What: "userdel", Detail: errors.Join(errors.New(u.Name+" may still exist"), err, lookup).Error()}
}

// As runs f with the user's rights to files, and no more. Goroutines that f
// starts keep the runner's. A user with containers may also read any file,
// because a container could otherwise hide one by giving it to another of its ids.
func (u *User) As(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer setFileIDs(0, 0)
	if !setFileIDs(u.UID, u.GID) {
		return fmt.Errorf("cannot act as %s", u.Name)
	}
	if u.containerIDs > 0 {
		err := changeCapabilities(func(halves *[2]unix.CapUserData) { halves[0].Effective |= 1 << unix.CAP_DAC_READ_SEARCH })
		if err != nil {
			return fmt.Errorf("reading the files of containers takes CAP_DAC_READ_SEARCH: %w", err)
		}
	}
	return f()
}

// RegainCapabilities gives this thread back all the runner's capabilities. The
// kernel takes them away when a thread changes its user.
func RegainCapabilities() error {
	return changeCapabilities(func(halves *[2]unix.CapUserData) {
		for i := range halves {
			halves[i].Effective = halves[i].Permitted
		}
	})
}

func changeCapabilities(change func(halves *[2]unix.CapUserData)) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var halves [2]unix.CapUserData
	if err := unix.Capget(&header, &halves[0]); err != nil {
		return err
	}
	change(&halves)
	return unix.Capset(&header, &halves[0])
}

// setFileIDs changes this thread alone. The calls report no failure, so it asks again.
func setFileIDs(uid, gid int) bool {
	_, _ = unix.SetfsgidRetGid(gid)
	_, _ = unix.SetfsuidRetUid(uid)
	now, _ := unix.SetfsuidRetUid(-1)
	return now == uid
}
