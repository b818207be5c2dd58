package lifecycle

import (
	"context"
	"errors"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/trace"
)

// runAgent runs the agent until it exits or something stops it.
func (j *job) runAgent(r room) error {
	out, err := j.evidence.Create(receipt.FileTrace)
	if err != nil {
		return err
	}
	defer out.Close()
	ctx, cancel := context.WithCancelCause(j.wall)
	defer cancel(nil)
	stop := func(reason gate.Reason) {
		j.addReason(reason)
		cancel(errStopped)
	}
	recorder := trace.NewRecorder(out, j.gate, j.mask, stop)

	agent := j.gate.Agent
	e := wire.Exec{
		Script: agent.Run, Env: j.shared.passed(agent.Secrets), Phase: gate.PhaseAgent, Hosts: j.gate.Network.Agent,
		Files:     []wire.File{{Variable: "TASK_PATH", Name: receipt.FileTask, Data: j.gate.Task}},
		Listeners: !j.gate.Policy.AllowServers,
	}
	streams := runner.Streams{Trace: recorder}
	if usesPreset(j.gate) {
		e.Script, e.SetAside = j.preset.Command(wire.PresetDir, agent.Args, *j.gate.Model), j.preset.Unsafe
	}
	endModel := j.serveModel(&e, &streams, recorder, stop)
	step, exit, err := j.exec(ctx, r, receipt.Step{Kind: gate.KindAgent, Name: "agent"}, e, streams)
	endModel()

	j.agentRan = step.Log != ""
	j.facts.Listeners = exit.Listeners
	var traceErr error
	j.facts.Trace, traceErr = recorder.Finish()
	j.result.Trace = &j.facts.Trace.TraceSummary
	switch {
	case errors.Is(context.Cause(ctx), errStopped):
		j.blame(step)
		err = errStopped
	case err != nil:
	case traceErr != nil:
		err = traceErr
	default:
		err = agentExit(step)
	}
	return j.excuseAgent(err)
}

// blame points the reasons that stopped the agent at its log.
func (j *job) blame(step receipt.Step) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range j.result.Reasons {
		if reason := &j.result.Reasons[i]; reason.Log == "" {
			reason.Log = step.Log
		}
	}
}

func agentExit(step receipt.Step) error {
	var reason gate.Reason
	switch step.ExitCode {
	case 0:
		return nil
	case 126, 127:
		reason = gate.Reasonf(gate.AgentMissing, "the agent's command was not found or could not be run (exit code %d)", step.ExitCode).
			WithHint("a script must be committed, and executable; %s", missingCommandHint)
	default:
		reason = gate.Reasonf(gate.AgentFailed, "the agent exited with %d", step.ExitCode)
	}
	reason.Log = step.Log
	return reason
}
