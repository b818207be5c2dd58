//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/runner/setupcache"
	"gatekeeper/internal/runner/wire"
)

// The folders of a room from which a cache takes files. [openRoom.layOut] makes them.
const (
	checkoutArea = "src"
	homeArea     = "home"
)

// ownCopy begins the name of an archive that only one room may get.
const ownCopy = "own-"

// runSetupOrCache runs a setup, or does what the step asks of the setup's cache.
func (r *openRoom) runSetupOrCache(ctx context.Context, s *step) (err error) {
	switch {
	case s.Cache == nil:
		return r.runSetup(ctx, s)
	case s.Cache.Find != nil:
		s.exit.Cache = r.host.findCache(*s.Cache.Find)
		return nil
	}
	home, err := os.OpenRoot(filepath.Join(r.dir, homeArea))
	if err != nil {
		return err
	}
	defer home.Close()
	if s.Cache.Save != nil {
		return r.runAndSave(ctx, s, home)
	}
	s.exit.Cache, err = r.restoreCache(ctx, s.Cache.Restore, home)
	return err
}

func (h *host) findCache(key wire.CacheKey) wire.CacheResult {
	archive := h.setups.Held(key.ID)
	if archive == nil && key.Keep > 0 && h.setups.Keeps() {
		var err error
		if archive, err = h.setups.Load(key.ID, key.Keep); err != nil {
			return wire.CacheResult{Problem: fmt.Sprintf("was damaged and is discarded: %v", err)}
		}
		h.setups.Hold(key.ID, archive)
	}
	if archive == nil {
		return wire.CacheResult{}
	}
	return wire.CacheResult{Name: key.ID, Commit: archive.Commit}
}

// runAndSave runs a setup as the last step of the cache room, and saves what it wrote.
func (r *openRoom) runAndSave(ctx context.Context, s *step, home *os.Root) error {
	save := s.Cache.Save
	skip := map[string]bool{".git": true}
	for _, name := range save.Skip {
		skip[name] = true
	}
	areas := []*setupcache.Area{
		{Name: checkoutArea, Root: r.checkout, Paths: glob.New(save.Checkout), Skip: skip},
		{Name: homeArea, Root: home, Paths: glob.New(save.Home)},
	}
	for _, area := range areas {
		if err := area.Mark(ctx); err != nil {
			return fmt.Errorf("cannot save the cache: %w", err)
		}
	}
	earlier := len(r.env) // Nothing else runs in this room.
	if err := r.runSetup(ctx, s); err != nil || s.exit.Code != 0 || s.exit.Usage.PassedLimit != "" {
		return err
	}
	r.End() // No process may change a file while it is saved.
	about := setupcache.About{ID: save.Key.ID, Commit: save.Commit, Env: r.env[earlier:]}
	archive, err := setupcache.Save(ctx, r.host.dir, about, areas)
	if err != nil {
		return fmt.Errorf("cannot save the cache: %w", err)
	}
	s.exit.Cache, err = r.holdCache(archive, save)
	return err
}

// holdCache decides who may get an archive: one room, every room of the run, or later runs too.
func (r *openRoom) holdCache(archive *setupcache.Archive, save *wire.SaveCache) (wire.CacheResult, error) {
	store := &r.host.setups
	result := wire.CacheResult{Name: ownCopy + r.id, Commit: save.Commit}
	defer func() { store.Hold(result.Name, archive) }()
	if save.Key.ID == "" {
		return result, nil
	}
	secret, err := redact.New(save.Secrets...).Holds(archive.Contents())
	if secret || err != nil {
		result.Problem = "holds the value of a secret, so it is not saved and each room runs the setup"
		return result, err
	}
	result.Name = save.Key.ID
	if archive.Entries+len(archive.Env) == 0 {
		result.Problem = "is empty, because the setup wrote nothing to its paths"
	}
	if save.Key.Keep > 0 {
		err := r.host.cannotKeep
		if store.Keeps() {
			err = store.Keep(archive, save.Key.Keep)
		}
		if err != nil {
			result.Problem = fmt.Sprintf("cannot be kept for later runs: %v", err)
		}
	}
	return result, nil
}

// restoreCache gives the room its own copy of a saved setup's files and variables.
func (r *openRoom) restoreCache(ctx context.Context, request *wire.RestoreCache, home *os.Root) (none wire.CacheResult, _ error) {
	archive := r.host.setups.Held(request.Name)
	if archive == nil {
		return none, errors.New("the host does not hold that cache")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.HasPrefix(request.Name, ownCopy) && r.name != gate.CacheRoom {
		r.ownCopies = append(r.ownCopies, request.Name)
	}
	if file, err := archive.Replaces(checkoutArea, request.Unseen); file != "" || err != nil {
		return wire.CacheResult{Replaces: file}, err
	}
	newest := time.Now()
	if request.Backdate {
		newest = r.opened.Add(-time.Minute)
	}
	roots := map[string]*os.Root{checkoutArea: r.checkout, homeArea: home}
	if err := r.user.As(func() error { return archive.Restore(ctx, roots, newest) }); err != nil {
		return none, fmt.Errorf("cannot copy the cache into the room: %w", err)
	}
	for _, entry := range archive.Env {
		r.env = append(r.env, strings.ReplaceAll(entry, cacheTop, r.top))
	}
	return wire.CacheResult{Name: request.Name, Commit: archive.Commit, Restored: true}, nil
}

// dropOwnCopies frees the archives that were for this room alone, once it has ended.
func (r *openRoom) dropOwnCopies() {
	for _, name := range r.ownCopies {
		r.host.setups.Drop(name)
	}
}
