package evidence

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Log starts logs/<name>.log and returns its path within the evidence. A name
// that is taken gets a number. Past [gate.MaxLog], the log keeps its tail
// under a line that says so. A log that finds the disk full gives its space
// back, and fails from then on.
func (f *Folder) Log(name string) (w io.WriteCloser, rel string, err error) {
	name = strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-", r) {
			return r
		}
		return '_'
	}, name)
	name = name[:min(len(name), 200)]
	rel = path.Join(receipt.DirLogs, name+".log")
	for n := 2; ; n++ {
		file, err := os.OpenFile(filepath.Join(f.path, rel), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			log := &tailLog{path: file.Name(), name: rel, limit: gate.MaxLog, file: file}
			f.space.track(log)
			return log, rel, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, "", err
		}
		rel = path.Join(receipt.DirLogs, fmt.Sprintf("%s.%d.log", name, n))
	}
}

// tailLog keeps the last limit bytes written to it. Whenever the file is full
// it is set aside and a new one begun, so what a killed run leaves is still in
// order. Close joins the two.
type tailLog struct {
	path  string
	name  string // within the evidence
	limit int64

	mu    sync.Mutex
	file  *os.File // nil once closed
	older *os.File // full, and no longer in the folder
	size  int64    // of file
	total int64
	lost  error // why the log was given up
}

func (l *tailLog) Write(p []byte) (written int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return 0, fs.ErrClosed
	}
	err = l.lost
	for written < len(p) && err == nil {
		if l.size == l.limit {
			l.older.Close()
			if l.older, err = l.restart(); err != nil {
				break
			}
		}
		var n int
		n, err = l.file.Write(p[written:][:min(int64(len(p)-written), l.limit-l.size)])
		written += n
		l.size += int64(n)
		l.total += int64(n)
	}
	if diskFull(err) {
		l.giveUp(err)
	}
	return written, err
}

// reclaimable is about how much space giving the log up would free.
func (l *tailLog) reclaimable() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost != nil {
		return 0
	}
	return l.total
}

// giveUp cuts the log down to its last lines. The caller holds the lock. Errors
// are dropped, because the log already counts as lost.
func (l *tailLog) giveUp(cause error) {
	if l.lost != nil {
		return
	}
	l.lost = cause
	l.older.Close()
	l.older = nil
	file, err := os.OpenFile(l.path, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Seek(-keptOfLog, io.SeekEnd) // fails on a shorter file, which is then read whole
	end, _ := io.ReadAll(file)
	_ = file.Truncate(0)
	_, _ = file.WriteAt(append([]byte("[gatekeeper: the disk was full, so only this part of the log was kept]\n"), end...), 0)
}

// restart begins an empty file and returns the last one, still open.
func (l *tailLog) restart() (*os.File, error) {
	if err := os.Remove(l.path); err != nil {
		return nil, err
	}
	next, err := os.Create(l.path)
	if err != nil {
		return nil, err
	}
	last := l.file
	l.file, l.size = next, 0
	return last, nil
}

func (l *tailLog) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil
	}
	if l.older != nil {
		err = errors.Join(l.join(), l.older.Close())
	}
	if diskFull(err) {
		l.giveUp(err)
	}
	err = errors.Join(err, l.file.Close())
	l.file = nil
	return err
}

func (l *tailLog) join() error {
	size := l.size
	newer, err := l.restart()
	if err != nil {
		return err
	}
	defer newer.Close()
	mark := fmt.Sprintf("[gatekeeper: this log was truncated to its end; the step printed %d bytes]\n", l.total)
	keep := l.limit - int64(len(mark))
	fromNewer := min(keep, size)
	fromOlder := keep - fromNewer
	_, err = io.Copy(l.file, io.MultiReader(strings.NewReader(mark),
		io.NewSectionReader(l.older, l.limit-fromOlder, fromOlder),
		io.NewSectionReader(newer, size-fromNewer, fromNewer)))
	return err
}
