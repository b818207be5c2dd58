// Package setupcache saves what a setup wrote, and copies it into other rooms.
//
// A saved setup is one archive file. It has no name on the disk while it is
// written, nor afterwards unless it is kept, so a killed runner leaves no part
// of one behind. No room can see these files.
package setupcache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"time"
)

// Kept caches are in FolderName, below gatekeeper's cache folder.
const (
	RootsBase  = "/var/cache/gatekeeper"
	UsersBase  = ".cache/gatekeeper" // from the user's home
	FolderName = "setups"
)

// keptName names a kept cache. The name says how long it lasts, and its
// modification time says since when.
func keptName(id string, keep time.Duration) string {
	return fmt.Sprintf("%s-%d.tar", id, int64(keep.Seconds()))
}

// Kept describes a cache that outlives its run.
type Kept struct {
	Name    string
	Size    int64
	Expires time.Time
}

// List returns the kept caches in a folder. It leaves out every other file.
func List(folder *os.Root) ([]Kept, error) {
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return nil, err
	}
	pattern := regexp.MustCompile(`^[0-9a-f]{64}-(\d{1,9})\.tar$`)
	var list []Kept
	for _, entry := range entries {
		match := pattern.FindStringSubmatch(entry.Name())
		if match == nil {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		seconds, _ := strconv.Atoi(match[1]) // The pattern admits only a small number.
		list = append(list, Kept{entry.Name(), info.Size(), info.ModTime().Add(time.Duration(seconds) * time.Second)})
	}
	return list, nil
}

// RemoveAll removes the kept caches in a folder, and returns them. A run that
// is using one has it open, and is not disturbed.
func RemoveAll(dir string, dryRun bool) (removed []Kept, _ error) {
	folder, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	list, err := List(folder)
	if err != nil || dryRun {
		return list, err
	}
	for _, kept := range list {
		if err := folder.RemoveAll(kept.Name); err != nil {
			return removed, err
		}
		removed = append(removed, kept)
	}
	return removed, nil
}
