package lifecycle

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/verdict"
)

// graceTime is how long after a signal a gate may still collect its evidence.
const graceTime = 4 * time.Second

// job is the life of one gate: its inputs, its host, its rooms, its verdict and its teardown.
type job struct {
	*recorder
	host    host
	user    string
	expires time.Time // when the host does; zero until it is ready

	preset installedPreset
	shared shared // from the last attempt

	credentials *credentials
	inputs      inputs
	rooms       *rooms         // of the attempt on record; nil until it starts
	background  sync.WaitGroup // work that overlaps the steps
}

func newJob(r *run, g *gate.Gate, h host, user string, o Outcome) *job {
	credentials := newCredentials(r, g)
	rec := &recorder{run: credentials.run, gate: g, record: &record.Record{RunFrozen: r.RunFrozen}, result: o.Result, evidence: o.Evidence}
	rec.lasting = slices.Clone(o.Result.Warnings)
	if start := r.Resume[g.Name]; start != nil {
		rec.takeOver(start)
	}
	return &job{recorder: rec, host: h, user: user, credentials: credentials}
}

// start runs the gate and completes its evidence. It calls free when another
// gate may start. When ctx ends, the gate is interrupted.
func (j *job) start(ctx context.Context, free func()) {
	ctx, stopWatching := j.credentials.watch(ctx)
	defer stopWatching()
	teardown := j.occupyHost(ctx, func(graceCtx context.Context) error { return j.work(ctx, graceCtx) })
	free()
	j.try(ctx, j.judge)
	j.try(ctx, func() error {
		j.secondOpinion(ctx, j.rooms.agentBroker())
		return nil
	})
	revoked := j.credentials.revoked()
	j.result.Ended = time.Now().UTC()
	if j.gate.Host.Shared {
		j.emit(event.Event{Type: event.GateWaiting, Message: j.result.Verdict.String() + "; the receipt waits for the shared host to go"})
	}
	j.result.Teardown = joinTeardowns(teardown(), revoked)
	j.result.Cost.Host = j.host.cost()
	j.finish()
}

// occupyHost runs work, and however that ends, closes the rooms and releases
// the host. The function that it returns waits for the teardown.
func (j *job) occupyHost(ctx context.Context, work func(graceCtx context.Context) error) (teardown func() receipt.Teardown) {
	graceCtx, endGrace := context.WithCancel(context.WithoutCancel(ctx))
	defer endGrace()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(graceTime, endGrace) })()
	j.result.Started = time.Now().UTC()
	j.emit(event.Event{Type: event.GateStarted})

	j.try(ctx, func() error { return work(graceCtx) })
	j.closeRooms(ctx)
	j.inputs.close()

	j.progress("tearing down")
	return j.host.release(j.user)
}

// closeRooms ends all that an attempt has started. It may be called again.
func (j *job) closeRooms(ctx context.Context) {
	j.background.Wait()
	if j.rooms != nil && !j.rooms.closed {
		j.try(ctx, j.rooms.close)
	}
}

// try runs a part of the gate, and puts its error on record. Not even a panic
// gets past it, so the teardown always follows.
func (j *job) try(ctx context.Context, part func() error) {
	defer func() {
		if p := recover(); p != nil {
			bug := gate.Reasonf(gate.Unfinished, "gatekeeper has a bug: %v\n%s", p, debug.Stack())
			j.record.Errors = append(j.record.Errors, bug)
			j.block(bug)
		}
	}()
	if err := part(); err != nil {
		j.record.Errors = append(j.record.Errors, j.cause(ctx, err))
	}
}

// cause finds what is behind an error. When a signal or the wall clock stops a
// run, whatever was going on breaks too, and the stop is the cause of that.
func (j *job) cause(ctx context.Context, err error) gate.Reason {
	reason := gate.ReasonOf(err, gate.Unfinished)
	switch {
	case reason.Code.Verdict() == gate.Fail:
	case ctx.Err() != nil:
		return gate.Reasonf(gate.Interrupted, "the run was interrupted: %v", context.Cause(ctx))
	case reason.Code == gate.ConnectionLost:
		if !j.expires.IsZero() && time.Until(j.expires) < time.Second {
			return reason.WithHint("the host reached its max_lifetime of %s: raise it", j.gate.Host.MaxLifetime)
		}
	case j.rooms != nil && j.rooms.stopped != nil:
		if stop := gate.ReasonOf(j.rooms.stopped, gate.Unfinished); stop.Code != reason.Code {
			return stop
		}
	}
	return reason
}

// work is all that comes before the teardown.
func (j *job) work(ctx, graceCtx context.Context) error {
	if err := j.credentials.mint(ctx, graceCtx); err != nil {
		return err
	}
	if err := j.preflight(ctx); err != nil || j.gate.Agent == nil && !verdict.MayGoOn(j.gate, j.record) {
		return err
	}
	j.checkpoint()
	if err := j.provision(ctx); err != nil {
		return err
	}
	return j.attempts(ctx, graceCtx)
}

// inRooms runs work on the host, which is ready, within the wall clock. Its first call starts that clock.
func (j *job) inRooms(ctx, graceCtx context.Context, work func(*rooms) error) (err error) {
	if j.preset.key == "" && j.record.Kept == nil {
		if j.preset, err = j.installPreset(ctx); err != nil {
			return err
		}
	}
	network, err := newNetworkLog(j.recorder)
	if err != nil {
		return err
	}
	j.rooms = &rooms{recorder: j.recorder, inputs: &j.inputs, host: j.host, user: j.user, preset: j.preset, network: network, graceCtx: graceCtx}
	j.rooms.shared = j.shared
	return j.rooms.withinWallClock(ctx, work)
}

// preflight checks all that can be checked before anything is billed.
func (j *job) preflight(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	secrets, err := j.run.secretValues(j.gate)
	if err != nil {
		return err
	}
	j.mask = redact.New(secrets...)
	if err := j.run.checkCommandEnvs(j.gate); err != nil {
		return err
	}
	if _, _, err := j.run.wayOut(j.gate.Host); err != nil {
		return err
	}
	if usesPreset(j.gate) {
		if _, err := j.run.registry(); err != nil {
			return err
		}
	}
	if !catalog.Of(j.gate.Host).Disposable { // reaching such a host meanwhile costs nothing
		j.host.start(ctx, j.gate.Name)
	}
	return j.readInputs(ctx)
}

// provision gets the host ready, with the gate's user and the commit on it.
func (j *job) provision(ctx context.Context) error {
	j.host.start(ctx, j.gate.Name)
	files, err := j.inputs.pack(ctx)
	if err != nil {
		return gate.ReasonOf(err, gate.BadSource)
	}
	info, err := j.host.provision(ctx, j.user, files)
	j.result.Host = info.facts
	if warning := info.facts.Warning; warning.Code != "" {
		j.warn(warning)
	}
	j.expires = info.expires
	log := j.keepLog("host", info.log)
	if err != nil {
		reason := gate.ReasonOf(err, gate.BadHost)
		reason.Log = log
		return reason
	}
	return nil
}
