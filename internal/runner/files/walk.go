//go:build linux

package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/runner/wire"
)

// The limits of a search for a command's output files.
const (
	maxDepth   = 1000
	maxEntries = 2_000_000
)

// search lists regular files. It follows no link.
type search struct {
	enter          func(name string, depth int) bool
	match          func(path string) bool
	skipUnreadable bool

	entries int
	found   []string
}

// run returns the sorted paths of the matching files below dir.
func (s *search) run(ctx context.Context, dir *os.File) ([]string, error) {
	err := s.walk(ctx, dir, ".", "", 0)
	slices.Sort(s.found)
	return s.found, err
}

func (s *search) walk(ctx context.Context, parent *os.File, name, prefix string, depth int) error {
	if depth > maxDepth || len(prefix) > unix.PathMax {
		return fmt.Errorf("%.60q... passes the limit of %d nested folders or %d bytes in a path", prefix, maxDepth, unix.PathMax)
	}
	dir, err := openBelow(parent, name, unix.O_RDONLY|unix.O_DIRECTORY)
	if isAbsent(err) || s.skipUnreadable && errors.Is(err, os.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	for ctx.Err() == nil {
		entries, err := dir.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if s.entries += len(entries); s.entries > maxEntries {
			return fmt.Errorf("the search passed the limit of %d files and folders", maxEntries)
		}
		for _, entry := range entries {
			path := prefix + entry.Name()
			switch {
			case entry.IsDir() && s.enter(entry.Name(), depth+1):
				if err := s.walk(ctx, dir, entry.Name(), path+"/", depth+1); err != nil {
					return err
				}
			case entry.Type().IsRegular() && s.match(path):
				if len(s.found) == wire.MaxOutputFiles {
					return fmt.Errorf("there are more files than the limit of %d", wire.MaxOutputFiles)
				}
				s.found = append(s.found, path)
			}
		}
	}
	return ctx.Err()
}
