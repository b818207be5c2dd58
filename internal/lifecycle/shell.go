package lifecycle

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
)

// ShellRequest asks for one command in a new room of a gate, in place of its agent or its checks.
type ShellRequest struct {
	Room   gate.Room     // work or proof
	Step   gate.StepName // whose dir, env and red_with it takes, if any
	Script string
	Env    []string // variables that the gate's own override

	// Attach is called once the setups have run, with the time at which the room will end.
	Attach func(ends time.Time) (ShellStreams, error)
	// Detach follows an Attach that succeeded, as soon as the command has ended and before the teardown.
	Detach func(cutShort bool)
}

// ShellStreams connect the command to the operator.
type ShellStreams struct {
	runner.Interaction
	Output io.Writer
}

// ShellOutcome is how a shell ended, once its host is torn down.
type ShellOutcome struct {
	ExitCode int           // the command's, unless there are problems
	Problems []gate.Reason // what kept the command from starting, or from reaching its own end
	Denied   []gate.Connection
	Teardown receipt.Teardown
}

// Shell opens a room as the gate would, applies the gate's patch if it has one,
// runs all its setups and then the command. It writes no evidence and judges nothing.
func Shell(ctx context.Context, cfg Config, g *gate.Gate, request ShellRequest) (ShellOutcome, error) {
	r, err := newRun(cfg)
	if err != nil {
		return ShellOutcome{}, err
	}
	defer r.close()
	swept := make(chan struct{})
	go func() {
		defer close(swept)
		r.scratch.Sweep()
		r.pool.FinishOld(ctx)
	}()
	defer func() { <-swept }()

	g = forShell(g, request.Room)
	j := r.schedule([]*gate.Gate{g}, []Outcome{{newResult(cfg, g), noEvidence{}}})[0]
	var outcome ShellOutcome
	teardown := j.occupyHost(ctx, func(graceCtx context.Context) error {
		if err := j.preflight(ctx); err != nil {
			return err
		}
		if err := j.provision(ctx); err != nil {
			return err
		}
		return j.inRooms(ctx, graceCtx, func(x *rooms) error {
			room, err := x.prepareShell(request.Room, x.gate.Step(request.Step).RedWith)
			if err != nil {
				return err
			}
			j.background.Wait() // Its warnings must not land in the middle of a terminal.
			outcome.ExitCode, err = x.runShell(room, request)
			return err
		})
	})
	outcome.Teardown = teardown()
	outcome.Denied = j.result.Denied
	for _, problem := range j.record.Errors {
		j.maskEach(&problem.Message, &problem.Hint)
		outcome.Problems = append(outcome.Problems, problem)
	}
	return outcome, nil
}

// forShell returns the gate without what a shell in this room does not use, so
// that it asks for no model's key, no preset and no secret of the other room.
func forShell(declared *gate.Gate, room gate.Room) *gate.Gate {
	g := *declared
	g.Model = nil
	if g.Agent == nil {
		return &g
	}
	g.Agent = &gate.Agent{}
	if room == gate.WorkRoom {
		g.Agent.Secrets = declared.Agent.Secrets
		g.Checks = slices.Clone(g.Checks)
		for i := range g.Checks {
			g.Checks[i].Secrets = nil
		}
	}
	return &g
}

// prepareShell opens the room, applies the patch and runs the setups.
func (x *rooms) prepareShell(name gate.Room, redWith []string) (*room, error) {
	planned := plan.Room{Role: plan.Proof, Name: name}
	if name == gate.WorkRoom {
		planned.Role = plan.Red
		if x.gate.Agent != nil {
			planned.Role = plan.Work
		} else {
			planned.With = redWith
		}
	}
	r, err := x.open(planned)
	if err != nil {
		return nil, err
	}
	x.enter(r)
	r.watch = nil
	if len(x.record.Changed()) > 0 {
		if len(r.With) > 0 {
			err = x.applyPart(r)
		} else {
			err = x.apply(r, x.inputs.patch, r.Role == plan.Proof && x.gate.Source.CommitPatch)
		}
		if err != nil {
			return nil, err
		}
	}
	x.runEverySetup = true
	_, err = x.setUp(r)
	return r, err
}

// runShell runs the command with the variables, the secrets and the network of
// the agent or, in any other room than the agent's, of the checks.
func (x *rooms) runShell(r *room, request ShellRequest) (exitCode int, err error) {
	var cmd command
	if r.Role == plan.Work {
		cmd = x.agentCommand()
		cmd.Listeners = false
	} else {
		var all gate.Check
		for _, c := range x.gate.Checks {
			all.Secrets = append(all.Secrets, c.Secrets...)
		}
		cmd = x.checkCommand(r, gate.KindCheck, all)
	}
	step := x.gate.Step(request.Step)
	cmd.Dir = step.Dir
	cmd.Env = append(x.run.commandEnv(gate.Command{Env: step.Env}), cmd.Env...)
	cmd.Script = request.Script
	cmd.Defaults = append(cmd.Defaults, request.Env...)
	ends, _ := x.wall.Deadline()
	cmd.Timeout = time.Until(ends) + time.Second // The runner keeps the wall clock too.

	if x.wall.Err() != nil {
		return 0, context.Cause(x.wall)
	}
	streams, err := request.Attach(ends)
	if err != nil {
		return 0, err
	}
	defer func() { request.Detach(err != nil) }()
	output := x.shellOutput(streams.Output, streams.Terminal != nil)
	defer output.Close()
	errorOutput := x.shellOutput(streams.Errors, false)
	defer errorOutput.Close()
	streams.Errors = errorOutput
	exit, err := r.Exec(x.wall, cmd.Exec, runner.Streams{Output: output, Interaction: &streams.Interaction})
	return exit.Code, cmp.Or(err, context.Cause(x.wall))
}
