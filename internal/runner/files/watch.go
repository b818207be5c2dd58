//go:build linux

package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// state is a watched path at one moment. The zero value is a path that does not exist.
type state struct {
	stamp
	mode gate.Mode
	size int64
	sum  [sha256.Size]byte // zero until it has been read
}

// modeOther stands for a folder, a pipe, or anything that the user may not look at.
const modeOther gate.Mode = 1

// Known remembers the watched files of one checkout from one command to the next.
type Known struct {
	read map[string]state // so that a file is read again only after it was written
	left map[string]state // as the last command left it, so that a change between two commands counts
}

// NewKnown returns the memory of a checkout that has not been watched yet.
func NewKnown() Known { return Known{read: map[string]state{}, left: map[string]state{}} }

// Watch finds out what a command does to some files of a checkout.
type Watch struct {
	checkout *os.File
	known    Known
	paths    []string
	before   []state
	overlaid map[string]gate.File
	moves    *moves
	buffer   []byte
}

// StartWatch notes how the paths should be now: as the overlay has them, or as
// the last command left them. A process that is already running may have
// changed them since.
func StartWatch(ctx context.Context, checkout *os.File, paths []string, overlay []gate.File, known Known) (*Watch, error) {
	moves, err := watchMoves(checkout, paths)
	if err != nil {
		return nil, err
	}
	w := &Watch{checkout: checkout, known: known, paths: paths, moves: moves, buffer: make([]byte, 64<<10)}
	written := map[string]gate.File{}
	w.overlaid = written
	for _, f := range overlay {
		if _, ok := written[f.Path]; !ok || f.Mode != gate.ModeDeleted {
			written[f.Path] = f
		}
	}
	w.before = make([]state, len(paths))
	for i, path := range paths {
		now, err := w.look(path)
		if err == nil {
			now, err = w.read(ctx, path, now)
		}
		if err != nil {
			w.Close()
			return nil, err
		}
		f, overlaid := written[path]
		left, watchedBefore := known.left[path]
		switch {
		case overlaid && !now.holds(f):
			now = stateOf(f)
		case !overlaid && watchedBefore && (left.mode != now.mode || left.sum != now.sum):
			now = left
		}
		w.before[i] = now
	}
	return w, nil
}

func stateOf(f gate.File) state {
	if f.Mode == gate.ModeDeleted {
		return state{}
	}
	return state{mode: f.Mode, size: int64(len(f.Data)), sum: sha256.Sum256(f.Data)}
}

func (s state) holds(f gate.File) bool {
	if f.Mode == gate.ModeDeleted {
		return s.mode == gate.ModeDeleted || s.mode == modeOther // The overlay may have made a folder there.
	}
	s.stamp = stamp{}
	return s == stateOf(f)
}

// Finish returns the paths whose content or mode differs, and those that were
// written to at all, which include the first.
func (w *Watch) Finish(ctx context.Context) (changed, touched []string, _ error) {
	moved, err := w.moves.read()
	if err != nil {
		return nil, nil, err
	}
	for i, path := range w.paths {
		before := w.before[i]
		now, err := w.look(path)
		if err != nil {
			return nil, nil, err
		}
		differs := now.mode != before.mode || now.size != before.size
		if !differs && now.stamp != before.stamp {
			if now, err = w.read(ctx, path, now); err != nil {
				return nil, nil, err
			}
			differs = now.sum != before.sum
		}
		if _, overlaid := w.overlaid[path]; !overlaid && differs {
			delete(w.known.left, path)
		} else if !overlaid {
			w.known.left[path] = before
		}
		if differs {
			changed = append(changed, path)
		}
		if differs || now.stamp != before.stamp || moved(path) {
			touched = append(touched, path)
		}
	}
	return changed, touched, nil
}

// Close ends the watch.
func (w *Watch) Close() { w.moves.close() }

// look returns a path's state without its sum.
func (w *Watch) look(path string) (state, error) {
	f, err := openBelow(w.checkout, path, unix.O_PATH)
	switch {
	case isAbsent(err):
		return state{}, nil
	case errors.Is(err, fs.ErrPermission):
		return state{mode: modeOther}, nil
	case err != nil:
		return state{}, err
	}
	defer f.Close()
	var st unix.Stat_t
	if err := unix.Fstat(fdOf(f), &st); err != nil {
		return state{}, err
	}
	s := state{stamp: stampOf(&st), size: st.Size}
	switch kind := st.Mode & unix.S_IFMT; {
	case kind == unix.S_IFLNK:
		n, err := unix.Readlinkat(fdOf(f), "", w.buffer)
		if err != nil {
			return state{}, err
		}
		s.mode = gate.ModeSymlink
		s.sum = sha256.Sum256(w.buffer[:n])
	case kind != unix.S_IFREG:
		s = state{mode: modeOther}
	case st.Mode&0o100 != 0:
		s.mode = gate.ModeExecutable
	default:
		s.mode = gate.ModeFile
	}
	return s, nil
}

// read adds a regular file's sum to its state. The sum stays zero if the room has put the file out of reach.
func (w *Watch) read(ctx context.Context, path string, s state) (state, error) {
	if s.mode != gate.ModeFile && s.mode != gate.ModeExecutable {
		return s, ctx.Err()
	}
	if known := w.known.read[path]; known.stamp == s.stamp {
		return known, ctx.Err()
	}
	awaitLaterTime(s.ctime)
	f, err := openBelow(w.checkout, path, unix.O_RDONLY|unix.O_NONBLOCK)
	if isAbsent(err) || errors.Is(err, fs.ErrPermission) {
		return s, nil
	}
	if f, _, err = onlyRegular(f, err); err != nil {
		return s, err
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, cancellable{ctx, io.LimitReader(f, s.size)}, w.buffer); err != nil {
		return s, err
	}
	sum.Sum(s.sum[:0])
	w.known.read[path] = s
	return s, nil
}

// awaitLaterTime returns once a write would give a file a ctime after this one.
// The clock that stamps files moves only every few milliseconds.
func awaitLaterTime(ctime int64) {
	const tick = 10 * time.Millisecond // at the most
	if age := time.Since(time.Unix(0, ctime)); age > -tick && age < tick {
		time.Sleep(tick - age)
	}
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}
