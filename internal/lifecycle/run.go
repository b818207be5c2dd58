// Package lifecycle is the order of a run and of its teardown. It follows a
// gate's plan and writes down what happens, and leaves all judging to package
// verdict. It emits events and fills the evidence, and prints nothing.
package lifecycle

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"gatekeeper/internal/credential"
	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/memo"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/scratch"
	"gatekeeper/internal/source"
)

// Config is what a run needs besides its gates.
type Config struct {
	Run         string // see [NewRunID]
	Version     string
	Home        string // see [lease.Home]
	Parallelism int
	RunFrozen   bool
	NoCache     bool
	Resume      map[string]*record.Start      // by gate, for those that go on from an earlier run
	Private     []string                      // the operator's folders, which no room on this machine may see
	Credentials map[string]credential.Program // by secret; these take the place of LookupEnv
	LookupEnv   func(name string) (string, bool)
	Open        func(name string) (provider.Provider, error)
	Begin       func(*gate.Gate, *receipt.Result) (Evidence, error)
	Emit        func(event.Event) // called concurrently
}

// Evidence is where one gate's run is recorded.
type Evidence interface {
	Path() string
	FS() fs.FS
	Create(name string) (io.WriteCloser, error)
	Log(name string) (w io.WriteCloser, rel string, err error)
	Artifact(name string, fill func(io.Writer) error) error
	// Checkpoint records how far the run has come, in case it is killed.
	Checkpoint(*gate.Gate, *receipt.Result) error
	// SetAside completes the evidence of a failed attempt, and makes room for the next.
	SetAside(*gate.Gate, *receipt.Result) error
	Finish(*gate.Gate, *receipt.Result) error
}

// Outcome is a gate that has ended.
type Outcome struct {
	Result   *receipt.Result
	Evidence Evidence
}

// NewRunID returns an id that sorts by time and is fit for a host name.
func NewRunID() string {
	var random [3]byte
	rand.Read(random[:])
	return fmt.Sprintf("%s-%x", time.Now().UTC().Format("20060102-150405"), random)
}

// run is what the gates of one apply share. Each gate has a shallow copy, with its own credentials.
type run struct {
	Config
	pool     *lease.Pool
	scratch  *scratch.Dir
	store    *source.Store
	registry func() (string, error) // npm's

	cacheLocks *memo.Map[cacheLock, chan struct{}]
}

func newRun(cfg Config) (*run, error) {
	r := &run{Config: cfg, cacheLocks: new(memo.Map[cacheLock, chan struct{}])}
	r.registry = sync.OnceValues(r.npmRegistry)
	var err error
	if r.scratch, err = scratch.Make(scratch.Parent(r.getenv("TMPDIR")), scratch.Source, cfg.Run); err != nil {
		return nil, gate.Reasonf(gate.BadConfig, "%v", err).WithHint("set TMPDIR to a folder that you can write to")
	}
	r.store = source.NewStore(r.scratch.Path)
	r.pool = lease.NewPool(lease.Config{Home: cfg.Home, Run: cfg.Run, Open: cfg.Open, Warn: r.warn})
	return r, nil
}

func (r *run) close() {
	r.pool.Close()
	if err := r.scratch.Remove(); err != nil {
		r.warn(gate.Reasonf(gate.ScratchLeft, "cannot remove %s: %v", r.scratch.Path, err))
	}
}

func (r *run) getenv(name string) string {
	value, _ := r.LookupEnv(name)
	return value
}

func (r *run) emit(e event.Event) {
	e.Time = time.Now().UTC()
	logEvent(e)
	r.Emit(e)
}

func (r *run) warn(w gate.Reason) { r.emit(event.Event{Type: event.Warned, Warning: &w}) }

// Apply runs gates, and returns their outcomes in the same order once every
// host is torn down. When ctx ends, what is running is interrupted. An error
// means that no gate was started.
func Apply(ctx context.Context, cfg Config, gates []*gate.Gate) ([]Outcome, error) {
	// Every older receipt goes first, so that none can pass for this run's.
	outcomes := make([]Outcome, len(gates))
	for i, g := range gates {
		result := newResult(cfg, g)
		evidence, err := cfg.Begin(cfg.forEvidence(g), result)
		if err != nil {
			return nil, err
		}
		outcomes[i] = Outcome{result, evidence}
	}
	r, err := newRun(cfg)
	if err != nil {
		return nil, err
	}
	defer r.close()
	r.warnOfUnusedCredentials(gates)

	var all sync.WaitGroup
	all.Go(r.scratch.Sweep)
	all.Go(func() { r.pool.FinishOld(ctx) })
	slots := make(chan struct{}, max(cfg.Parallelism, 1))
	for _, j := range r.schedule(gates, outcomes) {
		slots <- struct{}{}
		all.Go(func() { j.start(ctx, func() { <-slots }) })
	}
	all.Wait()
	return outcomes, nil
}

// schedule gives each gate its host. The gates of one shared host run together,
// so that the host is not kept, and billed, while it waits for its last gate's turn.
func (r *run) schedule(gates []*gate.Gate, outcomes []Outcome) []*job {
	var sessions []*hostSession
	shared := map[string]*hostSession{}
	jobs := map[*hostSession][]*job{}
	for i, g := range gates {
		s := shared[g.Host.Ref()]
		if s == nil {
			s = newHostSession(r, g)
			sessions = append(sessions, s)
		}
		if g.Host.Shared {
			shared[g.Host.Ref()] = s
		}
		jobs[s] = append(jobs[s], newJob(r, g, s, s.reserve(g), outcomes[i]))
	}
	var ordered []*job
	for _, s := range sessions {
		ordered = append(ordered, jobs[s]...)
	}
	return ordered
}
