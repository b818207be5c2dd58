package verdict

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/record"
)

// agent judges how the agent ended.
func (j *judge) agent(room *record.Room) {
	step, agent := room.Last(), j.record.Agent
	if !j.need(agent != nil && step.Kind == gate.KindAgent, "the agent's run") {
		return
	}
	j.need(step.Succeeded(), "the agent's end")
	reasons := agent.Stops
	if len(reasons) == 0 && step.Finished {
		reasons = j.agentExit(step, agent)
	}
	for _, reason := range reasons {
		reason.Log = step.Log
		j.add(reason)
	}
	if !step.Finished && len(reasons) == 0 {
		// It was cut off by one of the run's errors.
		cutOff := newJudge(j.gate, j.record)
		cutOff.errors()
		reasons = cutOff.Reasons
	}
	j.agentBlocked = gate.VerdictOf(reasons) == gate.Blocked
}

// agentExit judges an agent that ended by itself.
func (j *judge) agentExit(s record.Step, agent *record.Agent) []gate.Reason {
	outside := j.outsideCause(s)
	var reason gate.Reason
	switch {
	case outside != nil && (s.DiskFull || !s.Succeeded()): // on a full disk its files may be cut short
		reason = *outside
	case notFound(s):
		reason = gate.Reasonf(gate.AgentMissing, "the agent's command was not found or could not be run (exit code %d)", s.ExitCode).
			WithHint("a script must be committed, and executable; %s", missingCommandHint)
	case agent.ModelTrouble == nil && s.Succeeded():
		return nil
	case agent.ModelTrouble == nil:
		reason = gate.Reasonf(gate.AgentFailed, "the agent exited with %d", s.ExitCode)
	case s.Succeeded() && agent.Trace.Present && len(j.record.Changed()) > 0:
		// Its model failed at the very end. It made a change, and is judged on that.
		j.warn(*agent.ModelTrouble)
		return nil
	default:
		reason = *agent.ModelTrouble
	}
	return []gate.Reason{reason}
}
