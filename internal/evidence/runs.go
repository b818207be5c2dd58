package evidence

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

const (
	// StateDir is the folder beside a gate file that holds its runs.
	StateDir = ".gatekeeper"
	runsDir  = StateDir + "/runs"
)

// DefaultOut makes the folder for a run's evidence beside its gate file, in a
// folder that git ignores.
func DefaultOut(configDir, run string) (string, error) {
	out := filepath.Join(configDir, runsDir, run)
	err := os.MkdirAll(out, 0o777)
	if err == nil {
		err = ignoreInGit(filepath.Join(configDir, StateDir))
	}
	if err != nil {
		return "", gate.Reasonf(gate.BadConfig, "cannot make a folder for the evidence: %v", err).
			WithHint("choose another with --out; if a run under sudo made %s, give it back with chown -R", StateDir)
	}
	return out, nil
}

func ignoreInGit(dir string) error {
	file, err := os.OpenFile(filepath.Join(dir, ".gitignore"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString("*\n")
	return errors.Join(err, file.Close())
}

// Latest returns the folder of the newest run of the gate file in configDir,
// or "" when there is none. Run ids sort by time, but only to the second: within
// one, the receipts decide.
func Latest(configDir string) (latest string) {
	var second string
	var started time.Time
	runs, _ := os.ReadDir(filepath.Join(configDir, runsDir))
	for _, run := range slices.Backward(runs) {
		if !strings.HasPrefix(run.Name(), second) {
			break
		}
		dir := filepath.Join(configDir, runsDir, run.Name())
		gates, _ := gateFolders(dir)
		if !run.IsDir() || len(gates) == 0 {
			continue
		}
		var at time.Time
		if _, r, err := readReceipt(plainFS(gates[0])); err == nil {
			at = r.Started
		}
		if latest == "" || at.After(started) {
			latest, started, second = dir, at, strings.TrimRight(run.Name(), "0123456789abcdef")
		}
	}
	return latest
}

// WriteRunReport writes a report on the whole run beside the gates' folders.
// It replaces no file but an older run's report.
func WriteRunReport(out, name string, content func(io.Writer) error) error {
	path := filepath.Join(out, name)
	if _, err := os.Lstat(path); err == nil && !isRunReport(out, name) {
		return gate.Reasonf(gate.BadConfig, "cannot write %s: it exists, and gatekeeper did not write it", path).
			WithHint("choose another folder with --out")
	}
	return render(path, content)
}

func isRunReport(out, name string) bool {
	file, err := plainFS(out).Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 512))
	return bytes.Contains(head, []byte(receipt.RunReportMark))
}

// removeRunReports keeps a run that is killed from leaving an older run's
// green reports for a CI system to find.
func removeRunReports(out string) error {
	for _, name := range receipt.RunReports() {
		if !isRunReport(out, name) {
			continue
		}
		if err := os.Remove(filepath.Join(out, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove an older run's report: %w", err)
		}
	}
	return nil
}

// Locate returns the evidence that dir stands for: the latest run of a gate
// file's folder, or else dir itself. Without dir, it looks for the nearest
// latest run, from the working folder up to its repository's root.
func Locate(dir string) (string, error) {
	if dir != "" {
		return cmp.Or(Latest(dir), dir), nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; ; dir = filepath.Dir(dir) {
		if latest := Latest(dir); latest != "" {
			return latest, nil
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return "", gate.Reasonf(gate.BadConfig, "there is no run to show here").
				WithHint("run gatekeeper apply, or name a folder: gatekeeper show EVIDENCE")
		}
	}
}
