package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/policy"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
)

// exec runs one step and records it. ctx is the wall clock's, or one within it.
// An error means that the step did not come to its own end.
func (j *job) exec(ctx context.Context, r room, step receipt.Step, e wire.Exec, streams runner.Streams) (receipt.Step, wire.Exit, error) {
	if ctx.Err() != nil {
		return step, wire.Exit{}, context.Cause(ctx)
	}
	name := fmt.Sprintf("%s-%s", r.name, step.Kind)
	if step.Kind != gate.KindAgent {
		name += "-" + step.Name
	}
	log, path, err := j.evidence.Log(name)
	if err != nil {
		return step, wire.Exit{}, err
	}
	step.Room, step.Log, step.Started, step.ExitCode = r.name, path, time.Now().UTC(), -1
	started := step
	j.emit(event.Event{Type: event.StepStarted, Step: &started})

	var logErr error
	output := j.mask.Writer(writerFunc(func(p []byte) {
		if logErr == nil {
			_, logErr = log.Write(p)
		}
		j.emit(event.Event{Type: event.Output, Step: &started, Output: p})
	}))
	streams.Output = output
	// The runner keeps the wall clock too, in case the controller cannot.
	deadline, _ := j.wall.Deadline()
	if left := time.Until(deadline) + time.Second; e.Timeout == 0 || left < e.Timeout {
		e.Timeout = left
	}
	exit, err := r.Exec(ctx, e, streams)
	closeErr := errors.Join(output.Close(), log.Close())

	if step.Seconds = time.Since(step.Started).Round(time.Millisecond).Seconds(); err == nil {
		step.ExitCode, step.TimedOut = exit.Code, exit.TimedOut || errors.Is(ctx.Err(), context.DeadlineExceeded)
		step.Stopped = !step.TimedOut && ctx.Err() != nil && exit.Code != 0
	}
	j.result.Steps = append(j.result.Steps, step)
	j.emit(event.Event{Type: event.StepFinished, Step: &step})

	switch {
	case err == nil && ctx.Err() != nil:
		reason := gate.ReasonOf(context.Cause(ctx), gate.Unfinished)
		reason.Log = path
		return step, exit, reason
	case err != nil:
		return step, exit, err
	case logErr != nil || closeErr != nil:
		return step, exit, fmt.Errorf("write %s: %w", path, errors.Join(logErr, closeErr))
	}
	if exit.Unrouted && exit.Code != 0 && step.Kind != gate.KindRed {
		j.warn(gate.Reasonf(gate.DirectDial, "%s tried to reach an address directly, and a room has no route out", describe(step)).
			WithHint("name the host in network.%s, and have the tool use $HTTPS_PROXY", e.Phase))
	}
	return step, exit, nil
}

func describe(step receipt.Step) string {
	if step.Kind == gate.KindAgent {
		return "the agent"
	}
	return fmt.Sprintf("%s %q", step.Kind, step.Name)
}

// command describes a setup or check to the runner.
func (j *job) command(c gate.Command, phase gate.Phase, hosts []string) wire.Exec {
	return wire.Exec{Script: c.Run, Env: j.shared.passed(c.Secrets), Timeout: c.Timeout.Std(), Phase: phase, Hosts: hosts}
}

// setUp runs the setups in order, up to the first that fails.
func (j *job) setUp(r room) error {
	for _, setup := range j.gate.Setups {
		step, _, err := j.exec(j.wall, r, receipt.Step{Kind: gate.KindSetup, Name: setup.Name},
			j.command(setup, gate.PhaseSetup, j.gate.Network.Setup), runner.Streams{})
		if err != nil {
			return err
		}
		if step.ExitCode == 0 {
			continue
		}
		reason := gate.Reason{Code: gate.SetupBlocked, Log: step.Log}
		if r.name == gate.ProofRoom {
			reason.Code = gate.SetupFailed
		}
		reason.Message = fmt.Sprintf("%s exited with %d in the %s room", describe(step), step.ExitCode, r.name)
		switch {
		case step.TimedOut:
			reason.Message = fmt.Sprintf("%s timed out after %s in the %s room", describe(step), setup.Timeout, r.name)
			reason.Hint = "if it needs longer, raise its timeout"
		case step.ExitCode == 127:
			reason.Hint = missingCommandHint
		}
		return reason
	}
	return nil
}

const missingCommandHint = "a room has only the system's programs and the commit: add the command's package to the host's packages or, on the local host, its name to tools"

// attempts runs a check as often as it repeats.
func (j *job) attempts(r room, kind gate.Kind, c gate.Check) (attempts []policy.Attempt, _ error) {
	e := j.command(c.Command, gate.PhaseCheck, j.gate.Network.Check)
	e.Report = c.JUnit
	var changed strings.Builder
	if kind == gate.KindCheck {
		for _, path := range j.facts.Patch.Paths {
			changed.WriteString(listed(path) + "\n")
		}
	}
	e.Files = []wire.File{{Variable: "CHANGED_FILES", Name: "changed-files", Data: []byte(changed.String())}}
	for n := range max(c.Repeat, 1) {
		step := receipt.Step{Kind: kind, Name: c.Name}
		if c.Repeat > 1 {
			step.Attempt = n + 1
		}
		step, exit, err := j.exec(j.wall, r, step, e, runner.Streams{})
		if err != nil {
			return attempts, err
		}
		// Masking could break the XML, so what is said of the report is masked instead.
		attempt := policy.Attempt{Step: step}
		switch {
		case exit.OutputProblem != "":
			attempt.ReportErr = errors.New(exit.OutputProblem)
		case len(exit.Outputs) > 0:
			attempt.Report = exit.Outputs[0].Data
		case c.JUnit != "":
			attempt.ReportErr = fs.ErrNotExist
		}
		attempts = append(attempts, attempt)
	}
	return attempts, nil
}
