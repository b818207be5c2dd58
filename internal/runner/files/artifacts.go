//go:build linux

package files

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
)

// maxLeftOut is how many of the files that are left out get a mention.
const maxLeftOut = 100

var errTooMany = fmt.Errorf("the rest (a gate keeps at most %d files)", gate.MaxArtifactFiles)

// Artifacts are the files that a step's globs name in a room's folders.
type Artifacts struct {
	wire.Artifacts
	Checkout, Home, Tmp *os.File
	Start               string // where the command starts, from the checkout's root

	archive *tar.Writer
	seen    map[string]bool
	leftOut []string
}

// Send writes the files as a tar archive, and says which it left out.
func (a *Artifacts) Send(ctx context.Context, w io.Writer) (leftOut []string, err error) {
	a.archive = tar.NewWriter(w)
	a.seen = map[string]bool{}
	for _, glob := range a.Globs {
		place, pattern := a.placeOf(ctx, glob)
		add := func(name string, _ fs.DirEntry) error { return a.addAll(place, name) }
		if _, missing := place.Stat(pattern); missing == nil { // A path that exists is never read as a glob.
			err = add(pattern, nil)
		} else if errors.Is(missing, unix.ELOOP) {
			a.leaveOut(glob, "a link is in its path")
		} else {
			err = doublestar.GlobWalk(place, pattern, add, doublestar.WithNoFollow())
		}
		if errors.Is(err, errTooMany) {
			a.leftOut = append(a.leftOut, err.Error())
			break
		}
		if err != nil {
			return nil, err
		}
	}
	return a.leftOut, errors.Join(ctx.Err(), a.archive.Close())
}

// placeOf returns the folder in which a glob is matched, and the glob from there.
func (a *Artifacts) placeOf(ctx context.Context, glob string) (place, string) {
	if rest, ok := strings.CutPrefix(glob+"/", "~/"); ok {
		return place{ctx: ctx, top: a.Home, shownAs: wire.ArtifactsHome}, path.Clean(rest)
	}
	if rest, ok := strings.CutPrefix(glob+"/", "/tmp/"); ok {
		return place{ctx: ctx, top: a.Tmp, shownAs: wire.ArtifactsTmp}, path.Clean(rest)
	}
	return place{ctx: ctx, top: a.Checkout, below: a.Start}, path.Clean(glob)
}

// addAll adds a file, or all that a folder holds.
func (a *Artifacts) addAll(p place, name string) error {
	return fs.WalkDir(p, name, func(name string, entry fs.DirEntry, err error) error {
		shown := path.Join(p.shownAs, name)
		switch key := p.shownAs + ":" + name; {
		case p.ctx.Err() != nil:
			return p.ctx.Err()
		case errors.Is(err, fs.ErrNotExist), inGit(name):
		case err != nil:
			a.leaveOut(shown, "it cannot be read")
		case a.seen[key] && entry.IsDir():
			return fs.SkipDir
		case a.seen[key]:
		default:
			a.seen[key] = true
			if !entry.IsDir() {
				return a.add(p, name, shown, entry)
			}
		}
		return nil
	})
}

func (a *Artifacts) add(p place, name, shown string, entry fs.DirEntry) error {
	if !entry.Type().IsRegular() {
		a.leaveOut(shown, "it is a link or a special file")
		return nil
	}
	if a.Files <= 0 {
		return errTooMany
	}
	f, info, err := onlyRegular(p.open(name, unix.O_RDONLY|unix.O_NONBLOCK))
	if err != nil {
		a.leaveOut(shown, "it cannot be read")
		return nil
	}
	defer f.Close()
	if info.Size() > a.Bytes {
		a.leaveOut(shown, fmt.Sprintf("a gate keeps at most %d MiB", gate.MaxArtifacts>>20))
		return nil
	}
	a.Files--
	a.Bytes -= info.Size()
	if err := a.archive.WriteHeader(&tar.Header{Name: shown, Size: info.Size(), Format: tar.FormatGNU}); err != nil {
		return err
	}
	// A process that still runs may shorten the file, and the archive has already promised its size.
	_, err = io.CopyN(a.archive, io.MultiReader(f, zeros{}), info.Size())
	return err
}

func (a *Artifacts) leaveOut(name, why string) {
	if len(a.leftOut) < maxLeftOut {
		a.leftOut = append(a.leftOut, fmt.Sprintf("%s (%s)", name, why))
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// place is one of a room's folders. It follows no link, and shows nothing of a .git.
type place struct {
	ctx     context.Context
	top     *os.File
	below   string // the path to it from top
	shownAs string // its name among the artifacts
}

func (p place) open(name string, flags int) (*os.File, error) {
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	if !fs.ValidPath(strings.ToValidUTF8(name, "_")) || inGit(name) {
		return nil, fs.ErrNotExist
	}
	return openBelow(p.top, path.Join(p.below, name), flags)
}

// Open implements [fs.FS], for folders only.
func (p place) Open(name string) (fs.File, error) {
	return p.open(name, unix.O_RDONLY|unix.O_DIRECTORY)
}

// Stat implements [fs.StatFS]. It describes a link, and not its target.
func (p place) Stat(name string) (fs.FileInfo, error) {
	f, err := p.open(name, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Stat()
}

func inGit(name string) bool { return slices.Contains(strings.Split(name, "/"), ".git") }
