//go:build linux

package files

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// moves learns from the kernel which folders are renamed. A folder that is
// swapped for another and then swapped back leaves no mark on its files.
type moves struct {
	inotify int
	folders map[int32]string // by watch descriptor
}

// watchMoves watches every folder above the paths.
func watchMoves(checkout *os.File, paths []string) (*moves, error) {
	inotify, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, cannotWatch(err)
	}
	m := &moves{inotify: inotify, folders: map[int32]string{}}
	seen := map[string]bool{".": true}
	for _, file := range paths {
		for dir := path.Dir(file); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if err := m.add(checkout, dir); err != nil {
				m.close()
				return nil, cannotWatch(err)
			}
		}
	}
	return m, nil
}

func cannotWatch(err error) error {
	return gate.Reasonf(gate.BadHost, "cannot watch the checkout's folders: %v", err).
		WithHint("the host's limits fs.inotify.max_user_watches and fs.inotify.max_user_instances may be too low")
}

func (m *moves) add(checkout *os.File, name string) error {
	dir, err := openBelow(checkout, name, unix.O_PATH|unix.O_DIRECTORY)
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) {
		return nil // The files below it cannot be seen either.
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	relock, err := unlock(dir)
	if err != nil {
		return err
	}
	defer relock()
	id, err := unix.InotifyAddWatch(m.inotify, procPath(dir), unix.IN_MOVE_SELF|unix.IN_ONESHOT)
	m.folders[int32(id)] = name
	return err
}

// read returns a function that reports whether a folder above a file was renamed.
func (m *moves) read() (moved func(file string) bool, _ error) {
	renamed := map[string]bool{}
	events := make([]byte, 64<<10)
	for {
		n, err := unix.Read(m.inotify, events)
		if errors.Is(err, unix.EAGAIN) {
			break
		}
		if err != nil {
			return nil, err
		}
		// An event about the folder itself carries no name, so all have one size.
		for at := 0; at < n; at += unix.SizeofInotifyEvent {
			id := int32(binary.NativeEndian.Uint32(events[at:]))
			mask := binary.NativeEndian.Uint32(events[at+4:])
			if mask&unix.IN_Q_OVERFLOW != 0 {
				return func(string) bool { return true }, nil
			}
			if mask&unix.IN_MOVE_SELF != 0 {
				renamed[m.folders[id]] = true
			}
		}
	}
	return func(file string) bool {
		for dir := path.Dir(file); len(renamed) > 0 && dir != "."; dir = path.Dir(dir) {
			if renamed[dir] {
				return true
			}
		}
		return false
	}, nil
}

// close does not wait for the kernel, which takes some milliseconds over it.
func (m *moves) close() { go unix.Close(m.inotify) }
