// Package lease gets hosts from providers and sees to it that the disposable
// ones are destroyed, whichever process lives to do it: apply, its reaper,
// destroy or gc. It does the same for short-lived credentials.
package lease

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/memo"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

// Home returns the folder that holds gatekeeper's state.
func Home(getenv func(string) string) (string, error) {
	switch own, state, home := getenv("GATEKEEPER_HOME"), getenv("XDG_STATE_HOME"), getenv("HOME"); {
	case own != "":
		return filepath.Abs(own)
	case filepath.IsAbs(state): // the XDG specification has a relative one ignored
		return filepath.Join(state, "gatekeeper"), nil
	case home != "":
		return filepath.Abs(filepath.Join(home, ".local", "state", "gatekeeper"))
	}
	return "", gate.Reasonf(gate.BadConfig, "cannot tell where to keep the journal: HOME is not set").
		WithHint("set GATEKEEPER_HOME to a folder that outlives the run")
}

// Config is what a [Pool] needs.
type Config struct {
	Home string // see [Home]
	Run  string // empty for destroy and gc
	Open func(name string) (provider.Provider, error)
	Warn func(gate.Reason) // called concurrently; may be nil
}

// Pool holds one run's hosts. It is safe for concurrent use. It writes
// nothing and starts no reaper until a disposable host is acquired or a
// credential is minted.
type Pool struct {
	cfg         Config
	hosts       atomic.Int64        // names given out
	credentials atomic.Int64        // ids given out
	minted      map[string]mintNews // by id; only a reaper has any
	providers   memo.Map[string, provider.Provider]
	checks      memo.Map[string, receipt.HostFacts]
	queues      memo.Map[place, *queue]

	mu     sync.Mutex
	closed bool
	own    *ownJournal
	reaper *reaper
}

// NewPool returns a pool, which must be closed if it acquires a host.
func NewPool(cfg Config) *Pool {
	if cfg.Warn == nil {
		cfg.Warn = func(gate.Reason) {}
	}
	return &Pool{cfg: cfg}
}

// Check verifies all that can be known of a host without creating it. The
// provider is asked once per declared host.
func (pool *Pool) Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error) {
	return pool.checks.Get(ctx, host.Ref(), func() (receipt.HostFacts, error) {
		p, err := pool.open(host)
		if err != nil {
			return receipt.HostFacts{}, err
		}
		return p.Check(ctx, host)
	})
}

// Close ends the run. The reaper keeps trying whatever is still in the journal.
func (pool *Pool) Close() {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if !pool.closed && pool.own != nil {
		empty := pool.own.removeIfEmpty()
		pool.own.unlock()
		pool.reaper.dismiss(empty)
	}
	pool.closed = true
}

// open returns the provider of the place where a host lives.
func (pool *Pool) open(host gate.Host) (provider.Provider, error) {
	p, err := pool.providers.Get(context.Background(), host.Provider, func() (provider.Provider, error) { return pool.cfg.Open(host.Provider) })
	if divided, ok := p.(provider.Divided); ok && err == nil {
		return divided.For(host)
	}
	return p, err
}

// place is an account with one provider. It has a quota of its own.
type place struct {
	provider string
	provider.Account
}

// host returns as much of a host as is needed to open the place.
func (p place) host() gate.Host {
	return gate.Host{Provider: p.provider, Context: p.Context, Namespace: p.Namespace}
}

func (pool *Pool) openDisposable(host gate.Host) (provider.Disposable, error) {
	p, err := pool.open(host)
	if err != nil {
		return nil, err
	}
	d, ok := p.(provider.Disposable)
	if !ok {
		return nil, fmt.Errorf("%s hosts are not disposable", host.Provider)
	}
	return d, nil
}

// journal returns this run's journal, with the reaper watching over it.
func (pool *Pool) journal() (*ownJournal, error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.closed {
		return nil, gate.Reasonf(gate.Interrupted, "run %s has ended", pool.cfg.Run)
	}
	if pool.own != nil {
		return pool.own, nil
	}
	own, err := createJournal(pool.cfg.Home, pool.cfg.Run)
	if err != nil {
		return nil, gate.Reasonf(gate.BadHost, "cannot start the journal, so no host or credential is created: %v", err).
			WithHint("set GATEKEEPER_HOME to a folder that you can write to")
	}
	if pool.reaper, err = startReaper(pool.cfg.Home, pool.cfg.Run); err != nil {
		own.removeIfEmpty()
		own.unlock()
		return nil, fmt.Errorf("cannot start the reaper, so no host or credential is created: %w", err)
	}
	pool.own = own
	return own, nil
}
