package evidence

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Record is one gate's evidence, opened for reading. Nothing in it can be
// trusted before [Record.Verify].
type Record struct {
	Dir     string
	FS      fs.FS
	Result  *receipt.Result
	Running bool // the run is still writing to the folder

	receipt []byte // the bytes that Result was read from
}

// Open reads the receipt in a gate's folder, or each one in a run's.
func Open(dir string) ([]*Record, error) {
	dirs, err := gateFolders(dir)
	if err == nil && len(dirs) == 0 {
		err = fmt.Errorf("no %s in it, or in a folder directly below it", receipt.FileReceipt)
	}
	if err != nil {
		return nil, gate.Reasonf(gate.BadConfig, "cannot read evidence from %s: %v", dir, err).
			WithHint("name a folder that apply wrote, such as %s/RUN or %[1]s/RUN/GATE", runsDir)
	}
	var records []*Record
	for _, dir := range dirs {
		rec := &Record{Dir: dir, FS: plainFS(dir)}
		rec.receipt, rec.Result, err = readReceipt(rec.FS)
		if err == nil && len(rec.Result.Files) == 0 {
			if rec.Running = claimed(dir); !rec.Running {
				rec.receipt, rec.Result, err = readReceipt(rec.FS) // the run may have ended just now
			}
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read evidence from %s: %w", dir, err)
		}
		records = append(records, rec)
	}
	return records, nil
}

// claimed reports whether a run holds the lock on a gate's folder.
func claimed(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	return errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// gateFolders returns dir if it is a gate's evidence, and else the folders in
// it that are. One that has lost its receipt still counts, so that the loss is
// reported.
func gateFolders(dir string) ([]string, error) {
	isGate := func(dir string) bool {
		return slices.ContainsFunc([]string{receipt.FileReceipt, receipt.FileGate}, func(name string) bool {
			info, err := os.Lstat(filepath.Join(dir, name))
			return err == nil && !info.IsDir()
		})
	}
	if isGate(dir) {
		return []string{filepath.Clean(dir)}, nil
	}
	entries, err := os.ReadDir(dir)
	var dirs []string
	for _, entry := range entries {
		if sub := filepath.Join(dir, entry.Name()); entry.IsDir() && isGate(sub) {
			dirs = append(dirs, sub)
		}
	}
	return dirs, err
}

func readRecord(fsys fs.FS, name string) ([]byte, error) {
	data, err := readFile(fsys, name, maxRecord)
	if err != nil {
		return nil, err
	}
	return data, checkCounts(name, data)
}

func readReceipt(fsys fs.FS) ([]byte, *receipt.Result, error) {
	data, err := readRecord(fsys, receipt.FileReceipt)
	if err != nil {
		return nil, nil, err
	}
	// Decoding goes on past a field of the wrong type, but not past an unknown
	// verdict, so a newer format's number is read on its own.
	var head struct{ Format int }
	if json.Unmarshal(data, &head) == nil && head.Format > receipt.Format {
		return nil, nil, gate.Reasonf(gate.BadConfig, "%s is in format %d, and this gatekeeper reads up to format %d",
			receipt.FileReceipt, head.Format, receipt.Format).WithHint("install a newer gatekeeper")
	}
	var r receipt.Result
	if err := json.Unmarshal(data, &r); err != nil {
		return nil, nil, fmt.Errorf("%s does not parse: %w", receipt.FileReceipt, err)
	}
	if r.Format < 1 || r.Gate == "" {
		return nil, nil, fmt.Errorf("%s is not a gatekeeper receipt: it lacks a format or a gate", receipt.FileReceipt)
	}
	return data, &r, nil
}

// Gate reads gate.json, which is as hostile as the rest.
func (rec *Record) Gate() (*gate.Gate, error) {
	var g gate.Gate
	data, err := readRecord(rec.FS, receipt.FileGate)
	if err == nil {
		err = json.Unmarshal(data, &g)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s in %s: %w", receipt.FileGate, rec.Dir, err)
	}
	return Recorded(&g), nil
}
