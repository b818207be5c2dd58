//go:build linux

package setupcache

import (
	"context"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"gatekeeper/internal/glob"
)

// Area is a folder of a room of which a part is saved.
type Area struct {
	Name  string // within the archive
	Root  *os.Root
	Paths glob.List
	Skip  map[string]bool // files that are never saved

	before map[string]stamp
}

// stamp differs once a file has been written or replaced. A folder's is zero.
type stamp struct {
	inode   uint64
	changed int64
}

func stampOf(info fs.FileInfo) stamp {
	if info.IsDir() {
		return stamp{}
	}
	st := info.Sys().(*syscall.Stat_t)
	return stamp{st.Ino, st.Ctim.Nano()}
}

// Mark notes what the area holds before the setup. Only what the setup itself
// changes is saved, because each room runs the earlier setups on its own files.
func (a *Area) Mark(ctx context.Context) error {
	a.before = map[string]stamp{}
	err := a.walk(ctx, func(name string, info fs.FileInfo) error {
		a.before[name] = stampOf(info)
		return nil
	})
	if len(a.before) > 0 {
		time.Sleep(20 * time.Millisecond) // The clock for files can take 10 ms to move.
	}
	return err
}

// walk visits what the area's paths select, each folder before its contents.
func (a *Area) walk(ctx context.Context, visit func(name string, info fs.FileInfo) error) error {
	if len(a.Paths) == 0 {
		return nil
	}
	selectedDirs := map[string]bool{}
	return fs.WalkDir(anyNames{a.Root}, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case name == ".":
			return nil
		case a.Skip[name] && entry.IsDir():
			return fs.SkipDir
		case a.Skip[name]:
			return nil
		}
		selected, decided := a.Paths.Decide(name, entry.IsDir())
		if !decided {
			selected = selectedDirs[path.Dir(name)]
		}
		if !selected {
			return nil
		}
		if entry.IsDir() {
			selectedDirs[name] = true
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return visit(name, info)
	})
}

// anyNames is [os.Root.FS], but it also opens names that are not UTF-8.
type anyNames struct{ root *os.Root }

func (n anyNames) Open(name string) (fs.File, error) { return n.root.Open(name) }
