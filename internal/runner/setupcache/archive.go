//go:build linux

package setupcache

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
)

// An archive is a tar file followed by its CRC-32. Its first entry holds
// [About], and the others are named by their area and their path in it. It is
// not compressed, which would cost more time than all the rest.

// typeRemoved marks what the setup deleted. No real device is ever saved.
const typeRemoved = tar.TypeChar

const bufferSize = 256 << 10

// About is what an archive holds beside files.
type About struct {
	ID     string
	Commit string
	Env    []string // the setup's GATE_ENV lines
}

// Archive is a saved setup.
type Archive struct {
	About
	Entries int // how many files and folders [Save] selected

	file *os.File
	size int64 // without the checksum
}

// Close frees the archive.
func (a *Archive) Close() { a.file.Close() }

// Contents returns all the archive's bytes, with names and files as they are.
func (a *Archive) Contents() io.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(a.file, 0, a.size), bufferSize)
}

// Save archives what has changed in the areas since their Mark, in a nameless
// file in dir. Nothing may be running in their room.
func Save(ctx context.Context, dir string, about About, areas []*Area) (*Archive, error) {
	file, err := os.CreateTemp(dir, "cache")
	if err != nil {
		return nil, err
	}
	a := &Archive{About: about, file: file}
	if err = os.Remove(file.Name()); err == nil {
		err = a.write(ctx, areas)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return a, nil
}

func (a *Archive) write(ctx context.Context, areas []*Area) (err error) {
	sum := crc32.NewIEEE()
	buffered := bufio.NewWriterSize(io.MultiWriter(a.file, sum), bufferSize)
	w := &writer{Writer: tar.NewWriter(buffered), buffer: make([]byte, bufferSize)}
	if err := w.addAbout(a.About); err != nil {
		return err
	}
	for _, area := range areas {
		if err := w.addArea(ctx, area); err != nil {
			return err
		}
	}
	if err := errors.Join(w.Close(), buffered.Flush()); err != nil {
		return err
	}
	a.Entries = w.entries
	if a.size, err = a.file.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	_, err = a.file.Write(sum.Sum(nil))
	return err
}

type writer struct {
	*tar.Writer
	buffer  []byte
	entries int

	area    *Area
	folders map[string]bool // of the area, those that are in the archive
}

func (w *writer) addAbout(about About) error {
	var text bytes.Buffer
	if err := gob.NewEncoder(&text).Encode(about); err != nil {
		return err
	}
	if err := w.WriteHeader(&tar.Header{Name: "about", Size: int64(text.Len())}); err != nil {
		return err
	}
	_, err := text.WriteTo(w)
	return err
}

func (w *writer) addArea(ctx context.Context, area *Area) error {
	w.area = area
	w.folders = map[string]bool{".": true}
	gone := maps.Clone(area.before)
	err := area.walk(ctx, func(name string, info fs.FileInfo) error {
		w.entries++
		delete(gone, name)
		if was, existed := area.before[name]; existed && was == stampOf(info) {
			return nil
		}
		return w.add(name, info)
	})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		if parent, err := area.Root.Lstat(path.Dir(name)); err != nil || !parent.IsDir() {
			continue // It goes with a folder above it.
		}
		if err := w.addHeader(&tar.Header{Name: name, Typeflag: typeRemoved}); err != nil {
			return err
		}
	}
	return nil
}

// add archives a folder, a link or a regular file, and leaves out any other kind.
func (w *writer) add(name string, info fs.FileInfo) (err error) {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case info.IsDir():
		w.folders[name] = true
		header.Typeflag = tar.TypeDir
		return w.addHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = w.area.Root.Readlink(name); err != nil {
			return err
		}
		return w.addHeader(header)
	case !info.Mode().IsRegular():
		return nil
	}
	file, err := w.area.Root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag = tar.TypeReg
	header.Size = info.Size()
	if err := w.addHeader(header); err != nil {
		return err
	}
	_, err = io.CopyBuffer(w.Writer, io.LimitReader(file, header.Size), w.buffer)
	return err
}

// addHeader starts an entry, after those of the folders above it.
func (w *writer) addHeader(header *tar.Header) error {
	if parent := path.Dir(header.Name); !w.folders[parent] {
		info, err := w.area.Root.Lstat(parent)
		if err != nil {
			return err
		}
		if err := w.add(parent, info); err != nil {
			return err
		}
	}
	header.Name = w.area.Name + "/" + header.Name
	header.Format = tar.FormatGNU // It cuts a time down to its second, as Python's compiled files do.
	return w.WriteHeader(header)
}

// openArchive reads a file through, and accepts it only if it is the whole archive with this id.
func openArchive(file *os.File, id string) (*Archive, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	a := &Archive{file: file, size: info.Size() - crc32.Size}
	if a.size < 0 || !info.Mode().IsRegular() {
		return nil, errors.New("it is not an archive")
	}
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, a.Contents()); err != nil {
		return nil, err
	}
	recorded := make([]byte, crc32.Size)
	if _, err := file.ReadAt(recorded, a.size); err != nil {
		return nil, err
	}
	if !bytes.Equal(recorded, sum.Sum(nil)) {
		return nil, errors.New("its checksum is wrong")
	}
	entries := tar.NewReader(a.Contents())
	if _, err := entries.Next(); err != nil {
		return nil, err
	}
	if err := gob.NewDecoder(entries).Decode(&a.About); err != nil {
		return nil, err
	}
	if a.ID != id {
		return nil, errors.New("it belongs to another setup")
	}
	return a, nil
}
