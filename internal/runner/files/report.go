//go:build linux

package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
)

// Report is the files in which a command is expected to leave its results.
type Report struct {
	Checkout *os.Root
	Start    string // where the command starts, from the checkout's root
	Pattern  string // a path or a glob, from Start

	isPath bool
	kept   map[string]stamp // older matches that were not deleted
}

// Clear deletes what an earlier command may have left. A glob spares the files
// for which keep is true. keep takes a path from the checkout's root.
func (r *Report) Clear(ctx context.Context, keep func(path string) bool) error {
	names, err := r.find(ctx)
	if err != nil {
		return err
	}
	r.kept = map[string]stamp{}
	for _, name := range names {
		file := path.Join(r.Start, name)
		if !r.isPath && keep(file) {
			r.kept[name] = r.stamp(name)
			awaitLaterTime(r.kept[name].ctime)
		} else if err := r.Checkout.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("an older one could not be deleted: %w", err)
		}
	}
	return nil
}

// Send sends the files that the command wrote, with their paths from Start.
func (r *Report) Send(ctx context.Context, send Sender) error {
	names, err := r.find(ctx)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		old, wasKept := r.kept[name]
		return wasKept && old == r.stamp(name)
	})
	err = send.files(ctx, names, gate.MaxReport, func(name string) (*os.File, os.FileInfo, error) {
		return OpenRegular(r.Checkout, path.Join(r.Start, name))
	})
	if r.isPath && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (r *Report) stamp(name string) stamp {
	f, err := r.Checkout.OpenFile(path.Join(r.Start, name), unix.O_PATH, 0)
	if err != nil {
		return stamp{}
	}
	defer f.Close()
	var st unix.Stat_t
	_ = unix.Fstat(fdOf(f), &st) // It cannot fail on an open file.
	return stampOf(&st)
}

// find returns the paths, from Start, that the pattern stands for.
func (r *Report) find(ctx context.Context) ([]string, error) {
	_, err := r.Checkout.Lstat(path.Join(r.Start, r.Pattern))
	if err == nil || !strings.ContainsAny(r.Pattern, "*?[{") || !doublestar.ValidatePattern(r.Pattern) {
		r.isPath = true
	}
	if r.isPath {
		return []string{r.Pattern}, nil
	}
	base, pattern := doublestar.SplitPattern(path.Clean(r.Pattern))
	dir, err := r.Checkout.OpenFile(path.Join(r.Start, base), unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	anyDepth := strings.Contains(pattern, "**")
	deepest := strings.Count(pattern, "/")
	matches := search{
		enter:          func(name string, depth int) bool { return name != ".git" && (anyDepth || depth <= deepest) },
		match:          func(file string) bool { return path.Base(file) != ".git" && doublestar.MatchUnvalidated(pattern, file) },
		skipUnreadable: true,
	}
	names, err := matches.run(ctx, dir)
	for i, name := range names {
		names[i] = path.Join(base, name)
	}
	return names, err
}
