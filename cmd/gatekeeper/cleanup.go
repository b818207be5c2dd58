package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/scratch"
	"gatekeeper/internal/text"
)

func cleanupCommands() []*cobra.Command {
	return []*cobra.Command{destroyCommand(), gcCommand(), reaperCommand(), containerCommand()}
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
			// A signal does not cut a teardown short.
			done, err := pool.Destroy(context.WithoutCancel(cmd.Context()), run)
			if err != nil {
				return err
			}
			if run != "" && len(done.Hosts)+len(done.Live) == 0 {
				done.Hosts, err = destroyMarked(cmd, pool, run)
			}
			for _, path := range scratch.SweepSources(scratch.Parent(os.Getenv("TMPDIR"))) {
				sayf(cmd.OutOrStdout(), "removed %s", path)
			}
			return cmp.Or(printDestruction(cmd, done, home, run), err)
		},
	}
}

// destroyMarked goes on past a cloud that cannot be searched.
func destroyMarked(cmd *cobra.Command, pool *lease.Pool, run string) (all []lease.Outcome, failed error) {
	for _, name := range slices.Sorted(maps.Keys(providers)) {
		if (gate.Host{Provider: name}).Isolation() != gate.VM {
			continue
		}
		found, err := pool.DestroyMarked(context.WithoutCancel(cmd.Context()), name, run)
		if errors.Is(err, provider.ErrNoCredentials) {
			sayf(cmd.OutOrStdout(), "%s: not searched, since its token is not set", name)
			continue
		}
		all, failed = append(all, found...), cmp.Or(failed, err)
	}
	return all, failed
}

func printDestruction(cmd *cobra.Command, done lease.Destruction, home, run string) error {
	out := cmd.OutOrStdout()
	for _, live := range done.Live {
		if live == run {
			sayf(out, "stopped run %s: it creates no more hosts", live)
		} else {
			sayf(out, "run %s is still going; to end it: gatekeeper destroy %s", live, live)
		}
	}
	switch {
	case len(done.Hosts) > 0 || len(done.Live) > 0:
	case run == "":
		sayf(out, "nothing to destroy: the journal in %s is empty", home)
	default:
		sayf(out, "nothing to destroy: the journal in %s holds no host of run %s", home, run)
	}
	var err error
	for _, host := range done.Hosts {
		if host.Confirmed {
			sayf(out, "destroyed %s", host.Name)
			continue
		}
		err = exitCode(receipt.ExitUnconfirmed)
		printUnconfirmed(cmd.ErrOrStderr(), host.Teardown)
		if host.Hint != "" {
			sayf(cmd.ErrOrStderr(), "hint: %s", host.Hint)
		}
	}
	return err
}

func gcCommand() *cobra.Command {
	var dryRun, docker bool
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Delete expired hosts, with no journal",
		Long: `Delete the expired gatekeeper resources in every cloud whose token is set.
They are found by their labels, so it works from any machine. Nothing without
those labels, and nothing that has yet to expire, is touched.

It exits 2 when it has nowhere to look or cannot look, and 3 when something
expired may still exist.`,
		Example: `  HCLOUD_TOKEN=... gatekeeper gc --dry-run
  gatekeeper gc --docker`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			surviveClosedOutput()
			pool := lease.NewPool(lease.Config{Open: openProvider(false)})
			looked, code := false, receipt.ExitPass
			for _, name := range slices.Sorted(maps.Keys(providers)) {
				if !(gate.Host{Provider: name}).Disposable() || name == gate.Docker && !docker {
					continue
				}
				survey, err := pool.Survey(cmd.Context(), name)
				switch {
				case errors.Is(err, provider.ErrNoCredentials) && name != gate.Docker:
					sayf(cmd.OutOrStdout(), "%s: not searched, since its token is not set", name)
					continue
				case err != nil:
					sayf(cmd.ErrOrStderr(), "error: %v", err)
					if hint := gate.ReasonOf(err, gate.BadHost).Hint; hint != "" {
						sayf(cmd.ErrOrStderr(), "hint: %s", hint)
					}
					code = max(code, receipt.ExitBlocked)
				case !collect(cmd, name, survey, dryRun):
					code = receipt.ExitUnconfirmed
				}
				looked = true
			}
			if !looked {
				return gate.Reasonf(gate.BadConfig, "nowhere to look: no cloud's token is set").
					WithHint("set HCLOUD_TOKEN or DIGITALOCEAN_TOKEN, or pass --docker")
			}
			if code != receipt.ExitPass {
				return exitCode(code)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what has expired, and delete nothing")
	cmd.Flags().BoolVar(&docker, "docker", false, "also look in the Docker engine")
	return cmd
}

// collect reports whether all that it set out to delete is gone.
func collect(cmd *cobra.Command, name string, survey lease.Survey, dryRun bool) bool {
	out := cmd.OutOrStdout()
	sayf(out, "%s at %s: %d expired, %d not yet", name, survey.Endpoint, len(survey.Expired), survey.Unexpired)
	verb, teardown := "would delete", receipt.Teardown{Confirmed: true}
	if !dryRun {
		verb, teardown = "deleted", survey.Collect(context.WithoutCancel(cmd.Context()))
	}
	for _, r := range survey.Expired {
		// What is left without an id could be any of them.
		if !slices.ContainsFunc(teardown.Left, func(l receipt.Left) bool { return l.ID == r.ID || l.ID == "" }) {
			sayf(out, "  %s %s %s (id %s), which expired at %s", verb, r.Kind, r.Name, r.ID, r.Expires.UTC().Format(time.RFC3339))
		}
	}
	if !teardown.Confirmed {
		printUnconfirmed(cmd.ErrOrStderr(), teardown)
	}
	return teardown.Confirmed
}

func printUnconfirmed(w io.Writer, t receipt.Teardown) {
	sayf(w, "error: teardown not confirmed: %s", lease.Why(t))
	for _, left := range t.Left {
		if left.ID != "" {
			left.What += " (id " + left.ID + ")"
		}
		sayf(w, "left behind: %s", left.What)
	}
	sayf(w, "remove it with: %s", t.Left[0].Remove)
}

// sayf prints one line, parts of which a cloud's API may have chosen.
func sayf(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, text.Line(fmt.Sprintf(format, args...)))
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
