package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/view"
)

func planCommand() *cobra.Command {
	var choice gateFlags
	var x execution
	var files, asJSON bool
	cmd := &cobra.Command{
		Use:   "plan [PATH]",
		Short: "Show what apply would do, and create nothing",
		Long: `Show each gate's resolved commit, its host and the most that it can cost, its
allowlists and its steps. A cloud host needs its token, for the price.

It exits 2 when the source, or what can be told of the host without using it,
would keep a gate from starting.`,
		Example: `  gatekeeper plan
  gatekeeper plan --gate health --files`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var plans []plan.Preview
			file, gates, err := choice.read(cmd, args)
			if !asJSON {
				printWarnings(cmd, file)
			}
			if err == nil {
				plans, err = x.plan(cmd, gates)
			}
			if asJSON {
				err = cmp.Or(view.PlansJSON(cmd.OutOrStdout(), file, plans, files, err), blockedBy(err))
			} else if err == nil {
				view.Plans(cmd.OutOrStdout(), plans, files)
			}
			if err != nil {
				return printDiagnostics(cmd, err)
			}
			if slices.ContainsFunc(plans, func(p plan.Preview) bool { return len(p.Problems) > 0 }) {
				return exitCode(receipt.ExitBlocked)
			}
			return nil
		},
	}
	choice.register(cmd)
	cmd.Flags().BoolVar(&files, "files", false, "list every file that would be sent")
	cmd.Flags().BoolVar(&x.sudo, "sudo", false, "check that the local host's runner can start with sudo -n")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (x *execution) plan(cmd *cobra.Command, gates []*gate.Gate) ([]plan.Preview, error) {
	x.run = lifecycle.NewRunID()
	cfg, err := x.config(gates)
	if err != nil {
		return nil, err
	}
	cfg.Emit = func(e event.Event) {
		if e.Warning != nil {
			view.Sayf(cmd.ErrOrStderr(), "warning: %s", e.Warning.Message)
		}
	}
	return lifecycle.Plan(cmd.Context(), cfg, gates)
}
