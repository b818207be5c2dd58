package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gatekeeper/internal/broker"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/memo"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/source"
	"gatekeeper/internal/verdict"
)

// rooms follows a gate's plan on a host that is ready.
type rooms struct {
	*recorder
	inputs  *inputs
	host    host
	user    string
	preset  installedPreset
	network *networkLog
	broker  *broker.Broker // set once an agent with a model has started

	shared

	runEverySetup bool // even after one has failed

	cacheKeys     memo.Map[int, wire.CacheKey] // by the setup's index
	cacheWarnings []gate.Reason

	wall     context.Context // ends at a signal, or when the wall clock runs out
	graceCtx context.Context // ends a little after a signal
	stopped  error           // why wall ended before the plan did, if it did

	background sync.WaitGroup // work that overlaps the steps
	mu         sync.Mutex
	opened     []*room
	closed     bool
}

// shared is what one attempt hands on to the next.
type shared struct {
	deadline  time.Time // when the wall clock runs out
	artifacts artifactsUsed
}

// room is an open room.
type room struct {
	hostRoom
	plan.Room
	dir    string // where its commands start
	base   string // the commit that it holds
	record *record.Room
	watch  []string // the files that no step should change

	patch  *source.Patch                 // that was applied to it, if any
	caches map[string]*wire.RestoreCache // that were copied into it, by setup
}

// withinWallClock starts the wall clock, unless an earlier attempt has, and runs work.
func (x *rooms) withinWallClock(ctx context.Context, work func(*rooms) error) (err error) {
	limit := x.gate.Limits.WallClock
	if x.deadline.IsZero() {
		x.deadline = time.Now().Add(limit.Std())
	}
	ctx, x.network.stop = context.WithCancelCause(ctx)
	wall, cancel := context.WithDeadlineCause(ctx, x.deadline,
		gate.Reasonf(gate.WallClock, "the wall clock of %s ran out", limit).WithHint("if the work needs longer, raise limits.wall_clock"))
	// Cancel only after the grace period, because an earlier cancel would be reported as a stop.
	context.AfterFunc(x.graceCtx, cancel)
	x.wall = wall
	offlineBefore := x.host.offline()
	defer func() {
		x.record.Offline += x.host.offline() - offlineBefore
		if x.stopped = context.Cause(wall); err == nil {
			err = x.stopped
		}
	}()
	return work(x)
}

// followPlan runs the gate's rooms in order, for as long as there is any use in it.
func (x *rooms) followPlan() error {
	planned := plan.Rooms(x.gate, x.run.RunFrozen)
	if x.record.Kept != nil {
		if !verdict.MayGoOn(x.gate, x.record) {
			return nil
		}
		planned = slices.DeleteFunc(planned, func(p plan.Room) bool { return p.Role == plan.Work })
	}
	// The proof room is opened at once, because a large checkout takes time.
	proof := sync.OnceValues(func() (*room, error) { return x.open(planned[len(planned)-1]) })
	x.background.Go(func() { _, _ = proof() }) // its error is met below
	patchProof := sync.OnceValue(func() error {
		r, err := proof()
		if err != nil {
			return err
		}
		return x.applyWhole(r)
	})
	for _, p := range planned[:len(planned)-1] {
		r, err := x.use(p, x.beforeProof)
		if err != nil {
			return err
		}
		goOn := verdict.MayGoOn(x.gate, x.record)
		if p.Role == plan.Work {
			if goOn { // The patch travels while the agent's end is written down.
				x.background.Go(func() { _ = patchProof() })
			}
			x.keepWork(r)
		}
		if !goOn {
			return nil
		}
	}
	r, err := proof()
	if err != nil {
		return err
	}
	x.enter(r)
	x.result.WorkDir = r.dir
	if err := patchProof(); err != nil {
		return err
	}
	if err := x.prove(r); err != nil {
		return err
	}
	if control := verdict.ControlFor(x.gate, x.record); len(control.Checks)+len(control.Canaries) > 0 {
		_, err = x.use(plan.ControlRoom(), func(r *room) error { return x.runControl(r, control) })
	}
	return err
}

// use opens a room, works in it, and starts to close it.
func (x *rooms) use(p plan.Room, work func(*room) error) (*room, error) {
	r, err := x.open(p)
	if err != nil {
		return nil, err
	}
	if err := work(x.enter(r)); err != nil {
		return nil, err
	}
	x.background.Go(func() { _ = r.Close(x.graceCtx) }) // close asks again
	return r, nil
}

// open makes a room that holds the commit.
func (x *rooms) open(p plan.Room) (*room, error) { return x.openAs(p, x.openRequest(p)) }

func (x *rooms) openRequest(p plan.Room) wire.Open {
	o := wire.Open{User: x.user, Room: p.Name, Checkouts: x.inputs.commit.checkouts, Dir: x.inputs.commit.Dir, Env: x.run.roomEnv(x.gate)}
	o.Limits = x.gate.Limits.Resources
	o.Containers = x.gate.Containers
	if p.Role == plan.Work {
		o.Checkouts = x.inputs.agentCommit.checkouts
		o.Track = true
		o.Ignore = x.gate.Policy.IgnorePaths
		o.Preset = x.preset.key
	}
	if hasCache(x.gate) {
		o.Cache = &wire.RoomCache{}
	}
	return o
}

func (x *rooms) openAs(p plan.Room, o wire.Open) (*room, error) {
	opened, dir, err := x.host.open(x.wall, o, x.network.record)
	if err != nil {
		return nil, err
	}
	r := &room{hostRoom: opened, Room: p, dir: dir, base: o.Checkouts[0].Commit, record: &record.Room{ID: p.ID()}}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.opened = append(x.opened, r)
	return r, nil
}

// enter puts a room on record, as the one in which the next steps run.
func (x *rooms) enter(r *room) *room {
	x.record.Rooms = append(x.record.Rooms, r.record)
	r.watch = x.watched(r.Role)
	return r
}

// close ends every room, and then the log of their connections.
func (x *rooms) close() (err error) {
	x.closed = true
	x.background.Wait()
	for _, r := range x.opened {
		closeErr := r.Close(x.graceCtx)
		r.record.Closed = closeErr == nil
		err = cmp.Or(err, closeErr)
	}
	err = errors.Join(err, x.network.close())
	x.result.Denied = x.network.refused
	return err
}

// agentBroker returns the broker that served the agent, if there was one.
func (x *rooms) agentBroker() *broker.Broker {
	if x == nil {
		return nil
	}
	return x.broker
}
