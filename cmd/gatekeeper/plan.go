package main

import (
	"slices"

	"github.com/spf13/cobra"

	"gatekeeper/internal/event"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/view"
)

func planCommand() *cobra.Command {
	var choice gateFlags
	var x execution
	var files bool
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
			_, gates, err := choice.load(cmd, args)
			if err != nil {
				return err
			}
			x.run = lifecycle.NewRunID()
			cfg, err := x.config(gates)
			if err != nil {
				return err
			}
			cfg.Emit = func(e event.Event) {
				if e.Warning != nil {
					view.Sayf(cmd.ErrOrStderr(), "warning: %s", e.Warning.Message)
				}
			}
			plans, err := lifecycle.Plan(cmd.Context(), cfg, gates)
			if err != nil {
				return err
			}
			view.Plans(cmd.OutOrStdout(), plans, files)
			if slices.ContainsFunc(plans, func(p plan.Preview) bool { return len(p.Problems) > 0 }) {
				return exitCode(receipt.ExitBlocked)
			}
			return nil
		},
	}
	choice.register(cmd)
	cmd.Flags().BoolVar(&files, "files", false, "list every file that would be sent")
	cmd.Flags().BoolVar(&x.sudo, "sudo", false, "check that the local host's runner can start with sudo -n")
	return cmd
}
