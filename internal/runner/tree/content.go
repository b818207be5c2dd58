//go:build linux

package tree

import (
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// open returns a file's bytes, or a link's target.
func (e entry) open() (io.ReadCloser, error) {
	name := path.Base(e.path)
	if e.mode == gate.ModeSymlink {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(e.dir, name, target)
		if err != nil {
			return nil, &fs.PathError{Op: "readlink", Path: e.path, Err: err}
		}
		return io.NopCloser(strings.NewReader(string(target[:n]))), nil
	}
	fd, err := unix.Openat(e.dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: e.path, Err: err}
	}
	return os.NewFile(uintptr(fd), e.path), nil
}

// copyTo writes exactly the entry's size.
func (t *Tracker) copyTo(w io.Writer, e entry) error {
	content, err := e.open()
	if err != nil {
		return err
	}
	defer content.Close()
	n, err := io.CopyBuffer(w, io.LimitReader(content, e.size), t.buffer)
	if err == nil && n != e.size {
		err = fmt.Errorf("%s changed while it was read", e.path)
	}
	return err
}

// blob returns git's id for the entry's bytes.
func (t *Tracker) blob(e entry) (string, error) {
	h := t.newHash()
	fmt.Fprintf(h, "blob %d\x00", e.size)
	if err := t.copyTo(h, e); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// Fetch writes the contents of changes, back to back.
func (t *Tracker) Fetch(w io.Writer, changes []gate.Change) error {
	for _, c := range changes {
		name := string(c.Path)
		dir, err := unix.Openat2(int(t.root.Fd()), path.Dir(name), &unix.OpenHow{
			Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
		})
		if err != nil {
			return &fs.PathError{Op: "open", Path: path.Dir(name), Err: err}
		}
		err = t.copyTo(w, entry{stamp{mode: c.Mode, size: c.Size}, name, dir})
		unix.Close(dir)
		if err != nil {
			return err
		}
	}
	return nil
}
