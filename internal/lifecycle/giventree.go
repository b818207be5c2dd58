package lifecycle

import (
	"context"

	"gatekeeper/internal/gate"
)

// GivenTrees returns, for each of these gates with a patch, the tree that apply would now prove.
func GivenTrees(ctx context.Context, cfg Config, gates []*gate.Gate) ([]string, error) {
	r, err := newRun(cfg)
	if err != nil {
		return nil, err
	}
	defer r.close()
	var trees []string
	for _, g := range gates {
		snapshot, err := r.store.Resolve(ctx, g)
		if err != nil {
			return nil, err
		}
		patch, err := snapshot.ReadPatch(ctx, *g.Patch)
		if err != nil {
			return nil, err
		}
		trees = append(trees, patch.Tree)
		patch.Close()
	}
	return trees, nil
}
