package main

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/setupcache"
	"gatekeeper/internal/view"
)

// cacheFolder returns where this user's runner keeps setup caches on this machine.
func cacheFolder() (string, error) {
	base := os.Getenv("GATEKEEPER_CACHE")
	switch {
	case base != "":
	case os.Geteuid() == 0:
		base = setupcache.RootsBase
	default:
		me, err := user.Current()
		if err != nil {
			return "", err
		}
		base = filepath.Join(me.HomeDir, setupcache.UsersBase)
	}
	return filepath.Join(base, setupcache.FolderName), nil
}

// removeKeptCaches is the work of gc --cache.
func removeKeptCaches(dryRun bool) error {
	dir, err := cacheFolder()
	if err != nil {
		return err
	}
	removed, err := setupcache.RemoveAll(dir, dryRun)
	verb := "removed"
	if dryRun {
		verb = "would remove"
	}
	for _, kept := range removed {
		view.Sayf(stdout, "%s %s (%.1f MB)", verb, filepath.Join(dir, kept.Name), float64(kept.Size)/1e6)
	}
	if err != nil {
		return gate.Reasonf(gate.BadConfig, "cannot remove the kept caches: %v", err).WithHint("if apply ran with --sudo, run this with sudo too")
	}
	if len(removed) == 0 {
		view.Sayf(stdout, "no cache is kept in %s", dir)
	}
	if _, err := os.Stat(filepath.Join(setupcache.RootsBase, setupcache.FolderName)); errors.Is(err, fs.ErrPermission) {
		view.Sayf(stdout, "caches that were kept with --sudo are in %s: run this with sudo to remove them", setupcache.RootsBase)
	}
	return nil
}
