package evidence

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"gatekeeper/internal/receipt"
)

// maxArtifactPath keeps the receipt, which lists every path, within its own limit.
const maxArtifactPath = 1024

// Artifact adds a file below the folder of artifacts, unless fill fails. It never
// replaces a file, and on a full disk nothing else gives way to it.
func (f *Folder) Artifact(name string, fill func(io.Writer) error) (err error) {
	switch {
	case !fs.ValidPath(name) || !strings.HasPrefix(name, receipt.DirArtifacts+"/"):
		return errors.New("that cannot name an artifact")
	case len(name) > maxArtifactPath || strings.Count(name, "/") >= maxDepth:
		return errors.New("its path is too long")
	}
	defer func() {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err // The caller names the file.
		}
		if err != nil {
			f.removeEmptyFolders(path.Dir(name))
		}
	}()
	whole := filepath.Join(f.path, name)
	if err := os.MkdirAll(filepath.Dir(whole), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(whole, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(whole))
	}
	return nil
}

func (f *Folder) removeEmptyFolders(dir string) {
	for ; dir != "."; dir = path.Dir(dir) {
		_ = syscall.Rmdir(filepath.Join(f.path, dir)) // It fails for one that holds a file.
	}
}
