package evidence

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"gatekeeper/internal/receipt"
)

// EachTest streams the results of a tests block. A missing file has none.
func EachTest(fsys fs.FS, block string, visit func(*receipt.TestResult)) error {
	name := receipt.FileTests(block)
	file, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) || !fs.ValidPath(name) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := decodeTests(json.NewDecoder(file), visit); err != nil {
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	return nil
}

func decodeTests(dec *json.Decoder, visit func(*receipt.TestResult)) error {
	if _, err := dec.Token(); err != nil {
		return err
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return err
		}
		if key != "tests" {
			if err := dec.Decode(new(json.RawMessage)); err != nil {
				return err
			}
			continue
		}
		if start, err := dec.Token(); err != nil || start == nil {
			return err
		}
		for dec.More() {
			var test receipt.TestResult
			if err := dec.Decode(&test); err != nil {
				return err
			}
			visit(&test)
		}
		break
	}
	_, err := dec.Token()
	return err
}
