package source

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"slices"

	"gatekeeper/internal/gate"
)

// Files are merged line by line in memory, up to these sizes for one and for all.
const (
	maxMerged    = 8 << 20
	maxAllMerged = 64 << 20
)

// contents gives the bytes of an agent's files: those that were rewritten here,
// and otherwise the runner's.
type contents struct {
	fetch     Fetch
	rewritten map[string][]byte // by path
	merged    int64
}

// canMerge reports whether there is room for the versions of one more file.
func (c *contents) canMerge(sizes ...int64) bool {
	if slices.Min(sizes) < 0 || slices.Max(sizes) > min(maxMerged, maxAllMerged-c.merged) {
		return false
	}
	c.merged += slices.Max(sizes)
	return true
}

// rewrite gives an edit other content.
func (c *contents) rewrite(e *entry, content []byte) {
	c.rewritten[e.path] = content
	e.size = int64(len(content))
	id := newBlobHash(e.id, e.size)
	id.Write(content)
	e.id = hex.EncodeToString(id.Sum(nil))
}

// newBlobHash starts the id of a blob, in the format of the id like.
func newBlobHash(like string, size int64) hash.Hash {
	id := sha1.New()
	if len(like) == 2*sha256.Size {
		id = sha256.New()
	}
	fmt.Fprintf(id, "blob %d\x00", size)
	return id
}

// open returns the wanted contents back to back.
func (c *contents) open(ctx context.Context, want []gate.Change) (io.ReadCloser, error) {
	remote := io.NopCloser(bytes.NewReader(nil))
	needed := slices.DeleteFunc(slices.Clone(want), func(w gate.Change) bool {
		_, here := c.rewritten[string(w.Path)]
		return here
	})
	if len(needed) > 0 {
		var err error
		if remote, err = c.fetch(ctx, needed); err != nil {
			return nil, fetchError{err}
		}
	}
	var parts []io.Reader
	for _, w := range want {
		if content, here := c.rewritten[string(w.Path)]; here {
			parts = append(parts, bytes.NewReader(content))
		} else {
			parts = append(parts, &exactReader{remote, w.Size})
		}
	}
	return readCloser{io.MultiReader(parts...), remote}, nil
}

// exactReader reads a number of bytes, and fails if there are fewer.
type exactReader struct {
	from io.Reader
	left int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := io.ReadFull(r.from, p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// load reads the wanted contents into memory, and checks them against their ids.
func (c *contents) load(ctx context.Context, want []gate.Change) ([][]byte, error) {
	in, err := c.open(ctx, want)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	loaded := make([][]byte, len(want))
	buffer := make([]byte, 64<<10)
	for i, w := range want {
		var content bytes.Buffer
		if err := copyBlob(&content, in, w, buffer); err != nil {
			return nil, err
		}
		loaded[i] = content.Bytes()
	}
	return loaded, nil
}

func (e entry) change() gate.Change {
	return gate.Change{Path: []byte(e.path), Mode: e.mode, Size: e.size, Blob: e.id}
}

func isRegular(mode gate.Mode) bool { return mode == gate.ModeFile || mode == gate.ModeExecutable }
