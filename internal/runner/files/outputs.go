//go:build linux

package files

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
)

// batchSize is about how many bytes of output files go into one message.
const batchSize = 256 << 10

// Sender passes a command's output files on in pieces, so that none is held in memory.
type Sender func([]wire.FilePart) error

// Folder sends the regular files below a folder of root, with their paths from that folder.
func (send Sender) Folder(ctx context.Context, root *os.Root, name string) error {
	top, err := root.Open(".")
	if err != nil {
		return err
	}
	defer top.Close()
	dir, err := openBelow(top, name, unix.O_PATH|unix.O_DIRECTORY)
	if isAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	all := search{enter: func(string, int) bool { return true }, match: func(string) bool { return true }}
	names, err := all.run(ctx, dir)
	if err != nil {
		return err
	}
	return send.files(ctx, names, wire.MaxOutputs, func(name string) (*os.File, os.FileInfo, error) {
		return onlyRegular(openBelow(dir, name, unix.O_RDONLY|unix.O_NONBLOCK))
	})
}

// files sends the named files, unless together they are larger than limit.
func (send Sender) files(ctx context.Context, names []string, limit int64, open func(string) (*os.File, os.FileInfo, error)) error {
	var batch []wire.FilePart
	var batched, total int64
	sendOne := func(name string) error {
		f, info, err := open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		if info.Size() > limit {
			return fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
		}
		if total += info.Size(); total > limit {
			return fmt.Errorf("together the files are larger than the limit of %d MiB", limit>>20)
		}
		part := wire.FilePart{Path: path.Clean(name), Mode: gate.ModeFile, Size: info.Size()}
		if info.Mode()&0o100 != 0 {
			part.Mode = gate.ModeExecutable
		}
		for left := info.Size(); ctx.Err() == nil; part = (wire.FilePart{}) {
			part.Data = make([]byte, min(left, batchSize))
			if _, err := io.ReadFull(f, part.Data); err != nil {
				return fmt.Errorf("read %s: %w", name, err)
			}
			batch = append(batch, part)
			if batched += int64(len(part.Path) + len(part.Data)); batched >= batchSize {
				if err := send(batch); err != nil {
					return err
				}
				batch = nil
				batched = 0
			}
			if left -= int64(len(part.Data)); left == 0 {
				break
			}
		}
		return ctx.Err()
	}
	for _, name := range names {
		if err := sendOne(name); err != nil {
			return err
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return send(batch)
}
