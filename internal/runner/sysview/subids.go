package sysview

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
)

// Elsewhere is the advice for a machine on which no view can be made.
const Elsewhere = "or declare a docker, ssh or cloud host"

// rangeSize covers every id that useradd may choose.
const rangeSize = 65535

// SubordinateIDs returns where this user's ranges of user and group ids start.
// The error says why a user who is not root can have no view.
func SubordinateIDs() (uids, gids string, _ error) {
	me, err := user.Current()
	if err != nil {
		me = &user.User{Uid: strconv.Itoa(os.Getuid()), Username: strconv.Itoa(os.Getuid())}
	}
	uids, uidErr := subordinate("/etc/subuid", me)
	gids, gidErr := subordinate("/etc/subgid", me)
	_, toolErr := exec.LookPath("newuidmap")
	if err := cmp.Or(uidErr, gidErr, toolErr); err != nil {
		return "", "", gate.Reasonf(gate.BadHost, "cannot create a separate user without root: %v", err).WithHint(
			"use --sudo (on an ssh host, root or a user with passwordless sudo); or install uidmap and run: sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 %s; %s",
			me.Username, Elsewhere)
	}
	return uids, gids, nil
}

// subordinate returns the start of the user's first range that is large enough.
func subordinate(path string, me *user.User) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != 3 || (fields[0] != me.Username && fields[0] != me.Uid) {
			continue
		}
		if size, err := strconv.Atoi(fields[2]); err == nil && size >= rangeSize {
			return fields[1], nil
		}
	}
	return "", fmt.Errorf("%s has no range of 65536 ids for %s", path, me.Username)
}
