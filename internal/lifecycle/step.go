package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
)

// command is a step that is yet to run.
type command struct {
	kind      gate.Kind
	name      string
	attempt   int
	artifacts []string // globs
	wire.Exec
	streams runner.Streams
	filter  func(io.Writer) io.WriteCloser // makes its output readable, if set
	// read, if set, adds what the command left to its step, before that counts as finished.
	read func(*record.Step, wire.Exit) error
}

func (x *rooms) newCommand(kind gate.Kind, c gate.Command, phase gate.Phase, hosts []string) command {
	return command{kind: kind, name: c.Name, artifacts: c.Artifacts, Exec: wire.Exec{
		Script: c.Run, Dir: c.Dir, Env: x.run.commandEnv(c), Timeout: c.Timeout.Std(), Phase: phase, Hosts: hosts,
	}}
}

// exec runs one step and puts it on record. ctx is the wall clock's, or one
// within it. An error means that the step did not come to its own end.
func (x *rooms) exec(ctx context.Context, r *room, c command) (wire.Exit, error) {
	if ctx.Err() != nil {
		return wire.Exit{}, context.Cause(ctx)
	}
	name := fmt.Sprintf("%s-%s", r.Name, c.kind)
	if c.kind != gate.KindAgent {
		name += "-" + c.name
	}
	log, path, err := x.evidence.Log(name)
	if err != nil {
		return wire.Exit{}, err
	}
	started := receipt.Step{Room: r.Name, Kind: c.kind, Name: c.name, Attempt: c.attempt, Log: path, Started: time.Now().UTC(), ExitCode: -1}
	x.emit(event.Event{Type: event.StepStarted, Step: &started})

	var closeLog func() error
	c.streams.Output, closeLog = x.output(log, &started, c.filter)
	c.Watch = r.watch
	// The runner keeps the wall clock too, in case the controller cannot.
	deadline, _ := x.wall.Deadline()
	if left := time.Until(deadline) + time.Second; c.Timeout == 0 || left < c.Timeout {
		c.Timeout = left
	}
	heldUp := x.watchOutage(&c.streams)
	exit, err := r.Exec(ctx, c.Exec, c.streams)
	logErr := closeLog()

	step := record.Step{
		Step: started, OutOfMemory: exit.OutOfMemory, DiskFull: exit.DiskFull, Unrouted: exit.Unrouted,
		Unreachable: exit.Unreachable, Changed: exit.Changed, Touched: exit.Touched, Offline: heldUp(),
	}
	step.Seconds = time.Since(started.Started).Round(time.Millisecond).Seconds()
	if err == nil {
		step.ExitCode = exit.Code
		step.CPUSeconds = exit.Usage.CPU.Round(time.Millisecond).Seconds()
		step.PeakMemory = exit.Usage.PeakMemory
		step.PassedLimit = exit.Usage.PassedLimit
		step.TimedOut = exit.TimedOut || errors.Is(ctx.Err(), context.DeadlineExceeded)
		step.Stopped = !step.TimedOut && ctx.Err() != nil && exit.Code != 0
	}
	switch {
	case err != nil:
	case ctx.Err() != nil:
		reason := gate.ReasonOf(context.Cause(ctx), gate.Unfinished)
		reason.Log = path
		err = reason
	case logErr != nil:
		err = fmt.Errorf("write %s: %w", path, logErr)
	case c.read != nil:
		err = c.read(&step, exit)
	}
	step.Finished = err == nil
	step.Artifacts = x.keepArtifacts(r, c, path)
	r.record.Steps = append(r.record.Steps, step)
	x.result.Steps = append(x.result.Steps, step.Step)
	x.emit(event.Event{Type: event.StepFinished, Step: &step.Step})
	return exit, err
}

// output returns where a step's output goes: through the filter and the mask,
// to its log and to the views.
func (x *rooms) output(log io.WriteCloser, step *receipt.Step, filter func(io.Writer) io.WriteCloser) (_ io.Writer, close func() error) {
	var logErr error
	masked := x.mask.Writer(writerFunc(func(p []byte) {
		if logErr == nil {
			_, logErr = log.Write(p)
		}
		x.emit(event.Event{Type: event.Output, Step: step, Output: p})
	}))
	closeLog := func() error {
		err := errors.Join(masked.Close(), log.Close())
		return cmp.Or(logErr, err)
	}
	if filter == nil {
		return masked, closeLog
	}
	filtered := filter(masked)
	return filtered, func() error { return errors.Join(filtered.Close(), closeLog()) }
}

// setUp runs the setups in order, and reports whether they all succeeded. It
// stops at the first that fails, except in a cold-clone gate, whose purpose is
// to show all that is broken.
func (x *rooms) setUp(r *room) (ready bool, _ error) {
	ready = true
	for i := range x.gate.Setups {
		if err := x.runSetup(r, i); err != nil {
			return false, err
		}
		if ready = ready && r.record.Last().Succeeded(); !ready && !x.gate.Cold() && !x.runEverySetup {
			break
		}
	}
	return ready, nil
}
