package evidence

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
	results := struct {
		Tests testVisitor `json:"tests"`
	}{testVisitor{visit}}
	if err := json.UnmarshalRead(bufio.NewReaderSize(file, 64<<10), &results, lenient); err != nil {
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	return nil
}

// testVisitor decodes a list of tests one at a time, and keeps none of them.
type testVisitor struct{ visit func(*receipt.TestResult) }

func (v *testVisitor) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if start, err := dec.ReadToken(); err != nil || start.Kind() == 'n' {
		return err
	}
	for dec.PeekKind() != ']' {
		var test receipt.TestResult
		if err := json.UnmarshalDecode(dec, &test); err != nil {
			return err
		}
		v.visit(&test)
	}
	_, err := dec.ReadToken()
	return err
}
