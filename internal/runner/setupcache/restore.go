//go:build linux

package setupcache

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// Restore writes the archive's files below the roots, which are named as its
// areas were. It replaces whatever is in their way, and follows no link. No file
// gets a later time than newest.
func (a *Archive) Restore(ctx context.Context, roots map[string]*os.Root, newest time.Time) error {
	r := &restorer{entries: tar.NewReader(a.Contents()), roots: roots, newest: newest, buffer: make([]byte, bufferSize)}
	defer r.leaveFolder()
	if _, err := r.entries.Next(); err != nil { // It holds About.
		return err
	}
	for ctx.Err() == nil {
		header, err := r.entries.Next()
		if errors.Is(err, io.EOF) {
			return r.setFolderModes()
		}
		if err != nil {
			return err
		}
		if err := r.restore(header); err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
	return ctx.Err()
}

// Replaces returns one of an area's files that Restore would replace or remove,
// or "" if it would leave them all alone.
func (a *Archive) Replaces(area string, files []string) (string, error) {
	if len(files) == 0 {
		return "", nil
	}
	fileAt := map[string]string{} // for each of the files, and for each folder above one
	for _, file := range files {
		for name := file; name != "."; name = path.Dir(name) {
			if name == file || fileAt[name] == "" {
				fileAt[name] = file
			}
		}
	}
	entries := tar.NewReader(io.NewSectionReader(a.file, 0, a.size)) // It seeks past the contents.
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return "", nil
		}
		if err != nil {
			return "", err
		}
		name, inArea := strings.CutPrefix(header.Name, area+"/")
		if file := fileAt[name]; inArea && file != "" && (file == name || header.Typeflag != tar.TypeDir) {
			return file, nil
		}
	}
}

type restorer struct {
	entries *tar.Reader
	roots   map[string]*os.Root
	newest  time.Time
	buffer  []byte

	folder     *os.Root // of the last entry, which the next one usually shares
	folderName string
	readOnly   []*tar.Header // folders that get their own mode once they are filled
}

func (r *restorer) enterFolder(name string) (err error) {
	if r.folder != nil && r.folderName == name {
		return nil
	}
	r.leaveFolder()
	area, within, _ := strings.Cut(name, "/")
	if r.roots[area] == nil {
		return errors.New("it is in no area of a room")
	}
	r.folderName = name
	r.folder, err = r.roots[area].OpenRoot(path.Clean(within))
	return err
}

func (r *restorer) leaveFolder() {
	if r.folder != nil {
		r.folder.Close()
		r.folder = nil
	}
}

func (r *restorer) restore(header *tar.Header) error {
	if err := r.enterFolder(path.Dir(header.Name)); err != nil {
		return err
	}
	name := path.Base(header.Name)
	if header.Typeflag == typeRemoved {
		return r.folder.RemoveAll(name)
	}
	err := r.create(name, header)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if old, err := r.folder.Lstat(name); err == nil && old.IsDir() && header.Typeflag == tar.TypeDir {
		return r.folder.Chmod(name, old.Mode().Perm()|0o700)
	}
	if err := r.folder.RemoveAll(name); err != nil {
		return err
	}
	return r.create(name, header)
}

// create fails with [fs.ErrExist], before it reads anything, if the name is taken.
func (r *restorer) create(name string, header *tar.Header) error {
	mode := fs.FileMode(header.Mode).Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		if mode&0o700 != 0o700 {
			r.readOnly = append(r.readOnly, header)
		}
		return r.folder.Mkdir(name, mode|0o700)
	case tar.TypeSymlink:
		return r.folder.Symlink(header.Linkname, name)
	}
	file, err := r.folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, r.entries, r.buffer) // The wrapper makes it use the buffer.
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	modified := header.ModTime
	if modified.After(r.newest) {
		modified = r.newest
	}
	return r.folder.Chtimes(name, time.Time{}, modified)
}

func (r *restorer) setFolderModes() error {
	for _, header := range slices.Backward(r.readOnly) {
		if err := r.enterFolder(path.Dir(header.Name)); err != nil {
			return err
		}
		if err := r.folder.Chmod(path.Base(header.Name), fs.FileMode(header.Mode).Perm()); err != nil {
			return err
		}
	}
	return nil
}
