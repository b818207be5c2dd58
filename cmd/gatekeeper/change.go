package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/revision"
)

// changeFlags name a change to prove in place of the gates' own.
type changeFlags struct{ ref, patch string }

func (f *changeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.ref, "ref", "", "prove what the git `REF` adds, in place of each gate's agent or patch")
	cmd.Flags().StringVar(&f.patch, "patch", "", "prove the diff in `FILE`, in place of each gate's agent or patch")
}

// given returns the change, or nil. A flag that an unset variable left empty is
// an error, because the gates would otherwise pass without the change.
func (f *changeFlags) given(cmd *cobra.Command) (*gate.Patch, error) {
	switch ref, patch := cmd.Flags().Changed("ref"), cmd.Flags().Changed("patch"); {
	case ref && patch:
		return nil, errors.New("--ref cannot go with --patch")
	case ref && (f.ref == "" || strings.HasPrefix(f.ref, "-")):
		return nil, fmt.Errorf("--ref %q is not a commit, a branch or a tag", f.ref)
	case ref:
		return &gate.Patch{Ref: f.ref}, nil
	case patch:
		// Each gate reads it anew, so a pipe would be empty for all but the first.
		if info, err := os.Stat(f.patch); err != nil || !info.Mode().IsRegular() {
			return nil, gate.Reasonf(gate.BadConfig, "--patch %q is not a file", f.patch).WithHint("write one with: git diff --output=FILE")
		}
		file, err := filepath.Abs(f.patch)
		return &gate.Patch{File: file}, err
	case cmd.Flags().Changed("config-ref"):
		return nil, gate.Reasonf(gate.BadConfig, "--config-ref needs --ref or --patch").WithHint("such as: --config-ref origin/main --ref HEAD")
	}
	return nil, nil
}

// defaultOut makes the folder for a run's evidence beside its gate file.
func defaultOut(config gate.Config, run string) (string, error) {
	dir := filepath.Dir(config.Path)
	if root := config.Revision.Root; root != "" {
		if tracked, err := revision.Tracked(root, filepath.Join(dir, evidence.StateDir)); err != nil {
			return "", err
		} else if tracked {
			return "", gate.Reasonf(gate.BadConfig, "the work tree has committed files or links where the evidence would go, in %s", dir).WithHint("choose a folder with --out")
		}
	}
	return evidence.DefaultOut(dir, run)
}
