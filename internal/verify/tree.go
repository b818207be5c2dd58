package verify

import (
	"context"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// Tree returns the id of the tree of rev, in the repository at repo.
func Tree(ctx context.Context, repo, rev string) (string, error) {
	// A replacement ref could give a commit another tree than a push would carry.
	client := git.ReadOnly(repo).With("GIT_NO_REPLACE_OBJECTS=1")
	tree, err := client.Run(ctx, "rev-parse", "--verify", "--end-of-options", rev+"^{tree}")
	if err != nil || !git.IsObjectID(tree) {
		return "", gate.Reasonf(gate.BadConfig, "--result %q names no commit or tree in %s", rev, repo).
			WithHint("fetch it first, or name its repository with --repo PATH")
	}
	return tree, nil
}
