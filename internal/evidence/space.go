package evidence

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

const (
	// reserveSize is enough for a receipt and a small patch.
	reserveSize = 64 << 10
	// keptOfLog is how much of its end a log keeps when it is given up.
	keptOfLog = 8 << 10
)

// space decides what gives way when the disk is full. Logs go first, the
// largest before the others. A reserve covers a disk that something else filled.
type space struct {
	mu      sync.Mutex
	logs    []*tailLog
	reserve *os.File // has no name, so that a killed run does not leave it
}

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// reserveIn sets space aside. A run that cannot do so goes on without.
func (s *space) reserveIn(dir string) {
	file, err := os.CreateTemp(dir, ".reserve-")
	if err != nil {
		return
	}
	_ = os.Remove(file.Name())
	_, _ = file.Write(make([]byte, reserveSize))
	s.reserve = file
}

func (s *space) releaseReserve() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reserve.Close() == nil
}

func (s *space) track(l *tailLog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs = append(s.logs, l)
}

// logsMoved follows the logs of an attempt to its own folder, dir, below root.
func (s *space) logsMoved(root, dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.logs {
		l.mu.Lock()
		if path.Dir(l.name) == receipt.DirLogs {
			l.name = path.Join(dir, l.name)
			l.path = filepath.Join(root, l.name)
		}
		l.mu.Unlock()
	}
}

// giveUpLog frees the space of the largest log, and reports whether there was one.
func (s *space) giveUpLog() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var largest *tailLog
	size := int64(2 * keptOfLog)
	for _, l := range s.logs {
		if n := l.reclaimable(); n > size {
			largest = l
			size = n
		}
	}
	if largest != nil {
		largest.mu.Lock()
		defer largest.mu.Unlock()
		largest.giveUp(syscall.ENOSPC)
	}
	return largest != nil
}

func (s *space) giveUpAnything() bool { return s.giveUpLog() || s.releaseReserve() }

// lostLogs returns an error that names the logs which were given up, if any were.
func (s *space) lostLogs() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for _, l := range s.logs {
		l.mu.Lock()
		if l.lost != nil {
			names = append(names, l.name)
		}
		l.mu.Unlock()
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("the disk is full, so only the end of %s was kept", text.List(names))
}

// retry repeats an action that found the disk full, for as long as free makes room.
func retry(free func() bool, action func() error) error {
	for {
		if err := action(); !diskFull(err) || !free() {
			return err
		}
	}
}

// create starts a file for which free makes room when the disk is full.
func create(path string, free func() bool) (io.WriteCloser, error) {
	var file *os.File
	err := retry(free, func() (err error) {
		file, err = os.Create(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return retryingFile{file, free}, nil
}

type retryingFile struct {
	io.WriteCloser
	free func() bool
}

func (f retryingFile) Write(p []byte) (written int, err error) {
	err = retry(f.free, func() error {
		n, err := f.WriteCloser.Write(p[written:])
		written += n
		return err
	})
	return written, err
}
