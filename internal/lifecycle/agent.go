package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"gatekeeper/internal/broker"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/trace"
)

// errAgentStopped ends an agent that broke a rule or passed a limit.
var errAgentStopped = errors.New("the agent was stopped")

// runAgent runs the agent until it exits or something stops it.
func (x *rooms) runAgent(r *room) error {
	out, err := x.evidence.Create(receipt.FileTrace)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(x.wall)
	defer cancel(nil)
	seen := &record.Agent{}
	var stopping sync.Mutex
	stop := func(reason gate.Reason) {
		stopping.Lock()
		defer stopping.Unlock()
		seen.Stops = append(seen.Stops, reason)
		cancel(errAgentStopped)
	}
	traces := trace.NewRecorder(out, x.gate, x.mask, stop)

	cmd := x.agentCommand()
	cmd.streams.Trace = traces
	if x.gate.Model != nil {
		config := x.run.brokerConfig(x.gate)
		config.Recorder = traces
		config.Stop = stop
		config.Spent = x.record.Spent
		x.startBroker(&cmd, config)
	}
	exit, err := x.exec(ctx, r, cmd)
	if x.broker != nil {
		seen.ModelTrouble = x.stopBroker()
		seen.Usage = x.broker.Usage()
		x.record.Spent = x.record.Spent.Plus(seen.Usage)
		x.result.AgentUsage = x.record.Spent
		x.result.Cost.AddModel(x.gate.Model.Price, seen.Usage)
	}
	var traceErr error
	seen.Trace, traceErr = traces.Finish()
	seen.Listeners = exit.Listeners
	if r.record.Last().Kind == gate.KindAgent {
		x.record.Agent = seen
		x.result.Trace = &seen.Trace.TraceSummary
	}
	if errors.Is(context.Cause(ctx), errAgentStopped) {
		err = nil // the record says why
	}
	return cmp.Or(err, traceErr, out.Close())
}

func (x *rooms) agentCommand() command {
	agent := x.gate.Agent
	cmd := x.newCommand(gate.KindAgent, gate.Command{Name: "agent", Run: agent.Run, Timeout: agent.Timeout, Secrets: agent.Secrets}, gate.PhaseAgent, x.gate.Network.Agent)
	cmd.Files = []wire.File{{Variable: "TASK_PATH", Name: receipt.FileTask, Data: x.task()}}
	cmd.Listeners = !x.gate.Policy.AllowServers
	if usesPreset(x.gate) {
		cmd.Script = x.preset.Command(wire.PresetDir, agent.Args, *x.gate.Model)
		cmd.SetAside = x.preset.Unsafe
	}
	return cmd
}

func (r *run) brokerConfig(g *gate.Gate) broker.Config {
	return broker.Config{Model: *g.Model, Key: r.getenv(g.Model.KeyEnv), Limits: g.Limits}
}

// startBroker lets the agent's command reach its model.
func (x *rooms) startBroker(cmd *command, config broker.Config) {
	x.broker = broker.New(config)
	cmd.streams.Model = x.broker.Serve
	cmd.ModelPath = broker.BasePath(config.Model.API)
	cmd.Env = append(cmd.Env, "MODEL_NAME="+config.Model.Name, "MODEL_API_KEY="+x.broker.StandIn())
}

// stopBroker ends the broker, and returns why the model did not serve the last call, if it did not.
func (x *rooms) stopBroker() *gate.Reason {
	x.broker.Close()
	if waited := x.broker.Waited(); waited >= time.Second {
		x.warn(gate.Reasonf(gate.ModelSilent, "the last call to the model had no answer for %s", waited.Round(time.Second)))
	}
	for _, why := range x.broker.Refusals() {
		x.warn(gate.Reasonf(gate.ModelRefused, "a request to the model was not sent: %s", why))
	}
	if trouble, troubled := x.broker.Trouble(); troubled {
		return &trouble
	}
	return nil
}
