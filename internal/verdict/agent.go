package verdict

import (
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/record"
)

// agent judges how the agent ended.
func (j *judge) agent(room *record.Room) {
	step, agent := room.Last(), j.record.Agent
	if !j.need(agent != nil && step.Kind == gate.KindAgent, "the agent's run") {
		return
	}
	reasons := agent.Stops
	if len(reasons) == 0 && step.Finished {
		reasons = j.agentExit(step, agent)
	}
	if j.excusesAgent(step, agent, reasons) {
		j.warn(gate.Reasonf(gate.AgentUnfinished, "%s; its patch is judged as it stands, because must_finish is false", reasons[0].Message))
		if outside := j.outsideCause(step); outside != nil {
			j.add(*outside)
			j.agentBlocked = outside.Code.Verdict() == gate.Blocked
		}
		return
	}
	j.need(step.Succeeded(), "the agent's end")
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

// excusesAgent reports whether must_finish = false covers all the reasons for which
// the agent did not finish. Its end must have been seen, and its whole trace read.
func (j *judge) excusesAgent(s record.Step, agent *record.Agent, reasons []gate.Reason) bool {
	covered := []gate.Code{gate.AgentFailed, gate.StepLimit, gate.TokenLimit, gate.CostLimit}
	return j.gate.Agent.MayStopEarly() && s.ExitCode >= 0 && !agent.Trace.Cut && len(reasons) > 0 &&
		!slices.ContainsFunc(reasons, func(r gate.Reason) bool { return !slices.Contains(covered, r.Code) })
}

// agentExit judges an agent that ended by itself, or at its timeout.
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
	case agent.ModelTrouble == nil && s.TimedOut:
		reason = gate.Reasonf(gate.AgentFailed, "the agent timed out after %s", j.gate.Agent.Timeout).
			WithHint("narrow the task or raise agent.timeout; with must_finish = false, its patch is proved anyway")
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
