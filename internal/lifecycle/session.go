package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
)

// hostSession is one host, from its creation to its teardown, with the gates that use it.
type hostSession struct {
	run     *run
	host    gate.Host
	dir     string // the gate file's
	gates   []string
	presets bool // one of the gates has a preset
	keeps   bool // one of the gates keeps a cache

	starting  sync.Once
	connected chan struct{} // closed when client is set, or never will be
	ready     chan struct{} // closed when the host is ready for rooms, or err is set
	abandon   context.CancelFunc
	lease     *lease.Lease
	client    *runner.Client
	arch      string
	log       tail // of packages and prepare
	err       error

	// reconnecting ends when a lost connection is no longer worth making again.
	reconnecting     context.Context
	stopReconnecting context.CancelFunc

	mu    sync.Mutex
	left  int             // gates that are done with it
	users map[string]bool // those that the host was asked to add
	sent  map[string]func() error

	gone     chan struct{} // closed when teardown is set
	teardown receipt.Teardown
	share    *receipt.HostCost // of each gate in the bill
}

func newHostSession(r *run, g *gate.Gate) *hostSession {
	return &hostSession{
		run: r, host: g.Host, dir: toolFolder(g.Config), users: map[string]bool{}, sent: map[string]func() error{},
		connected: make(chan struct{}), ready: make(chan struct{}), gone: make(chan struct{}),
	}
}

// reserve counts a gate in, and returns the name of its user.
func (s *hostSession) reserve(g *gate.Gate) string {
	s.gates = append(s.gates, g.Name)
	s.presets = s.presets || usesPreset(g)
	s.keeps = s.keeps || keepsCache(g) && !s.run.NoCache
	if s.host.Shared {
		return fmt.Sprintf("%s-%d", gate.RoomUser, len(s.gates))
	}
	return gate.RoomUser
}

// start begins to bring the host up, once. The gate that asks first hears how it goes.
func (s *hostSession) start(ctx context.Context, name string) {
	s.starting.Do(func() {
		interrupted := ctx
		ctx, s.abandon = context.WithCancel(ctx)
		s.reconnecting, s.stopReconnecting = context.WithCancel(context.Background())
		context.AfterFunc(interrupted, func() { time.AfterFunc(graceTime, s.stopReconnecting) })
		go func() {
			defer close(s.ready)
			s.err = s.connect(ctx, name)
			close(s.connected)
			if catalog.Of(s.host).Disposable {
				context.AfterFunc(interrupted, s.destroyNow)
			}
			if s.err == nil {
				s.err = s.prepare(ctx, name)
			}
		}()
	})
}

func (s *hostSession) connect(ctx context.Context, name string) (err error) {
	s.lease, err = s.run.pool.Acquire(ctx, s.host, func(message string) {
		s.run.emit(event.Event{Type: event.Progress, Gate: name, Message: message})
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, s.lease.ReadyBy)
	defer cancel()
	s.client, err = s.dial(ctx, name)
	return s.late(err)
}

func (s *hostSession) prepare(ctx context.Context, name string) (err error) {
	ctx, cancel := context.WithDeadline(ctx, s.lease.ReadyBy)
	defer cancel()
	p := wire.Prepare{
		ID: s.id(), TempDir: s.tempDir(), Lifetime: time.Until(s.lease.Expires),
		Packages: s.host.Packages, Commands: s.host.Prepare, ImageEnv: catalog.Of(s.host).ImageEnv,
		Presets: s.presets, KeepCaches: s.keeps, Cache: s.presetCache(),
	}
	if p.Upstream, p.CA, err = s.run.wayOut(s.host); err != nil {
		return err
	}
	if catalog.Of(s.host).ThisMachine {
		p.Hide = s.run.Private
	}
	if finder, ok := s.lease.Host.(provider.ToolFinder); ok {
		tools, err := finder.FindTools(ctx, s.host.Tools, s.dir)
		if err != nil {
			return err
		}
		for _, tool := range tools {
			p.Tools = append(p.Tools, wire.Tool(tool))
		}
	}
	if len(p.Packages)+len(p.Commands) > 0 {
		s.run.emit(event.Event{Type: event.Progress, Gate: name, Message: "preparing the host"})
	}
	s.arch, err = s.client.Prepare(ctx, p, writerFunc(func(p []byte) {
		s.log.add(p)
		s.run.emit(event.Event{Type: event.Output, Gate: name, Output: p})
	}))
	return s.late(err)
}

// late names boot_timeout as the cause of an error, if it is.
func (s *hostSession) late(err error) error {
	if err == nil || time.Now().Before(s.lease.ReadyBy) {
		return err
	}
	return gate.Reasonf(gate.BadHost, "host %s was not ready within its boot_timeout of %s: %v", s.host.Ref(), s.host.BootTimeout, err).
		WithHint("try again, or raise boot_timeout")
}

// id names the runner's scratch folder.
func (s *hostSession) id() string { return strings.TrimPrefix(s.lease.Name, provider.NamePrefix) }

func (s *hostSession) tempDir() string {
	if !catalog.Of(s.host).ThisMachine {
		return ""
	}
	return filepath.Dir(s.run.scratch.Path)
}

// provision gets the host ready, with a gate's user and the given files on it.
// The calls overlap, and the runner holds each back until it can serve it.
func (s *hostSession) provision(ctx context.Context, user string, files []string) (hostInfo, error) {
	<-s.connected
	var calls errgroup.Group
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if s.client != nil {
		s.mu.Lock()
		s.users[user] = true
		s.mu.Unlock()
		calls.Go(func() error { return s.client.AddUser(ctx, user) })
		for _, file := range files {
			calls.Go(func() error { return s.send(ctx, file) })
		}
	}
	if <-s.ready; s.err != nil {
		cancel()
	}
	err := calls.Wait()

	info := hostInfo{facts: undescribedHost(s.host), log: s.log, expires: s.lease.Expires}
	if s.lease.Host != nil {
		info.facts = s.lease.Host.Facts()
	}
	info.facts.User = user
	info.facts.Shared = s.host.Shared
	info.facts.Arch = cmp.Or(s.arch, info.facts.Arch)
	return info, cmp.Or(s.err, err)
}

func (s *hostSession) open(ctx context.Context, o wire.Open, report func(gate.Connection)) (hostRoom, string, error) {
	opened, err := s.client.Open(ctx, o, report)
	if err != nil {
		return nil, "", err
	}
	return opened, opened.Dir, nil
}

// send stores a file on the host, once however many gates need it.
func (s *hostSession) send(ctx context.Context, file string) error {
	name := filepath.Base(file)
	s.mu.Lock()
	once, ok := s.sent[name]
	if !ok {
		once = sync.OnceValue(func() error { return s.client.Put(ctx, name, file) })
		s.sent[name] = once
	}
	s.mu.Unlock()
	return once()
}

// toolFolder is where a local host's tools are asked where they are installed.
// Files there can choose their version, which a pull request must not.
func toolFolder(c gate.Config) string {
	if c.Revision.Commit != "" {
		return "/"
	}
	return filepath.Dir(c.Path)
}
