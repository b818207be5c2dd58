package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Runs returns the folder of past runs that dir stands for: those of a gate
// file's folder, or else dir itself. Without dir, it looks for the nearest such
// folder, from the working folder up to its repository's root.
func Runs(dir string) (string, error) {
	if dir != "" {
		if _, err := os.Stat(filepath.Join(dir, runsDir)); err == nil {
			return filepath.Join(dir, runsDir), nil
		}
		_, err := os.ReadDir(dir)
		return dir, err
	}
	latest, err := Locate("")
	if err != nil {
		return "", gate.Reasonf(gate.BadConfig, "there is no past run here").
			WithHint("run gatekeeper apply, or name a folder that holds evidence")
	}
	return filepath.Dir(latest), nil
}

// Brief is the part of a receipt that says what ran and how it ended. Decoding
// it takes far less time and memory than a whole receipt does.
type Brief struct {
	Format   int             `json:"format"`
	Run      string          `json:"run"`
	Gate     string          `json:"gate"`
	ReplayOf string          `json:"replay_of"`
	Resumed  receipt.Resumed `json:"resumed"`
	Verdict  *gate.Verdict   `json:"verdict"`
	Reasons  []struct {
		Code gate.Code `json:"code"`
	} `json:"reasons"`
	Started time.Time             `json:"started"`
	Ended   time.Time             `json:"ended"`
	Inputs  receipt.Inputs        `json:"inputs"`
	Proved  receipt.Proved        `json:"result"`
	Host    receipt.HostFacts     `json:"host"`
	Checks  []receipt.CheckResult `json:"checks"`
	Cost    receipt.Cost          `json:"cost"`
}

// Walk visits each gate's folder at or below root, with its receipt or the reason
// why that cannot be read. It passes over gates that are still running. It does
// not look inside a gate's folder, where earlier attempts are kept, and follows no link.
func Walk(root string, visit func(dir string, brief *Brief, err error)) {
	w := walker{visit: visit}
	w.walk(filepath.Clean(root), 0)
}

// lenient reads JSON as encoding/json does. That package takes several times as
// long, which counts when there are thousands of files.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

type walker struct {
	visit  func(dir string, brief *Brief, err error)
	buffer bytes.Buffer // holds each receipt in turn
}

func (w *walker) walk(dir string, depth int) {
	switch brief, err := w.read(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err == nil && brief.Ended.IsZero() && claimed(dir):
		return
	default:
		w.visit(dir, brief, err)
		return
	}
	entries, err := os.ReadDir(dir)
	switch {
	case err != nil:
		w.visit(dir, nil, err)
	case depth == maxDepth:
		w.visit(dir, nil, fmt.Errorf("it is %d folders deep, which is the limit", maxDepth))
	case slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == receipt.FileGate }):
		w.visit(dir, nil, errors.New(receipt.FileReceipt+" is missing"))
	default:
		for _, entry := range entries {
			if entry.IsDir() {
				w.walk(filepath.Join(dir, entry.Name()), depth+1)
			}
		}
	}
}

func (w *walker) read(dir string) (*Brief, error) {
	file, err := os.OpenFile(filepath.Join(dir, receipt.FileReceipt), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is %w", receipt.FileReceipt, errNotPlain)
	} else if info.Size() > maxRecord {
		return nil, fmt.Errorf("%s is larger than %d MiB", receipt.FileReceipt, maxRecord>>20)
	}
	w.buffer.Reset()
	if _, err := w.buffer.ReadFrom(io.LimitReader(file, maxRecord)); err != nil {
		return nil, err
	}
	data := w.buffer.Bytes()
	if err := checkCounts(receipt.FileReceipt, data); err != nil {
		return nil, err
	}
	var b Brief
	err = json.Unmarshal(data, &b, lenient)
	if err == nil && b.Format == receipt.Format && b.Gate != "" && b.Run != "" && b.Verdict != nil && !b.Started.IsZero() {
		return &b, nil
	}
	// The full reader tells a newer format from damage.
	if _, _, err := readReceipt(plainFS(dir)); err != nil {
		return nil, err
	}
	return nil, errors.New(receipt.FileReceipt + " lacks its run, its verdict or its start")
}

// FS opens a gate's folder for reading, as [Record.FS] does.
func FS(dir string) fs.FS { return plainFS(dir) }
