package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/replay"
	"gatekeeper/internal/verify"
	"gatekeeper/internal/view"
)

type replayFlags struct {
	replay.Options
	execution
	vars              varFlags
	key, config, host string
}

func replayCommand() *cobra.Command {
	f := replayFlags{execution: execution{parallelism: 4}}
	cmd := &cobra.Command{
		Use:   "replay EVIDENCE",
		Short: "Run recorded checks again, and compare how they end",
		Long: `Verify evidence, then run its setups and checks on its commit and patch in a new
proof room, with no agent or model.

The recorded commands run with the recorded network lists. The repository, the
host and the variables come from the flags, never from the evidence.

Exit codes: 0 each check ends as recorded, 1 one does not or the evidence does
not verify, 2 gatekeeper could not tell, 3 teardown not confirmed.`,
		Example: `  gatekeeper replay evidence/health
  gatekeeper replay evidence --repo ~/src/app --key allowed_signers --allow DB_PASSWORD
  gatekeeper replay evidence --config gate.hcl --host docker.debian`,
		Args: operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.replay(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Repo, "repo", ".", "the `PATH` of a repository that has the commit")
	flags.StringSliceVar(&f.Allow, "allow", nil, "pass the variable or secret `NAME` where the gate asks for it (repeatable)")
	flags.BoolVar(&f.Offline, "offline", false, "let the commands reach no host, whatever the evidence lists")
	flags.StringVar(&f.key, "key", "", "run nothing unless signed by a key in this public key or allowed_signers `FILE`")
	flags.StringVar(&f.config, "config", "", "the `PATH` of the gate file that declares --host")
	flags.StringVar(&f.host, "host", "", "use this host of --config, as `PROVIDER.NAME` (default local)")
	flags.StringVar(&f.out, "out", "", "keep the new logs in `DIR` (default a temporary folder, kept unless all is the same)")
	flags.BoolVar(&f.sudo, "sudo", false, "start the local host's runner with sudo -n")
	flags.BoolVar(&f.verbose, "verbose", false, "stream every step's log")
	f.vars.register(cmd)
	f.vars.registerConfigRef(cmd)
	return cmd
}

func (f *replayFlags) replay(cmd *cobra.Command, dir string) (err error) {
	if i := slices.IndexFunc(f.Allow, catalog.NeverPassed); i >= 0 {
		return fmt.Errorf("--allow %s: that variable never reaches a room", f.Allow[i])
	}
	if f.Repo, err = filepath.Abs(f.Repo); err != nil {
		return err
	}
	hosts, err := f.hosts(cmd)
	if err != nil {
		return err
	}
	var want verify.Demands
	if cmd.Flags().Changed("key") {
		if want.Trust, err = evidence.LoadTrust(f.key); err != nil {
			return err
		}
	}
	report, err := verify.Folder(dir, want)
	if err != nil {
		return err
	}
	view.Verified(stdout, report, viewOptions(false))
	if !report.OK() {
		return exitCode(receipt.ExitFail)
	}
	plan, err := replay.Prepare(report, f.out, f.Options)
	if err != nil {
		return err
	}
	for _, note := range plan.Notes {
		view.Sayf(stdout, "note: %s", note)
	}
	for _, refusal := range plan.Refused {
		view.Sayf(stderr, "error: %v", refusal)
	}
	if len(plan.Gates) == 0 {
		return exitCode(receipt.ExitBlocked)
	}
	hosts.Gates = plan.Gates
	if plan.Gates, err = hosts.Select(nil, f.host); err != nil {
		return err
	}
	return f.compare(cmd.Context(), plan)
}

// hosts returns the operator's gate file, if one is named.
func (f *replayFlags) hosts(cmd *cobra.Command) (*hclconfig.File, error) {
	if f.config == "" && cmp.Or(f.host, gate.Local) == gate.Local {
		return &hclconfig.File{}, nil
	}
	if f.config == "" || f.host == "" {
		return nil, gate.Reasonf(gate.BadConfig, "--config and --host go together").
			WithHint("such as: --config gate.hcl --host docker.debian")
	}
	f.vars.hostsOnly = true
	return f.vars.load(cmd, []string{f.config})
}

// compare runs the gates, and shows each beside its record.
func (f *replayFlags) compare(ctx context.Context, plan *replay.Plan) (err error) {
	f.run = lifecycle.NewRunID()
	f.hostFile = f.config
	f.hostVars = f.vars
	f.replayOf = plan.Recorded[0].Run
	temporary := f.out == ""
	if temporary {
		if f.out, err = os.MkdirTemp("", "gatekeeper.replay."); err != nil {
			return err
		}
	}
	runs, err := f.execute(ctx, plan.Gates)
	for i, run := range runs {
		view.Replayed(stdout, plan.Recorded[i], run, viewOptions(false))
	}
	code := plan.ExitCode(view.Results(runs))
	if temporary && (code == receipt.ExitPass || err != nil) {
		return cmp.Or(err, os.RemoveAll(f.out))
	}
	if err != nil {
		return err
	}
	view.Sayf(stdout, "The replay's logs are in %s", f.out)
	return exitCode(code)
}
