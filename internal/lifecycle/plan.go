package lifecycle

import (
	"context"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
)

// Plan finds out what apply would do with each gate. It creates nothing.
func Plan(ctx context.Context, cfg Config, gates []*gate.Gate) ([]plan.Preview, error) {
	r, err := newRun(cfg)
	if err != nil {
		return nil, err
	}
	defer r.close()
	plans := make([]plan.Preview, len(gates))
	for i, g := range gates {
		plans[i] = r.plan(ctx, g)
	}
	return plans, nil
}

func (r *run) plan(ctx context.Context, g *gate.Gate) plan.Preview {
	p := plan.Preview{Gate: g}
	var err error
	if p.Host, err = r.pool.Check(ctx, g.Host); err != nil {
		p.Problems = append(p.Problems, gate.ReasonOf(err, gate.BadHost))
	}
	if p.Host.Warning.Code != "" {
		p.Warnings = append(p.Warnings, p.Host.Warning)
	}
	if _, err := r.secretValues(g); err != nil {
		p.Warnings = append(p.Warnings, gate.ReasonOf(err, gate.BadConfig))
	}
	if err := r.checkCommandEnvs(g); err != nil {
		p.Problems = append(p.Problems, gate.ReasonOf(err, gate.BadConfig))
	}
	if _, _, err := r.wayOut(g.Host); err != nil {
		p.Problems = append(p.Problems, gate.ReasonOf(err, gate.BadConfig))
	}
	snapshot, err := r.store.Resolve(ctx, g)
	if err != nil {
		p.Problems = append(p.Problems, gate.ReasonOf(err, gate.BadSource))
		return p
	}
	p.SHA, p.Dir, p.Files = snapshot.SHA, snapshot.Dir, snapshot.Files()
	p.Warnings = append(p.Warnings, snapshot.Warnings(ctx)...)
	if g.Patch != nil {
		patch, err := snapshot.ReadPatch(ctx, *g.Patch)
		if err != nil {
			p.Problems = append(p.Problems, gate.ReasonOf(err, gate.BadSource))
			return p
		}
		p.Patch = &patch.Facts.PatchSummary
		patch.Close()
	}
	return p
}
