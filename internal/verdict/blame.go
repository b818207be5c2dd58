package verdict

import (
	"fmt"
	"slices"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
)

// This file decides whose fault a failed step is.

// exitKilled is how a shell reports SIGKILL.
const exitKilled = 128 + 9

// outsideCause returns what broke a failed step, if that was not its own command:
// the host, the network, or one of the gate's limits. Only a limit can be the change's fault.
func (j *judge) outsideCause(s record.Step) *gate.Reason {
	var reason gate.Reason
	down := slices.IndexFunc(s.Unreachable, func(c gate.Connection) bool { return j.listsByName(s.Kind, c) })
	earlier, lostProcess := j.earlierKill(s)
	switch {
	case s.PassedLimit != "":
		reason = j.limitReason(s)
	case s.DiskFull:
		reason = gate.Reasonf(gate.BadHost, "the host's disk filled while %s ran", j.describe(s)).
			WithHint("free some space or use a host with more; on the local host, TMPDIR chooses the disk")
	case s.OutOfMemory:
		reason = gate.Reasonf(gate.BadHost, "the host ran out of memory, and the kernel killed a process of %s", j.describe(s)).
			WithHint(hintMemory)
	case s.Offline >= longOutage && s.Finished && (s.Kind == gate.KindAgent || s.TimedOut):
		reason = outage(s.Offline, j.describe(s)+" failed")
	case down >= 0:
		c := s.Unreachable[down]
		reason = gate.Reasonf(gate.Unreachable, "%s failed while %s could not be reached: %s", j.describe(s), c.Host, c.Why).
			WithHint("run the gate again when that host is back")
	case lostProcess:
		reason = gate.Reasonf(gate.BadHost, "%s failed after the host ran out of memory, and the kernel killed a process in its room during %s",
			j.describe(s), j.describe(earlier)).WithHint(hintMemory)
	default:
		return nil
	}
	reason.Log = s.Log
	return &reason
}

const hintMemory = "use a host with more memory, or run fewer gates on it at once"

// earlierKill returns a step before s in the same room during which the host ran
// out of memory. The process that was killed may have been a server that s needs.
func (j *judge) earlierKill(s record.Step) (record.Step, bool) {
	for _, room := range j.record.Rooms {
		at := slices.IndexFunc(room.Steps, func(other record.Step) bool { return other.Step == s.Step })
		kill := slices.IndexFunc(room.Steps, func(other record.Step) bool { return other.OutOfMemory })
		if 0 <= kill && kill < at {
			return room.Steps[kill], true
		}
	}
	return record.Step{}, false
}

// longOutage is how long the connection must have been down, in all, to be a
// possible cause of a time-out or of an agent giving up on its model.
const longOutage = 5 * time.Second

func outage(offline time.Duration, what string) gate.Reason {
	return gate.Reasonf(gate.ConnectionLost, "%s after the connection to the host had been down for %s", what, offline.Round(time.Second)).
		WithHint("run the gate again")
}

// limitReason blames the change for a limit only if the change was there to pass it.
func (j *judge) limitReason(s record.Step) gate.Reason {
	reason := gate.Reasonf(gate.ResourceLimit, "%s %s", j.describe(s), j.passedLimit(s)).
		WithHint("if it needs more, raise limits.%s", s.PassedLimit)
	reason.Log = s.Log
	if s.Room == gate.ProofRoom || s.Kind == gate.KindAgent {
		return reason
	}
	reason.Code = gate.NotRed
	if s.Kind == gate.KindSetup || s.Kind == gate.KindCache {
		reason.Code = gate.SetupBlocked
	}
	reason.Message = "before the change, " + reason.Message
	return reason
}

func (j *judge) passedLimit(s record.Step) string {
	if s.PassedLimit == gate.Memory {
		return fmt.Sprintf("exceeded limits.memory of %s, and the kernel killed one of its processes", j.gate.Limits.Memory)
	}
	return fmt.Sprintf("exceeded limits.processes of %d, and could not start another process or thread", j.gate.Limits.Processes)
}

// limits gives a reason for every step that passed a limit, whatever its exit
// code. A test runner may carry on without a worker that was killed.
func (j *judge) limits() {
	for _, room := range j.record.Rooms {
		for _, s := range room.Steps {
			if s.PassedLimit != "" && (s.Room != gate.ProofRoom || !j.setupWasBlocked()) {
				j.add(j.limitReason(s))
			}
		}
	}
}

// listsByName reports whether the gate names a host for a setup or a check. A
// wildcard does not count: the change could pick a name below it that is down.
func (j *judge) listsByName(kind gate.Kind, c gate.Connection) bool {
	hosts := j.gate.Network.Check
	switch kind {
	case gate.KindAgent:
		return false
	case gate.KindSetup:
		hosts = j.gate.Network.Setup
	}
	return slices.ContainsFunc(hosts, func(entry string) bool {
		pattern, err := gate.ParseHostPattern(entry)
		return err == nil && !pattern.Wildcard && pattern.Admits(c.Host, c.Port)
	})
}

// notItsOwnEnd says why a run before the change shows nothing about the code,
// or returns nil if its end was its own. A crash such as SIGSEGV is its own.
func (j *judge) notItsOwnEnd(c gate.Check, s record.Step, failed bool) *gate.Reason {
	const notRed = "before the change, which does not count as red"
	outside := j.outsideCause(s)
	switch {
	case s.PassedLimit != "" || failed && s.DiskFull:
		return outside
	case failed && s.OutOfMemory:
		return about(c, s, gate.NotRed, "ran out of memory "+notRed, outside.Hint)
	case failed && outside != nil:
		outside.Code = gate.NotRed
		outside.Message = "before the change, " + outside.Message
		return outside
	case s.TimedOut:
		return about(c, s, gate.NotRed, fmt.Sprintf("timed out after %s %s", c.Timeout, notRed),
			"raise its timeout; if the bug is a hang, make the test itself fail on it")
	case s.ExitCode == exitKilled || s.ExitCode < 0 || s.Stopped:
		return about(c, s, gate.NotRed, "was killed "+notRed, "see its log, and whether the host has enough memory")
	case notFound(s):
		return about(c, s, gate.NotRed, fmt.Sprintf("could not start its command before the change (exit %d), which does not count as red", s.ExitCode),
			notStartedHint(c.Command, s)+"; if the patch brings it, name it in red_with")
	}
	return nil
}

func notFound(s record.Step) bool { return s.ExitCode == 126 || s.ExitCode == 127 }

// errors turns what ended the run early into reasons.
func (j *judge) errors() {
	for _, reason := range j.record.Errors {
		if reason.Code == gate.WallClock {
			reason = j.outOfTime(reason)
		}
		j.add(reason)
	}
}

// outOfTime blames the change for the wall clock only if it was there to use the time.
func (j *judge) outOfTime(reason gate.Reason) gate.Reason {
	var last record.Step
	for _, room := range j.record.Rooms {
		if len(room.Steps) > 0 {
			last = room.Last()
		}
	}
	if last.Finished {
		last = record.Step{} // the time ran out between two steps
	}
	reason.Log = last.Log
	proofStarted := len(j.recorded(plan.Proof).Applied)+len(j.recorded(plan.Proof).Steps) > 0
	agentUsedTime := j.record.Agent != nil && j.record.Kept == nil || j.record.SharesClock
	if !j.gate.Cold() && !agentUsedTime && !proofStarted {
		reason.Code = gate.SetupBlocked
		if last.Kind == gate.KindRed || last.Kind == gate.KindBefore {
			reason.Code = gate.NotRed
		}
		reason.Message += " before the change was tried"
		return reason
	}
	if outside := j.outsideCause(last); outside != nil {
		return *outside
	}
	if j.record.Offline >= longOutage {
		lost := outage(j.record.Offline, reason.Message)
		lost.Log = last.Log
		return lost
	}
	if last.Kind == gate.KindAgent && j.record.Agent.ModelTrouble != nil {
		// An agent whose model is down retries until the clock runs out.
		trouble := *j.record.Agent.ModelTrouble
		trouble.Log = last.Log
		return trouble
	}
	if j.setupWasBlocked() {
		reason.Code = gate.SetupBlocked
	}
	return reason
}

// setupWasBlocked reports whether a setup of the proof room failed for a cause
// outside the change. What fails after that says nothing about the change.
func (j *judge) setupWasBlocked() bool {
	return slices.ContainsFunc(j.recorded(plan.Proof).Steps, func(s record.Step) bool {
		return s.Kind == gate.KindSetup && s.Finished && !s.Succeeded() && s.PassedLimit == "" && j.outsideCause(s) != nil
	})
}
