package resume

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// sameChanges refuses a run in which a verdict that stands is about another change
// than the branch or the diff holds now. That verdict would otherwise count for the new change.
func (p *Plan) sameChanges(opts Options) error {
	var gates []*gate.Gate
	var results []*receipt.Result
	for _, rec := range p.Standing {
		r := rec.Result
		declared := opts.Config.Gate(r.Gate)
		// --ref and --patch are also the change of the gates that --gate left out.
		if first := opts.Config.Gates[0]; declared == nil && first.GivenChange() != nil {
			declared = first
		}
		if declared == nil || declared.Patch == nil || r.Proved == nil {
			continue
		}
		g := *declared
		g.Source.SHA = r.Inputs.SHA
		gates = append(gates, &g)
		results = append(results, r)
	}
	if len(gates) == 0 {
		return nil
	}
	const hint = "to prove the change as it is now, run apply without --resume"
	trees, err := opts.GivenTrees(gates)
	if err != nil {
		return gate.Reasonf(gate.BadConfig, "cannot resume, because the change cannot be read again: %v", err).WithHint(hint)
	}
	for i, r := range results {
		if trees[i] != r.Proved.Tree {
			return gate.Reasonf(gate.BadConfig, "cannot resume, because the change is no longer the one that gate %s judged", r.Gate).WithHint(hint)
		}
	}
	return nil
}
