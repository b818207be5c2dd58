//go:build linux

package tree

import (
	"bytes"
	"cmp"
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

func (t *Tracker) blobOfBytes(content []byte) string {
	h := t.newHash()
	fmt.Fprintf(h, "blob %d\x00%s", len(content), content)
	return hex.EncodeToString(h.Sum(nil))
}

func (t *Tracker) read(e entry) ([]byte, error) {
	var content bytes.Buffer
	err := t.copyTo(&content, e)
	return content.Bytes(), err
}

// at calls use with the entry at a path, which may lead through no link.
func (t *Tracker) at(name string, use func(entry) error) error {
	folder, base := path.Split(name)
	dir, err := unix.Openat2(int(t.top.Fd()), path.Clean(folder), &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return &fs.PathError{Op: "open", Path: path.Clean(folder), Err: err}
	}
	defer unix.Close(dir)
	e, ok, err := lstat(dir, base, folder)
	if !ok {
		return cmp.Or(err, fmt.Errorf("%s is not a file", name))
	}
	return use(e)
}

// Fetch writes the contents of changes, back to back.
func (t *Tracker) Fetch(w io.Writer, changes []gate.Change) (err error) {
	for _, c := range changes {
		if c.BySetup {
			_, err = w.Write(t.marked.left[string(c.Path)].content)
		} else {
			err = t.at(string(c.Path), func(e entry) error {
				e.size = c.Size
				return t.copyTo(w, e)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
