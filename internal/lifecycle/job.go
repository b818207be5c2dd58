package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/broker"
	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/policy"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/source"
)

// lingerTime is how long after a signal a gate may still collect its evidence.
const lingerTime = 4 * time.Second

// job is one gate's run.
type job struct {
	shared   *run
	gate     *gate.Gate
	site     *site
	user     string
	result   *receipt.Result
	evidence Evidence

	interrupted context.Context // ends at a signal
	linger      context.Context // ends a little later
	wall        context.Context // ends at a signal or when the wall clock runs out; nil before the rooms
	stopRooms   context.CancelCauseFunc

	mask      *redact.Masker
	snapshot  *source.Snapshot
	checkouts []gate.Checkout
	preset    installedPreset
	broker    *broker.Broker // nil until the model is needed
	patch     *source.Patch  // nil while the change is not known
	network   *networkLog
	red       map[string][]policy.Attempt // by check
	facts     gate.Facts
	aside     sync.WaitGroup // work that overlaps the steps

	onHost   bool // the host was asked for its user
	agentRan bool
	cutShort bool // the agent ended for a cause that is not its own
	proved   bool // the proof room ran to its end

	mu    sync.Mutex // guards what follows, and the result's reasons and warnings
	rooms []*runner.Room
}

// errStopped ends a gate whose reasons are already recorded.
var errStopped = errors.New("the gate has stopped")

// run runs the gate and completes its evidence. It calls free when another gate may start.
func (j *job) run(ctx context.Context, free func()) {
	j.interrupted = ctx
	var endLinger context.CancelFunc
	j.linger, endLinger = context.WithCancel(context.WithoutCancel(ctx))
	defer endLinger()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lingerTime, endLinger) })()
	j.result.Started = time.Now().UTC()
	j.emit(event.Event{Type: event.GateStarted})

	j.guard(func() error { return j.steps(ctx) })
	j.guard(j.closeRooms)
	j.guard(j.judge)

	j.progress("tearing down")
	var actions []receipt.Action
	if j.onHost {
		actions = j.site.deleteUser(j.user)
	}
	j.site.leave()
	free()
	j.guard(j.secondOpinion)
	j.result.Ended = time.Now().UTC()
	if j.gate.Host.Shared {
		j.emit(event.Event{Type: event.GateWaiting, Message: j.verdict().String() + "; the receipt waits for the shared host to go"})
	}
	<-j.site.gone
	j.result.Teardown = j.site.teardown
	j.result.Teardown.Actions = slices.Concat(actions, j.site.teardown.Actions)
	j.finish()
}

// guard runs a part of the gate and records why it failed. Not even a panic
// gets past it, so the teardown always follows.
func (j *job) guard(part func() error) {
	defer func() {
		if p := recover(); p != nil {
			j.addReason(gate.Reasonf(gate.Unfinished, "gatekeeper has a bug: %v\n%s", p, debug.Stack()))
		}
	}()
	if err := part(); err != nil && !errors.Is(err, errStopped) {
		j.addReason(j.explain(err))
	}
}

// explain gives an error its reason. What broke because the run was stopped is
// put down to the stop.
func (j *job) explain(err error) gate.Reason {
	reason := gate.ReasonOf(err, gate.Unfinished)
	switch {
	case reason.Code.Verdict() == gate.Fail:
	case j.interrupted.Err() != nil:
		return gate.Reasonf(gate.Interrupted, "the run was interrupted: %v", context.Cause(j.interrupted))
	case reason.Code == gate.ConnectionLost:
		if time.Now().After(j.site.lease.Expires.Add(-time.Second)) {
			reason = reason.WithHint("the host reached its max_lifetime of %s: raise it", j.gate.Host.MaxLifetime)
		}
	case j.wall != nil && j.wall.Err() != nil && !j.proved:
		stop := gate.ReasonOf(context.Cause(j.wall), gate.Unfinished)
		if stop.Code != reason.Code {
			return stop
		}
	}
	return reason
}

func (j *job) steps(ctx context.Context) error {
	if err := j.preflight(ctx); err != nil {
		return err
	}
	if err := j.moveIn(ctx); err != nil {
		return err
	}
	if err := j.installPreset(ctx); err != nil {
		return err
	}

	limit := j.gate.Limits.WallClock
	stoppable, stop := context.WithCancelCause(ctx)
	wall, cancel := context.WithTimeoutCause(stoppable, limit.Std(),
		gate.Reasonf(gate.WallClock, "the wall clock of %s ran out", limit).WithHint("if the work needs longer, raise limits.wall_clock"))
	context.AfterFunc(j.linger, cancel) // not before: its end is taken for a stop
	j.wall, j.stopRooms = wall, stop

	proof := j.openAhead(gate.ProofRoom)
	var err error
	switch {
	case j.gate.Agent != nil:
		err = j.workWithAgent()
	case j.gate.Patch != nil:
		err = j.workWithPatch()
	}
	if err != nil {
		return err
	}
	room, err := proof()
	if err != nil {
		return err
	}
	return j.prove(room)
}

// preflight checks all that can be checked before anything is billed.
func (j *job) preflight(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	secrets, err := j.shared.secretValues(j.gate)
	if err != nil {
		return err
	}
	j.mask = redact.New(secrets...)
	if usesPreset(j.gate) {
		if _, err := j.shared.registry(); err != nil {
			return err
		}
	}
	if j.network, err = newNetworkLog(j); err != nil {
		return err
	}
	if !j.gate.Host.Disposable() { // which costs nothing to reach meanwhile
		j.site.start(ctx, j.gate.Name)
	}
	if j.snapshot, err = j.shared.store.Resolve(ctx, j.gate); err != nil {
		return gate.ReasonOf(err, gate.BadSource)
	}
	j.gate.Source.SHA, j.gate.Source.Dir, j.result.Inputs.SHA = j.snapshot.SHA, j.snapshot.Dir, j.snapshot.SHA
	j.aside.Go(func() {
		for _, warning := range j.snapshot.Warnings(ctx) {
			j.warn(warning)
		}
	})
	if err := j.recordFiles(); err != nil {
		return err
	}
	if j.gate.Patch != nil {
		patch, err := j.snapshot.ReadPatch(ctx, *j.gate.Patch)
		if err != nil {
			return gate.ReasonOf(err, gate.BadSource)
		}
		return j.takePatch(ctx, patch)
	}
	return nil
}

// moveIn gets the host ready, with the gate's user and the commit on it. The
// calls overlap: the runner holds each back until it can be served.
func (j *job) moveIn(ctx context.Context) error {
	s := j.site
	s.start(ctx, j.gate.Name)
	dir, checkouts, err := j.snapshot.Pack(ctx)
	if err != nil {
		return gate.ReasonOf(err, gate.BadSource)
	}
	j.checkouts = checkouts

	<-s.connected
	var calls errgroup.Group
	callCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	if s.client != nil {
		j.onHost = true
		calls.Go(func() error { return s.client.AddUser(callCtx, j.user) })
		for _, c := range checkouts {
			calls.Go(func() error { return s.send(callCtx, dir, c.Pack+".pack") })
			calls.Go(func() error { return s.send(callCtx, dir, c.Pack+".idx") })
		}
	}
	if <-s.ready; s.err != nil {
		cancel()
	}
	err = calls.Wait()
	log := j.recordHost()
	if s.err != nil {
		reason := gate.ReasonOf(s.err, gate.BadHost)
		reason.Log = log
		return reason
	}
	if err != nil {
		return gate.ReasonOf(err, gate.BadHost)
	}
	return nil
}

func (j *job) emit(e event.Event) {
	e.Gate = j.gate.Name
	j.shared.emit(e)
}

func (j *job) progress(format string, args ...any) {
	j.emit(event.Event{Type: event.Progress, Message: fmt.Sprintf(format, args...)})
}

func (j *job) masked(r gate.Reason) gate.Reason {
	r.Message, r.Hint = j.mask.String(r.Message), j.mask.String(r.Hint)
	return r
}

// addReason records why the gate does not pass. A cause that ends the run is
// met by everything that was running, and counts once.
func (j *job) addReason(r gate.Reason) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r = j.masked(r)
	endsRun := slices.Contains([]gate.Code{gate.Interrupted, gate.ConnectionLost, gate.WallClock}, r.Code)
	if !slices.ContainsFunc(j.result.Reasons, func(old gate.Reason) bool { return old == r || endsRun && old.Code == r.Code }) {
		j.result.Reasons = append(j.result.Reasons, r)
	}
}

func (j *job) reasons() []gate.Reason {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.result.Reasons)
}

func (j *job) warn(w gate.Reason) {
	w = j.masked(w)
	j.mu.Lock()
	j.result.Warnings = append(j.result.Warnings, w)
	j.mu.Unlock()
	j.emit(event.Event{Type: event.Warned, Warning: &w})
}
