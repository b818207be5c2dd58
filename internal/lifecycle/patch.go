package lifecycle

import (
	"context"
	"fmt"
	"os"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/source"
	"gatekeeper/internal/text"
)

// collect ends the work room and takes the patch from it. It outlasts the wall
// clock, so that a run that was stopped keeps the agent's work.
func (j *job) collect(r room) error {
	changes, ignored, err := r.Collect(j.linger)
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		j.warn(gate.Reasonf(gate.IgnoredFiles, "the commit git-ignores what the agent made at %s, so the patch leaves it out", text.List(ignored)))
	}
	patch, err := j.snapshot.BuildPatch(j.linger, changes, r.Fetch)
	if err != nil {
		return err
	}
	return j.takePatch(j.linger, patch)
}

// takePatch makes a patch the gate's, and puts it in the evidence unless it holds a secret.
func (j *job) takePatch(ctx context.Context, patch *source.Patch) (stopped error) {
	secret, err := holdsSecret(ctx, patch, j.mask)
	if err != nil {
		patch.Close()
		return fmt.Errorf("search the patch for secrets: %w", err)
	}
	j.patch, j.facts.Patch = patch, patch.Facts
	summary := patch.Facts.PatchSummary
	summary.Paths, summary.Withheld = j.maskAll(summary.Paths), secret
	j.result.Patch = &summary

	if len(patch.Unportable) > 0 {
		j.addReason(gate.Reasonf(gate.UnportableChange, "a patch cannot carry the change to %s", text.List(patch.Unportable)).
			WithHint("submodules and excluded paths must stay as they are"))
		stopped = errStopped
	}
	if secret {
		return j.secretInPatch(ctx, patch)
	}
	diff, err := os.Open(patch.File)
	if err != nil {
		return err
	}
	defer diff.Close()
	if err := j.write(receipt.FilePatch, diff); err != nil {
		return err
	}
	return stopped
}

// secretInPatch says which secrets a patch holds.
func (j *job) secretInPatch(ctx context.Context, patch *source.Patch) gate.Reason {
	names := slices.DeleteFunc(secretNames(j.gate), func(name string) bool {
		held, _ := holdsSecret(ctx, patch, redact.New(j.shared.getenv(name))) // it is withheld either way
		return !held
	})
	reason := gate.Reasonf(gate.SecretInPatch, "the patch holds the value of a secret (%s), so it is withheld", text.List(names))
	if m := j.gate.Model; m != nil && slices.Contains(names, m.KeyEnv) {
		return reason.WithHint(`if the endpoint needs no key and that is a placeholder, write key_env = "" in the model block`)
	}
	return reason.WithHint("have the code read it from the environment, and rotate it if the change went anywhere else")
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

func (j *job) maskAll(texts []string) []string {
	masked := make([]string, len(texts))
	for i, text := range texts {
		masked[i] = j.mask.String(text)
	}
	return masked
}
