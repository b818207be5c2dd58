package evidence

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"gatekeeper/internal/receipt"
)

var errNotPlain = errors.New("not a plain file")

// plainFS is a folder that anyone may have written. It opens only plain files
// and folders below itself: no link, wherever it leads, and no FIFO or device.
type plainFS string

func (dir plainFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	if strings.Count(name, "/") >= maxDepth {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fmt.Errorf("more than %d folders deep", maxDepth)}
	}
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for part := name; part != "."; part = path.Dir(part) {
		info, err := root.Lstat(part)
		if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			err = errNotPlain
		} else if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// walkFiles visits all that a receipt must list: everything but folders, the
// receipt and its signature.
func walkFiles(fsys fs.FS, visit func(name string) error) error {
	return fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == receipt.FileReceipt || name == receipt.FileSignature {
			return err
		}
		return visit(name)
	})
}

func hashFile(fsys fs.FS, name string) (string, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// readAll reads a file of at most limit bytes.
func readAll(file fs.File, name string, limit int64) ([]byte, error) {
	defer file.Close()
	var data []byte
	info, err := file.Stat()
	if err == nil && info.Size() <= limit {
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
	}
	if err == nil && max(info.Size(), int64(len(data))) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, limit>>20)
	}
	return data, err
}

func readFile(fsys fs.FS, name string, limit int64) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	return readAll(file, name, limit)
}
