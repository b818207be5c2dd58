package lifecycle

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/local"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
)

// site is one host, from its creation to its teardown, with the gates that use it.
type site struct {
	run     *run
	host    gate.Host
	dir     string // the gate file's
	order   int
	gates   []string
	presets bool // one of the gates has a preset

	starting  sync.Once
	connected chan struct{} // closed when client is set, or never will be
	ready     chan struct{} // closed when the host is ready for rooms, or err is set
	abandon   context.CancelFunc
	lease     *lease.Lease
	client    *runner.Client
	arch      string
	log       tail // of packages and prepare
	err       error

	mu   sync.Mutex
	left int // gates that are done with it
	sent map[string]func() error

	gone     chan struct{} // closed when teardown is set
	teardown receipt.Teardown
}

func newSite(r *run, g *gate.Gate, order int) *site {
	return &site{
		run: r, host: g.Host, dir: filepath.Dir(g.Config.Path), order: order, sent: map[string]func() error{},
		connected: make(chan struct{}), ready: make(chan struct{}), gone: make(chan struct{}),
	}
}

// reserve counts a gate in, and returns the name of its user.
func (s *site) reserve(name string) string {
	s.gates = append(s.gates, name)
	if s.host.Shared {
		return fmt.Sprintf("%s-%d", gate.RoomUser, len(s.gates))
	}
	return gate.RoomUser
}

// start begins to bring the host up, once. The gate that asks first hears how it goes.
func (s *site) start(ctx context.Context, name string) {
	s.starting.Do(func() {
		interrupted := ctx
		ctx, s.abandon = context.WithCancel(ctx)
		go func() {
			defer close(s.ready)
			s.err = s.connect(ctx, name)
			close(s.connected)
			if s.host.Disposable() {
				context.AfterFunc(interrupted, s.destroyNow)
			}
			if s.err == nil {
				s.err = s.prepare(ctx, name)
			}
		}()
	})
}

func (s *site) connect(ctx context.Context, name string) (err error) {
	s.lease, err = s.run.pool.Acquire(ctx, s.host, func(message string) {
		s.run.emit(event.Event{Type: event.Progress, Gate: name, Message: message})
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, s.lease.ReadyBy)
	defer cancel()
	stream, err := s.lease.Host.Connect(ctx)
	if err == nil {
		s.client, err = runner.NewClient(stream)
	}
	return s.late(err)
}

func (s *site) prepare(ctx context.Context, name string) (err error) {
	ctx, cancel := context.WithDeadline(ctx, s.lease.ReadyBy)
	defer cancel()
	p := wire.Prepare{
		ID: s.id(), TempDir: s.tempDir(), Lifetime: time.Until(s.lease.Expires),
		Packages: s.host.Packages, Commands: s.host.Prepare, ImageEnv: s.host.Provider == gate.Docker,
		Presets: s.presets, Cache: s.presetCache(),
	}
	if s.host.Provider == gate.Local {
		p.Hide = s.run.Private
	}
	for _, tool := range s.host.Tools {
		found, err := local.Locate(ctx, tool, s.dir)
		if err != nil {
			return err
		}
		if found.Bin != "" {
			p.Tools = append(p.Tools, wire.Tool(found))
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
func (s *site) late(err error) error {
	if err == nil || time.Now().Before(s.lease.ReadyBy) {
		return err
	}
	return gate.Reasonf(gate.BadHost, "host %s was not ready within its boot_timeout of %s: %v", s.host.Ref(), s.host.BootTimeout, err).
		WithHint("try again, or raise boot_timeout")
}

// id names the runner's scratch folder.
func (s *site) id() string { return strings.TrimPrefix(s.lease.Name, provider.NamePrefix) }

func (s *site) tempDir() string {
	if s.host.Provider != gate.Local {
		return ""
	}
	return filepath.Dir(s.run.scratch.Path)
}

// send stores a file on the host, once however many gates need it.
func (s *site) send(ctx context.Context, dir, name string) error {
	s.mu.Lock()
	once, ok := s.sent[name]
	if !ok {
		once = sync.OnceValue(func() error { return s.client.Put(ctx, name, filepath.Join(dir, name)) })
		s.sent[name] = once
	}
	s.mu.Unlock()
	return once()
}

// writerFunc is a writer that cannot fail.
type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// tail keeps the last MiB or two of what it is given.
type tail []byte

func (t *tail) add(p []byte) {
	const keep = 1 << 20
	if *t = append(*t, p...); len(*t) > 2*keep {
		*t = append([]byte("[gatekeeper: the start of this log was cut]\n"), (*t)[len(*t)-keep:]...)
	}
}
