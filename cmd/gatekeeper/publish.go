package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gatekeeper/internal/attest"
	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/publish"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
	"gatekeeper/internal/verify"
	"gatekeeper/internal/view"
)

func publishCommand() *cobra.Command {
	var to publish.Target
	cmd := &cobra.Command{
		Use:   "publish EVIDENCE --branch NAME",
		Short: "Make a branch from the evidence of a PASS",
		Long: `Verify that one gate's evidence is a PASS, and make a branch with one commit on
the commit that the gate ran on. Its tree is the tree that was proved.

It touches no work tree, runs no hook and never moves a branch. The exit code is
0 when the branch is there, 1 for anything but a PASS that verifies, and 2 when
the branch cannot be made or pushed.`,
		Example: `  gatekeeper publish evidence/fix --branch gatekeeper/fix
  gatekeeper publish evidence/fix --branch gatekeeper/fix --key allowed_signers --push origin`,
		Args: operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range []string{"repo", "push"} {
				if cmd.Flags().Changed(name) && cmd.Flag(name).Value.String() == "" {
					return fmt.Errorf("--%s is empty", name)
				}
			}
			rec, err := verifiedGate(cmd, args[0], gate.Pass)
			if err != nil {
				return err
			}
			commit, err := publish.Branch(cmd.Context(), rec, to)
			if errors.Is(err, publish.ErrOtherTree) {
				view.Error(stderr, err)
				return exitCode(receipt.ExitFail)
			} else if err != nil {
				return err
			}
			view.Sayf(stdout, "branch %s is at %s, which has the tree that gate %s proved", to.Branch, commit, rec.Result.Gate)
			if to.Remote != "" {
				view.Sayf(stdout, "pushed it to %s", git.WithoutPassword(to.Remote))
			}
			if patch := rec.Result.Patch; patch == nil || len(patch.Paths) == 0 {
				view.Sayf(stderr, "note: the gate had no change, so the commit is empty")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&to.Branch, "branch", "", "the `NAME` of the new branch")
	flags.StringVar(&to.Repo, "repo", ".", "the `PATH` of a repository that has the commit")
	flags.StringVar(&to.Remote, "push", "", "also push the branch to this `REMOTE`, a name or a URL")
	registerKey(cmd)
	_ = cmd.MarkFlagRequired("branch") // fails only for an unknown flag
	return cmd
}

func attestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attest EVIDENCE",
		Short: "Print an in-toto statement about the tree that was tested",
		Long: `Verify one gate's evidence, and print an in-toto statement with the test-result
predicate, for cosign or another tool to sign. Its subject is the tested tree.

The exit code is 0 for a PASS. A FAIL gets a statement that says FAILED, and exit
1. Evidence that is BLOCKED or does not verify gets no statement, and exit 1.`,
		Example: "  gatekeeper attest evidence/fix > statement.json",
		Args:    operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			rec, err := verifiedGate(cmd, args[0], gate.Pass, gate.Fail)
			if err != nil {
				return err
			}
			statement, err := attest.Of(rec)
			if err != nil {
				return err
			}
			encoded, err := json.MarshalIndent(statement, "", "  ")
			if err != nil {
				return err
			}
			if err := printResult(cmd.Context(), text.InertJSON(string(encoded))+"\n"); err != nil {
				return err
			}
			if rec.Result.Verdict != gate.Pass {
				return exitCode(receipt.ExitFail)
			}
			return nil
		},
	}
	registerKey(cmd)
	return cmd
}

func registerKey(cmd *cobra.Command) {
	cmd.Flags().String("key", "", "require a signature by a key in this public key or allowed_signers `FILE`")
}

// verifiedGate returns the one gate in dir, if it verifies and has one of the verdicts.
func verifiedGate(cmd *cobra.Command, dir string, verdicts ...gate.Verdict) (_ *evidence.Record, err error) {
	var trust *evidence.Trust
	if key := cmd.Flag("key"); key.Changed {
		if trust, err = evidence.LoadTrust(key.Value.String()); err != nil {
			return nil, err
		}
	}
	report, err := verify.Gate(dir, trust, verdicts...)
	if err != nil {
		return nil, err
	}
	if !report.OK() {
		view.Verified(stderr, report, view.Options{})
		return nil, exitCode(receipt.ExitFail)
	}
	return report.Gates[0].Record, nil
}
