package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/cleanup"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/scratch"
	"gatekeeper/internal/view"
)

func cleanupCommands() []*cobra.Command {
	return []*cobra.Command{destroyCommand(), gcCommand(), reaperCommand()}
}

func destroyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "destroy [RUN]",
		Short: "Tear down the hosts that earlier runs left",
		Long: `Tear down what this machine's journal holds of runs whose process is gone.
A named run is torn down also while it lives, and creates no more hosts. One that
the journal does not know is sought by its label in each cloud whose token is set.

It needs the run's endpoint and a token of the same project, and is safe to repeat.
It exits 3 when something may still exist.`,
		Example: `  gatekeeper destroy
  gatekeeper destroy 20261225-184501-7f3a9c`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if slices.Contains(args, "") {
				return gate.Reasonf(gate.BadConfig, "the run's id is empty").WithHint("leave it out to tear down every run whose process is gone")
			}
			surviveClosedOutput()
			home, err := lease.Home(os.Getenv)
			if err != nil {
				return err
			}
			run := strings.Join(args, "")
			pool := lease.NewPool(lease.Config{Home: home, Open: openProvider(false)})
			done, err := cleanup.Destroy(cmd.Context(), pool, run)
			if err != nil {
				return err
			}
			for _, path := range scratch.SweepSources(scratch.Parent(os.Getenv("TMPDIR"))) {
				view.Sayf(stdout, "removed %s", path)
			}
			view.Destroyed(stdout, stderr, done, home, run)
			if !done.Confirmed() {
				return exitCode(receipt.ExitUnconfirmed)
			}
			return done.SearchErr
		},
	}
}

func gcCommand() *cobra.Command {
	var dryRun, caches bool
	var searched func() ([]gate.Host, error)
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Delete expired hosts, with no journal",
		Long: `Delete the expired gatekeeper resources in every cloud whose token is set.
They are found by their labels, so it works from any machine. Nothing without
those labels, and nothing that has yet to expire, is touched. It also revokes the
credentials that this machine's journal holds of runs whose process is gone.

It exits 2 when it has nowhere to look or cannot look, and 3 when something
expired may still exist.`,
		Example: `  HCLOUD_TOKEN=... gatekeeper gc --dry-run
  gatekeeper gc --docker
  gatekeeper gc --kubernetes --namespace gates
  gatekeeper gc --cache`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			surviveClosedOutput()
			places, err := searched()
			if err != nil {
				return err
			}
			if caches {
				return removeKeptCaches(dryRun)
			}
			pool := lease.NewPool(lease.Config{Open: openProvider(false)})
			looked, code := revokeLeft(cmd.Context(), dryRun)
			for place := range cleanup.Collect(cmd.Context(), pool, places, dryRun) {
				view.Collected(stdout, stderr, place, dryRun)
				looked = looked || !place.NoToken
				code = max(code, place.ExitCode())
			}
			if !looked {
				return nowhereToLook()
			}
			return exitCode(code)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what has expired, and delete nothing")
	cmd.Flags().BoolVar(&caches, "cache", false, "remove the setup caches that this machine keeps, and no host")
	searched = addSearchFlags(cmd)
	return cmd
}

func reaperCommand() *cobra.Command {
	var home string
	cmd := &cobra.Command{
		Use:    lease.ReaperCommand,
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			pool := lease.NewPool(lease.Config{Home: home, Run: args[0], Open: openProvider(false)})
			if !pool.Reap(cmd.InOrStdin()) {
				return exitCode(receipt.ExitUnconfirmed)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&home, lease.ReaperFlag, "", "the folder that holds the journal")
	_ = cmd.MarkFlagRequired(lease.ReaperFlag) // fails only for an unknown flag
	return cmd
}
