package evidence

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// The limits on one gate's evidence that is read. They bound what a hostile
// folder can cost in memory and time.
const (
	maxRecord  = 64 << 20  // bytes of receipt.json or gate.json
	maxEntries = 100_000   // steps, checks, reasons and the like in one of those
	maxValues  = 2_000_000 // keys and values of any kind in one of those
	maxFile    = 1 << 30   // bytes of any file but a log
	maxFolder  = 8 << 30
	maxDepth   = 100
)

// checkCounts refuses JSON that would take far more memory than it has bytes.
// Three bytes make an empty step, which takes over a hundred once decoded.
func checkCounts(name string, data []byte) error {
	if bytes.Count(data, []byte(",")) < maxEntries/2 {
		return nil
	}
	// Below these keys are only names, or a value that is not decoded.
	cheapKeys := []string{"paths", "run_gates", "reads", "fixed", "broken", "added", "removed", "value"}
	type level struct{ list, cheap bool }
	open := []level{{}}
	var entries, values int
	var key string
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	for {
		token, err := dec.Token()
		if err != nil {
			return nil // the end, or a mistake that decoding will name
		}
		inner := open[len(open)-1]
		if token == json.Delim(']') || token == json.Delim('}') {
			open = open[:len(open)-1]
			continue
		}
		values++
		if inner.list && !inner.cheap {
			entries++
		}
		if delim, ok := token.(json.Delim); ok {
			cheap := inner.cheap || !inner.list && slices.Contains(cheapKeys, key)
			open = append(open, level{list: delim == '[', cheap: cheap})
		}
		key, _ = token.(string)
		if entries > maxEntries {
			return fmt.Errorf("%s lists more than %d steps, checks and other entries", name, maxEntries)
		}
		if values > maxValues {
			return fmt.Errorf("%s holds more than %d values", name, maxValues)
		}
	}
}

// checkSizes refuses files that would take too long to hash, before any is read.
func checkSizes(fsys fs.FS) error {
	var total int64
	return walkFiles(fsys, func(name string) error {
		info, err := fs.Stat(fsys, name)
		if err != nil {
			return nil //nolint:nilerr // hashing it will say what is wrong
		}
		limit := int64(maxFile)
		if strings.HasPrefix(name, receipt.DirLogs+"/") {
			limit = gate.MaxLog
		}
		if info.Size() > limit {
			return fmt.Errorf("%s is larger than %d MiB, which is the limit", name, limit>>20)
		}
		total += info.Size()
		if total > maxFolder {
			return fmt.Errorf("the files are larger than %d GiB in all, which is the limit", maxFolder>>30)
		}
		return nil
	})
}
