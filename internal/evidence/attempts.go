package evidence

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// SetAside moves the files of a failed attempt to a folder of their own, and
// finishes that as a gate's evidence with r as its receipt.
func (f *Folder) SetAside(g *gate.Gate, r *receipt.Result, reports []Report, signer *Signer) error {
	dir := receipt.DirAttempt(r.Attempt)
	attempt := &Folder{path: filepath.Join(f.path, dir)}
	entries, err := os.ReadDir(f.path)
	if err = cmp.Or(err, os.MkdirAll(attempt.path, 0o777)); err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := entry.Name(); name {
		case receipt.FileReceipt, receipt.FileSignature, receipt.FileGate, receipt.DirAttempts, receipt.DirEarlier:
		case receipt.FileTask, receipt.FileSent:
			data, readErr := fs.ReadFile(f.FS(), name)
			err = errors.Join(err, readErr, attempt.write(name, data))
		default:
			err = errors.Join(err, os.Rename(filepath.Join(f.path, name), filepath.Join(attempt.path, name)))
		}
	}
	f.space.logsMoved(f.path, dir)
	if err = errors.Join(err, f.startAttempt()); err != nil {
		return err
	}
	return attempt.Finish(g, r, reports, signer)
}

// startAttempt makes the files that every attempt has, even one that ends early.
func (f *Folder) startAttempt() error {
	return errors.Join(f.write(receipt.FilePatch, nil), f.write(receipt.FileTrace, nil), f.write(receipt.FileNetwork, nil),
		os.Mkdir(filepath.Join(f.path, receipt.DirLogs), 0o777))
}
