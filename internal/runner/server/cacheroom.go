//go:build linux

package server

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/files"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/setupcache"
	"gatekeeper/internal/runner/sysview"
	"gatekeeper/internal/runner/wire"
)

// The cache room's checkout and home are the same on every host. Setups write
// these paths into their files, as a Python virtual environment does. So in
// every room that may get a copy, they lead to that room's own folders.
const (
	cacheTop  = gate.RoomRoot + "/" + string(gate.CacheRoom) + "/src"
	cacheHome = "/home/" + gate.RoomUser
)

// addCachePaths makes the cache room's paths work in this room.
func (r *openRoom) addCachePaths(o *wire.Open, spec *room.Spec) error {
	if o.Cache == nil {
		return nil
	}
	r.opened = time.Now()
	if r.user.Home != cacheHome {
		if err := os.MkdirAll(cacheHome, 0o755); err != nil {
			return err
		}
		spec.Writable = append(spec.Writable, room.Bind{From: filepath.Join(r.dir, homeArea), To: cacheHome})
	}
	if r.name == gate.CacheRoom {
		for _, name := range []string{"HOME", "PATH"} {
			r.env = append(r.env, name+"="+strings.ReplaceAll(lookup(r.env, name), r.user.Home, cacheHome))
		}
		return nil
	}
	links := filepath.Join(r.dir, "links")
	spec.ReadOnly = append(slices.Clone(spec.ReadOnly), room.Bind{From: links, To: path.Dir(cacheTop)})
	return errors.Join(os.Mkdir(links, 0o755), os.Symlink(r.top, filepath.Join(links, path.Base(cacheTop))))
}

// fillCheckout gives the room the commit, or only the key files of a cache.
func (r *openRoom) fillCheckout(ctx context.Context, o *wire.Open) error {
	if o.Cache == nil || !o.Cache.OnlyFiles {
		return r.checkOut(ctx, o.Checkouts)
	}
	checkout, err := r.checkout.Open(".")
	if err != nil {
		return err
	}
	defer checkout.Close()
	return r.user.As(func() error {
		if err := files.Fill(checkout, o.Cache.Files); err != nil {
			return err
		}
		for _, folder := range o.Cache.Folders {
			_ = r.checkout.MkdirAll(folder, 0o755) // A command that cannot start there says so.
		}
		return nil
	})
}

// keepCaches opens the machine's folder for kept caches, before the view hides it.
func (h *host) keepCaches(base string, stage sysview.Stage) {
	dir, err := lastingCache(base, setupcache.FolderName, stage)
	if err == nil {
		err = h.setups.KeepIn(dir)
	}
	h.cannotKeep = err
}

// describePrograms returns a hash that changes when the host's programs or
// libraries do. What was built with one compiler may not suit the next.
func (h *host) describePrograms() string {
	sum := sha256.New()
	fmt.Fprintln(sum, runtime.GOARCH, internal.RunnerBuild(), h.toolPath)
	for _, name := range []string{"/etc/os-release", "/etc/ld.so.cache"} {
		text, _ := os.ReadFile(name) // Not every system has them.
		sum.Write(text)
	}
	describe := func(name string) {
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			fmt.Fprintln(sum, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	folders := append(filepath.SplitList(h.path), "/usr/local/go/bin")
	for _, tool := range h.tools {
		describe(tool.From)
		folders = append(folders, tool.From, filepath.Join(tool.From, "bin"))
	}
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // PATH may name one that is missing.
		for _, entry := range entries {
			describe(filepath.Join(folder, entry.Name()))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
