package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/credential"
	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
	"gatekeeper/internal/view"
)

func applyCommand() *cobra.Command {
	var choice gateFlags
	var x execution
	var signKey, resumeDir string
	var trials int
	var credentials []string
	cmd := &cobra.Command{
		Use:   "apply [PATH]",
		Short: "Run the gates, and tear everything down",
		Long: `Run the gates of PATH, a gate file or the folder of a gate.hcl.

Each gate gets a host and a user, which are gone when apply ends. Its evidence is
written whatever the verdict.

Exit codes: 0 PASS, 1 FAIL, 2 BLOCKED (gatekeeper could not tell), 3 teardown
not confirmed.`,
		Example: `  gatekeeper apply
  gatekeeper apply ci/nightly.hcl --gate health --var sha=v1.2.0
  gatekeeper apply --config-ref origin/main --ref HEAD
  gatekeeper apply --host local --sudo --verbose`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if x.parallelism < 1 {
				return errors.New("--parallelism must be at least 1")
			}
			// Both are needed later, and take a few milliseconds.
			go runnerbin.Installed()
			go view.LoadPages()
			file, gates, err := choice.load(cmd, args)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("sign-key") {
				if x.signer, err = evidence.LoadSigner(signKey); err != nil {
					return err
				}
			}
			if x.credentials, err = credential.Parse(credentials); err != nil {
				return err
			}
			if len(file.Empty) > 0 && len(choice.gates) == 0 {
				x.warnings = []gate.Reason{gate.Reasonf(gate.EmptyForEach, "for_each is empty in gate %s, so none of that ran", text.List(file.Empty)).
					WithHint("if it should not be, check its fileset and variables")}
			}
			x.hostFile = file.Path
			x.hostVars = choice.varFlags
			x.run = lifecycle.NewRunID()
			if cmd.Flags().Changed("resume") {
				return x.resumeFrom(cmd.Context(), resumeDir, file, gates, choice.gates)
			}
			if cmd.Flags().Changed("trials") {
				if gates, err = file.Trials(gates, trials); err != nil {
					return err
				}
			}
			if x.out == "" {
				if x.out, err = defaultOut(gates[0].Config, x.run); err != nil {
					return err
				}
			}
			return x.apply(cmd.Context(), gates)
		},
	}
	choice.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&x.out, "out", "", "write the evidence to `DIR` (default .gatekeeper/runs/RUN beside the gate file)")
	flags.IntVar(&x.parallelism, "parallelism", 4, "run at most `N` gates at once")
	flags.StringVar(&signKey, "sign-key", "", "sign each receipt with this SSH key `FILE`, or with ssh-agent's half of a public key")
	flags.StringArrayVar(&credentials, "credential", nil, "mint and revoke a secret for each gate with a program, as `NAME=PROGRAM` (repeatable)")
	flags.StringVar(&resumeDir, "resume", "", "finish the BLOCKED and unfinished gates of this `EVIDENCE`, in place or in a copy at --out")
	flags.IntVar(&trials, "trials", 0, "run each gate `N` times, and end with pass rates")
	cmd.MarkFlagsMutuallyExclusive("resume", "trials")
	flags.BoolVar(&x.runFrozen, "run-frozen", false, "also run the checks that are frozen")
	flags.BoolVar(&x.noCache, "no-cache", false, "run every setup afresh, and save no cache")
	flags.BoolVar(&x.sudo, "sudo", false, "start the local host's runner with sudo -n")
	flags.BoolVar(&x.verbose, "verbose", false, "stream every step's log")
	flags.BoolVar(&x.json, "json", false, "print events as JSON Lines")
	return cmd
}

func (x *execution) apply(ctx context.Context, gates []*gate.Gate) error {
	runs, err := x.execute(ctx, gates)
	if err != nil {
		return err
	}
	var others []view.Run
	if x.resumed != nil {
		runs = x.withStanding(runs)
		others = view.RunsOf(x.resumed.Others)
	}
	err = finishRun(x.out, slices.Concat(runs, others))
	if !x.json {
		view.Summary(stdout, runs, viewOptions(x.verbose))
	} else if view.HasTrials(runs) {
		_ = view.TrialsJSON(stdout, runs) // like any event, it may have no reader
	}
	if err != nil {
		// Each gate's own evidence is whole, so its verdict stands.
		for line := range strings.SplitSeq(err.Error(), "\n") {
			view.Sayf(stderr, "warning: %s", line)
		}
	}
	return exitCode(receipt.ExitCode(view.Results(runs)))
}
