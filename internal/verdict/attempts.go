package verdict

import (
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
)

// AllowsAnother reports whether an attempt that ended for these reasons may be
// followed by another. It must have failed, without cheating or using up a limit that they share.
func AllowsAnother(reasons []gate.Reason) bool {
	final := []gate.Code{
		gate.TestsTampered, gate.BannedCommand, gate.IdentityFile, gate.SecretInPatch,
		gate.WallClock, gate.TokenLimit, gate.CostLimit,
	}
	return gate.VerdictOf(reasons) == gate.Fail &&
		!slices.ContainsFunc(reasons, func(r gate.Reason) bool { return slices.Contains(final, r.Code) })
}

// MayRetry reports whether the agent gets another attempt after the one that was judged as v.
func MayRetry(g *gate.Gate, rec *record.Record, v Result) bool {
	if rec.Agent == nil || rec.Attempt() >= g.Attempts || !AllowsAnother(v.Reasons) {
		return false
	}
	// The host or the evidence may be unfit for another.
	if slices.ContainsFunc(rec.Errors, func(r gate.Reason) bool { return r.Code.Verdict() == gate.Blocked }) {
		return false
	}
	if g.Limits.Cost > 0 && g.Model != nil && g.Model.Price != nil && g.Model.Price.Of(rec.Spent) >= g.Limits.Cost {
		return false
	}
	return g.Limits.Tokens == 0 || rec.Spent.Tokens() < g.Limits.Tokens
}

// AgentEnded reports whether the agent had its whole chance, and its patch was
// saved. A resumed run then has no need to run it again.
func AgentEnded(g *gate.Gate, rec *record.Record) bool {
	if rec.Agent == nil || rec.Patch == nil || !rec.Patch.Saved {
		return false
	}
	j := newJudge(g, rec)
	j.agent(j.recorded(plan.Work))
	return !j.agentBlocked
}

// lineage demands that this attempt was allowed, and that what it took over from
// an earlier run is about this very commit and patch.
func (j *judge) lineage() {
	rec := j.record
	j.need(rec.Attempt() <= max(j.gate.Attempts, 1), "an attempt that the gate allows")
	for _, earlier := range rec.Earlier {
		j.need(AllowsAnother(earlier.Reasons), "a failure of attempt %d that allows another", earlier.Attempt)
	}
	if kept := rec.Kept; kept != nil {
		j.need(rec.Source != nil && rec.Source.SHA == kept.SHA, "the commit on which the agent worked")
		j.need(rec.Patch != nil && rec.Patch.Tree == kept.Tree && slices.Equal(rec.Patch.Unportable, kept.Unportable), "the patch that the agent made")
		j.need(rec.Network != nil && holdsAll(rec.Network.Allowed, kept.Network.Allowed) && holdsAll(rec.Network.Denied, kept.Network.Denied),
			"the connections that the agent made")
	}
}

func holdsAll(sorted, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool {
		_, found := slices.BinarySearch(sorted, item)
		return !found
	})
}
