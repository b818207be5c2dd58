//go:build linux

package setupcache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Store holds the archives of one runner. It is safe for concurrent use.
type Store struct {
	mu   sync.Mutex
	held map[string]*Archive

	folder  *os.Root // of kept caches; nil if none can be kept
	machine string
}

// KeepIn lets the store keep caches in a folder, and removes those that have
// expired there. It must come before any other call.
func (s *Store) KeepIn(dir string) (err error) {
	if s.folder, err = os.OpenRoot(dir); err != nil {
		return err
	}
	list, err := List(s.folder)
	for _, kept := range list {
		if time.Now().After(kept.Expires) {
			_ = s.folder.Remove(kept.Name) // Load refuses it in any case.
		}
	}
	return err
}

// Keeps reports whether a cache can outlive the run.
func (s *Store) Keeps() bool { return s.folder != nil }

// SetMachine describes the host's programs. A cache that was kept under another
// description is not found.
func (s *Store) SetMachine(description string) { s.machine = description }

// Hold takes an archive over, until it is dropped or the runner ends.
func (s *Store) Hold(name string, a *Archive) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = map[string]*Archive{}
	}
	s.held[name] = a
}

// Held returns an archive, or nil.
func (s *Store) Held(name string) *Archive {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[name]
}

// Drop frees an archive's space.
func (s *Store) Drop(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.held[name]; a != nil {
		a.Close()
		delete(s.held, name)
	}
}

func (s *Store) fileName(id string, keep time.Duration) string {
	return keptName(fmt.Sprintf("%x", sha256.Sum256([]byte(id+s.machine))), keep)
}

// Load returns a kept cache, or nil if there is none. One that cannot be read
// whole is removed, and the error says what was wrong with it.
func (s *Store) Load(id string, keep time.Duration) (*Archive, error) {
	name := s.fileName(id, keep)
	info, err := s.folder.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if age := time.Since(info.ModTime()); age > keep || age < -time.Hour {
		return nil, s.folder.RemoveAll(name)
	}
	file, err := s.folder.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err == nil {
		var a *Archive
		if a, err = openArchive(file, id); err == nil {
			return a, nil
		}
		file.Close()
	}
	return nil, errors.Join(err, s.folder.RemoveAll(name))
}

// Keep saves a copy of an archive for later runs. The copy gets its name only
// once it is whole. It is not synced, because Load notices what a power cut loses.
func (s *Store) Keep(a *Archive, keep time.Duration) error {
	dir, err := s.folder.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	fd, err := unix.Openat(int(dir.Fd()), ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("make a file with no name: %w", err)
	}
	file := os.NewFile(uintptr(fd), "cache")
	defer file.Close()
	if _, err := a.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if _, err := io.Copy(file, a.file); err != nil {
		return err
	}
	err = unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", fd), int(dir.Fd()), s.fileName(a.ID, keep), unix.AT_SYMLINK_FOLLOW)
	if errors.Is(err, fs.ErrExist) {
		return nil // Another run was quicker.
	}
	return err
}
