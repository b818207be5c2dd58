package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/source"
	"gatekeeper/internal/text"
)

// collectTime bounds the taking of a patch, whatever the agent left.
const collectTime = 5 * time.Minute

// collect ends all that runs in the work room and takes the patch from it. It
// outlasts the wall clock, so that a run that was stopped keeps the agent's work.
func (x *rooms) collect(r *room) error {
	ctx, cancel := context.WithTimeout(x.graceCtx, collectTime)
	defer cancel()
	err := x.takePatch(ctx, r)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return gate.Reasonf(gate.BadHost, "the patch could not be taken within %.0f minutes", collectTime.Minutes()).
			WithHint("if the agent leaves very many files, list them in .gitignore or in the policy's ignore_paths")
	}
	return err
}

func (x *rooms) takePatch(ctx context.Context, r *room) error {
	changes, ignored, err := r.Collect(ctx)
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		x.warn(gate.Reasonf(gate.IgnoredFiles, "the commit git-ignores what the agent made at %s, so the patch leaves it out", text.List(ignored)))
	}
	if x.inputs.patch, err = x.inputs.agentCommit.BuildPatch(ctx, changes, r.Fetch); err != nil {
		return err
	}
	return x.keepPatch(ctx, x.inputs.patch)
}

// keepPatch puts a patch on record, and in the evidence unless it holds a secret.
func (r *recorder) keepPatch(ctx context.Context, patch *source.Patch) error {
	secret, err := holdsSecret(ctx, patch, r.mask)
	if err != nil {
		return fmt.Errorf("search the patch for secrets: %w", err)
	}
	for _, warning := range patch.Warnings {
		r.warn(warning)
	}
	kept := &record.Patch{PatchSummary: patch.Facts.PatchSummary, Tree: patch.Tree, Written: patch.Facts.Written, Unportable: patch.Unportable}
	kept.Withheld = secret
	r.record.Patch = kept
	summary := kept.PatchSummary
	summary.Paths = r.maskAll(summary.Paths)
	r.result.Patch = &summary
	r.result.Inputs.RefSHA = patch.RefSHA
	if secret {
		kept.Secrets = slices.DeleteFunc(secretNames(r.gate), func(name string) bool {
			held, _ := holdsSecret(ctx, patch, redact.New(r.run.getenv(name))) // it is withheld either way
			return !held
		})
		return nil
	}
	r.result.Proved = &receipt.Proved{Tree: patch.Tree}
	diff, err := os.Open(patch.File)
	if err != nil {
		return err
	}
	defer diff.Close()
	if err := r.write(receipt.FilePatch, diff); err != nil {
		return err
	}
	kept.Saved = true
	return nil
}

// holdsSecret searches the files that the patch writes, and the diff, which
// also shows the lines that it deletes.
func holdsSecret(ctx context.Context, patch *source.Patch, mask *redact.Masker) (bool, error) {
	if mask == nil {
		return false, nil
	}
	contents, err := patch.Contents(ctx)
	if err != nil {
		return false, err
	}
	defer contents.Close()
	if found, err := mask.Holds(contents); found || err != nil {
		return found, err
	}
	diff, err := os.Open(patch.File)
	if err != nil {
		return false, err
	}
	defer diff.Close()
	return mask.Holds(diff)
}
