package view

import (
	"fmt"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// plannedAttempts says how often and how long the agent may try. It is empty for the defaults.
func plannedAttempts(g *gate.Gate) string {
	if g.Agent == nil {
		return ""
	}
	var parts []string
	if g.Attempts > 1 {
		parts = append(parts, fmt.Sprintf("up to %d attempts", g.Attempts))
	}
	if g.Agent.Timeout > 0 {
		parts = append(parts, fmt.Sprintf("at most %s for an attempt", g.Agent.Timeout))
	}
	if g.Agent.MayStopEarly() {
		parts = append(parts, "its patch is proved even if it does not finish")
	}
	return strings.Join(parts, "; ")
}

// attemptRemark is what a table of gates says of a gate's attempts and of resuming it.
func attemptRemark(r *receipt.Result) string {
	var parts []string
	if r.Attempt > 1 {
		parts = append(parts, fmt.Sprintf("attempt %d", r.Attempt))
	}
	if r.Resumed != nil {
		parts = append(parts, "resumed")
	}
	return strings.Join(parts, ", ")
}

// attemptWords says which attempt this is, and why the earlier ones failed. It is empty for the first.
func attemptWords(r *receipt.Result) string {
	var codes []string
	for _, failed := range r.FailedAttempts {
		for _, reason := range failed.Reasons {
			codes = append(codes, string(reason.Code))
		}
	}
	if len(codes) == 0 {
		return ""
	}
	return fmt.Sprintf("%d, after %s (%s) in %s/", r.Attempt, count(len(r.FailedAttempts), "failure"), text.List(distinct(codes)), receipt.DirAttempts)
}

func resumedWords(r *receipt.Result) string {
	switch {
	case r.Resumed == nil:
		return ""
	case r.Resumed.AgentKept:
		return "from run " + r.Resumed.Run + ", without running the agent again"
	}
	return "from run " + r.Resumed.Run
}

// RunsOf returns the gates that some evidence is about.
func RunsOf(records []*evidence.Record) []Run {
	runs := make([]Run, len(records))
	for i, rec := range records {
		runs[i] = Run{Result: rec.Result, Dir: rec.Dir, FS: rec.FS, Running: rec.Running}
	}
	return runs
}
