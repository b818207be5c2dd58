package lifecycle

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/source"
)

// A setup with a cache runs in the cache room, and the room that needs it gets a
// copy of what it wrote. That is so even where the copy is not saved, so that no
// result depends on whether there was a hit. It runs in the room itself only
// where a copy cannot stand for that.

// cachedSetup is a setup with a cache, on its way into one room.
type cachedSetup struct {
	*rooms
	gate.Command
	index   int   // among the gate's setups
	target  *room // that needs it
	patched bool  // the setup must see the target's patch
	key     wire.CacheKey

	gaveUp bool // on the cache, so the setup ran in the target
}

// runSetup runs the gate's i-th setup for a room, or copies its cache into the room.
func (x *rooms) runSetup(r *room, i int) error {
	setup := x.gate.Setups[i]
	// After either of these, the cache room could not be given what the earlier setups make.
	failed := slices.ContainsFunc(r.record.Steps, func(s record.Step) bool { return !s.Succeeded() })
	uncopied := slices.ContainsFunc(x.gate.Setups[:i], func(s gate.Command) bool { return s.Cache != nil && r.caches[s.Name] == nil })
	if setup.Cache == nil || failed || uncopied {
		_, err := x.exec(x.wall, r, x.setupCommand(setup))
		return err
	}
	c := &cachedSetup{rooms: x, Command: setup, index: i, target: r}
	c.patched = c.patchTouchesKey() || x.run.NoCache && r.patch != nil
	if c.patched || x.run.NoCache {
		return c.runAndCopy()
	}
	if setup.Cache.WholeCheckout && !slices.ContainsFunc(x.inputs.commit.Files(), glob.New(setup.Cache.Key).Admits) {
		// Without whole_checkout, the setup would miss its files and say so.
		c.warnOnce(gate.Reasonf(gate.CacheUnused, "the key of setup %q matches no file, so no change to the project renews its cache", setup.Name).
			WithHint("list in key the files that decide what the setup makes, from the repository's root"))
	}
	var err error
	if c.key, err = x.cacheKey(i); err != nil {
		return err
	}
	unlock, err := x.lockCache(c.key)
	if err != nil {
		return err
	}
	defer unlock()
	exit, err := r.Exec(x.wall, wire.Exec{Phase: gate.PhaseSetup, Cache: &wire.CacheCall{Find: &c.key}}, runner.Streams{Output: io.Discard})
	if err != nil {
		return err
	}
	c.report(exit.Cache)
	if exit.Cache.Name == "" {
		return c.runAndCopy()
	}
	unlock()
	return c.copySaved(exit.Cache)
}

func (c *cachedSetup) patchTouchesKey() bool {
	return plan.PatchesCache(c.gate.Setups[:c.index+1], c.target.record.Applied)
}

func (x *rooms) setupCommand(setup gate.Command) command {
	return x.newCommand(gate.KindSetup, setup, gate.PhaseSetup, x.gate.Network.Setup)
}

// report warns of a problem with the cache, once for the gate.
func (c *cachedSetup) report(result wire.CacheResult) {
	if result.Problem != "" {
		c.warnOnce(gate.Reasonf(gate.CacheUnused, "the cache of setup %q %s", c.Name, result.Problem))
	}
}

func (c *cachedSetup) warnOnce(w gate.Reason) {
	if !slices.Contains(c.cacheWarnings, w) {
		c.cacheWarnings = append(c.cacheWarnings, w)
		c.warn(w)
	}
}

// copySaved is the step of a setup whose cache the host has.
func (c *cachedSetup) copySaved(found wire.CacheResult) error {
	return c.step(c.target, true, func(ctx context.Context, e wire.Exec, s runner.Streams) (wire.Exit, error) {
		fmt.Fprintf(s.Output, "gatekeeper: this room gets a copy of what the setup wrote at commit %.12s\n", found.Commit)
		return c.copyToTarget(ctx, found.Name, e, s)
	})
}

// runAndCopy is the step of a setup that has to run.
func (c *cachedSetup) runAndCopy() error {
	cacheRoom, err := c.openCacheRoom()
	if err != nil {
		return err
	}
	defer c.background.Go(func() { _ = cacheRoom.Close(c.graceCtx) }) // close asks again
	ready, err := c.repeatEarlierSetups(cacheRoom)
	if err != nil {
		return err
	}
	if !ready {
		_, err := c.exec(c.wall, c.target, c.setupCommand(c.Command))
		return err
	}
	return c.step(cacheRoom, false, func(ctx context.Context, e wire.Exec, s runner.Streams) (wire.Exit, error) {
		save := e
		save.Watch = nil
		save.Cache = &wire.CacheCall{Save: c.saveRequest()}
		exit, err := cacheRoom.Exec(ctx, save, s)
		if err != nil || exit.TimedOut || exit.Usage.PassedLimit != "" {
			return exit, err
		}
		if exit.Code != 0 {
			if ctx.Err() != nil || c.Cache.WholeCheckout || !c.patchTouchesKey() {
				return exit, nil
			}
			// The patch may rightly need more files, as a new install script does.
			return c.giveUp(ctx, e, s, gate.Reasonf(gate.CacheUnused, "setup %q runs without its cache, because it failed on the patched key files alone", c.Name).
				WithHint("if the patch makes it read other files, add those to key"))
		}
		c.report(exit.Cache)
		copied, err := c.copyToTarget(ctx, exit.Cache.Name, e, s)
		if c.gaveUp {
			return copied, err
		}
		exit.Cache = copied.Cache
		exit.Changed = copied.Changed
		exit.Touched = copied.Touched
		return exit, err
	})
}

// giveUp runs the setup in the target, as part of a step that began with the cache.
func (c *cachedSetup) giveUp(ctx context.Context, e wire.Exec, s runner.Streams, why gate.Reason) (wire.Exit, error) {
	c.gaveUp = true
	c.warnOnce(why)
	fmt.Fprintf(s.Output, "gatekeeper: %s\n", why.Message)
	return c.target.Exec(ctx, e, s)
}

type execFunc func(context.Context, wire.Exec, runner.Streams) (wire.Exit, error)

// execIn is a room in which a function takes the place of running a command.
type execIn struct {
	hostRoom
	exec execFunc
}

func (r execIn) Exec(ctx context.Context, e wire.Exec, s runner.Streams) (wire.Exit, error) {
	return r.exec(ctx, e, s)
}

// step puts the work on record as the target's setup. Its artifacts come from the
// given room, unless the work gives up on the cache.
func (c *cachedSetup) step(artifactsFrom *room, cached bool, work execFunc) error {
	cmd := c.setupCommand(c.Command)
	onRecord := c.target.runningIn(execIn{artifactsFrom.hostRoom, work})
	cmd.read = func(step *record.Step, exit wire.Exit) error {
		if c.gaveUp {
			onRecord.hostRoom = c.target.hostRoom
			return nil
		}
		step.Cache = &record.CacheUse{Patched: c.patched, Copied: exit.Cache.Restored}
		if step.Cached = cached; cached {
			step.CacheCommit = exit.Cache.Commit
		}
		return nil
	}
	_, err := c.exec(c.wall, onRecord, cmd)
	return err
}

// runningIn returns a room whose steps run elsewhere, but are on record as this room's.
func (r *room) runningIn(elsewhere hostRoom) *room {
	return &room{hostRoom: elsewhere, Room: r.Room, dir: r.dir, base: r.base, record: r.record, watch: r.watch}
}

// copyToTarget gives the target a copy in place of running the setup e. A copy that
// replaced one of the target's own files could undo the patch, so then e does run.
func (c *cachedSetup) copyToTarget(ctx context.Context, name string, e wire.Exec, s runner.Streams) (wire.Exit, error) {
	restore := &wire.RestoreCache{Name: name, Backdate: c.Cache.WholeCheckout, Unseen: c.unseenFiles()}
	exit, err := restoreCache(ctx, c.target, restore, e.Watch)
	if file := exit.Cache.Replaces; err == nil && file != "" {
		return c.giveUp(ctx, e, s, gate.Reasonf(gate.CacheUnused, "setup %q runs without its cache, which would replace %q, a file of the commit or the patch", c.Name, file).
			WithHint("add that file to key, or leave it out of paths"))
	}
	if c.target.caches == nil {
		c.target.caches = map[string]*wire.RestoreCache{}
	}
	c.target.caches[c.Name] = restore
	return exit, err
}

// unseenFiles returns the target's files that a copy could replace, although the
// setup that wrote it may not have seen them as they are.
func (c *cachedSetup) unseenFiles() []string {
	if c.Cache.WholeCheckout && c.patched {
		return nil
	}
	key := glob.New(c.Cache.Key)
	return slices.DeleteFunc(slices.Concat(c.commitFilesInPaths(), c.target.record.Applied), key.Admits)
}

func (c *cachedSetup) commitFilesInPaths() []string {
	inCheckout, _ := c.Cache.SplitPaths()
	if len(inCheckout) == 0 {
		return nil
	}
	selected := glob.New(inCheckout)
	return slices.DeleteFunc(c.inputs.commit.Files(), func(file string) bool { return !selected.Admits(file) })
}

func restoreCache(ctx context.Context, r *room, restore *wire.RestoreCache, watch []string) (wire.Exit, error) {
	return r.Exec(ctx, wire.Exec{Phase: gate.PhaseSetup, Watch: watch, Cache: &wire.CacheCall{Restore: restore}}, runner.Streams{Output: io.Discard})
}

// openCacheRoom opens a room that holds what the setup may see. Unless the copy
// is for the target alone, that is nothing of a patch and no hidden test.
func (c *cachedSetup) openCacheRoom() (*room, error) {
	o := c.openRequest(plan.CacheRoom())
	if !c.Cache.WholeCheckout {
		var patch *source.Patch
		if c.patched {
			patch = c.target.patch
		}
		files, err := c.keyFiles(c.index, patch)
		if err != nil {
			return nil, err
		}
		o.Cache = &wire.RoomCache{OnlyFiles: true, Files: files}
		for _, setup := range c.gate.Setups[:c.index+1] {
			o.Cache.Folders = append(o.Cache.Folders, path.Join(o.Dir, setup.Dir))
		}
		return c.openAs(plan.CacheRoom(), o)
	}
	if !c.patched {
		o.Checkouts = c.inputs.agentCommit.checkouts
		return c.openAs(plan.CacheRoom(), o)
	}
	o.Checkouts = c.openRequest(c.target.Room).Checkouts
	r, err := c.openAs(plan.CacheRoom(), o)
	if err != nil {
		return nil, err
	}
	return r, c.apply(r, c.target.patch, c.target.Role == plan.Proof && c.gate.Source.CommitPatch)
}

// repeatEarlierSetups gives the cache room what the earlier setups make, and
// reports whether they all succeeded there.
func (c *cachedSetup) repeatEarlierSetups(cacheRoom *room) (ready bool, _ error) {
	onRecord := c.target.runningIn(cacheRoom.hostRoom)
	onRecord.watch = nil
	for _, earlier := range c.gate.Setups[:c.index] {
		if earlier.Cache != nil {
			if _, err := restoreCache(c.wall, cacheRoom, c.target.caches[earlier.Name], nil); err != nil {
				return false, err
			}
			continue
		}
		cmd := c.setupCommand(earlier)
		cmd.kind = gate.KindCache
		if _, err := c.exec(c.wall, onRecord, cmd); err != nil {
			return false, err
		}
		if !onRecord.record.Last().Succeeded() {
			c.warnOnce(gate.Reasonf(gate.CacheUnused, "setup %q runs without its cache, because the earlier setup %q failed in the cache room", c.Name, earlier.Name).
				WithHint("there it gets only the files that %q sees: add those that it needs to key, or move it after %[1]q", c.Name))
			return false, nil
		}
	}
	return true, nil
}

func (c *cachedSetup) saveRequest() *wire.SaveCache {
	save := &wire.SaveCache{Key: c.key, Commit: c.inputs.commit.SHA}
	save.Checkout, save.Home = c.Cache.SplitPaths()
	if c.Cache.WholeCheckout && !c.patched {
		// A copy of one of the commit's files would undo the patch in a later room.
		save.Skip = c.commitFilesInPaths()
	}
	for _, setup := range c.gate.Setups[:c.index+1] {
		for _, name := range setup.Secrets {
			save.Secrets = append(save.Secrets, c.run.getenv(name))
		}
	}
	return save
}
