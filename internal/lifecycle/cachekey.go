package lifecycle

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/source"
)

func hasCache(g *gate.Gate) bool {
	return slices.ContainsFunc(g.Setups, func(s gate.Command) bool { return s.Cache != nil })
}

func cachesWholeCheckout(g *gate.Gate) bool {
	return slices.ContainsFunc(g.Setups, func(s gate.Command) bool { return s.Cache != nil && s.Cache.WholeCheckout })
}

func keepsCache(g *gate.Gate) bool {
	return slices.ContainsFunc(g.Setups, func(s gate.Command) bool { return s.Cache != nil && s.Cache.Keep > 0 })
}

// cacheInputs are all that could change what a setup saves. The runner adds the
// versions of the host's programs.
type cacheInputs struct {
	Repository string
	Source     gate.Source
	Hidden     []string
	Host       gate.Host
	Env        []string
	Network    []string
	Containers bool
	Setups     []setupInputs // the earlier ones, and then its own
}

type setupInputs struct {
	gate.Command
	SecretValues []string
	KeyFiles     []gate.File
}

// cacheKey names the cache of the gate's i-th setup.
func (x *rooms) cacheKey(i int) (wire.CacheKey, error) {
	return x.cacheKeys.Get(x.wall, i, func() (key wire.CacheKey, err error) {
		g := x.gate
		in := cacheInputs{
			Repository: x.inputs.commit.Repository(),
			Source:     gate.Source{Dir: g.Source.Dir, Exclude: g.Source.Exclude, History: g.Source.History},
			Hidden:     x.inputs.hiddenPaths,
			Host:       g.Host,
			Env:        x.run.roomEnv(g),
			Network:    g.Network.Setup,
			Containers: g.Containers,
		}
		in.Host.MaxLifetime = 0 // It follows from which gates were selected.
		for n, setup := range g.Setups[:i+1] {
			own := setupInputs{Command: setup, SecretValues: x.run.passed(setup.Secrets)}
			own.Timeout = 0
			if setup.Cache != nil {
				if own.KeyFiles, err = x.keyFiles(n, nil); err != nil {
					return key, err
				}
			}
			in.Setups = append(in.Setups, own)
		}
		sum := sha256.New()
		err = json.NewEncoder(sum).Encode(in)
		key.ID = fmt.Sprintf("%x", sum.Sum(nil))
		if !catalog.Of(g.Host).Disposable {
			key.Keep = g.Setups[i].Cache.Keep.Std()
		}
		return key, err
	})
}

// keyFiles returns the key files of the gate's i-th setup, with the patch if
// there is one. A hidden file is never among them.
func (x *rooms) keyFiles(i int, patch *source.Patch) ([]gate.File, error) {
	paths := x.inputs.commit.Files()
	read := x.inputs.commit.Read
	if patch != nil {
		paths = append(paths, patch.Facts.Written...)
		slices.Sort(paths)
		read = patch.Read
	}
	key := glob.New(x.gate.Setups[i].Cache.Key)
	paths = slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !key.Admits(path) || holds(x.inputs.hiddenPaths, path) })
	files, err := read(x.wall, paths)
	return slices.DeleteFunc(files, func(f gate.File) bool { return f.Mode == gate.ModeDeleted }), err
}

// cacheLock says whose turn it is to look for a cache, and to write it if it is missing.
type cacheLock struct {
	id   string
	host host // nil for a kept cache, which every runner on the machine can find
}

// lockCache waits for any other gate that is writing the same cache. The
// function that it returns may be called more than once.
func (x *rooms) lockCache(key wire.CacheKey) (unlock func(), _ error) {
	lock := cacheLock{id: key.ID}
	if key.Keep == 0 {
		lock.host = x.host
	}
	turn, err := x.run.cacheLocks.Get(x.wall, lock, func() (chan struct{}, error) { return make(chan struct{}, 1), nil })
	if err != nil {
		return nil, context.Cause(x.wall)
	}
	select {
	case turn <- struct{}{}:
		return sync.OnceFunc(func() { <-turn }), nil
	case <-x.wall.Done():
		return nil, context.Cause(x.wall)
	}
}
