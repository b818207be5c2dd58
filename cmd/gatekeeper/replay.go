package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/replay"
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
	return cmd
}

func (f *replayFlags) replay(cmd *cobra.Command, dir string) (err error) {
	if i := slices.IndexFunc(f.Allow, gate.NeverPassed); i >= 0 {
		return fmt.Errorf("--allow %s: that variable never reaches a room", f.Allow[i])
	}
	if f.Repo, err = filepath.Abs(f.Repo); err != nil {
		return err
	}
	hosts, err := f.hosts(cmd)
	if err != nil {
		return err
	}
	var want expectations
	if cmd.Flags().Changed("key") {
		if want.trust, err = evidence.LoadTrust(f.key); err != nil {
			return err
		}
	}
	records, err := evidence.Open(dir)
	if err != nil {
		return err
	}
	found, ok := verify(dir, records, want)
	if view.Verified(stdout, found, viewOptions(false)); !ok {
		return exitCode(receipt.ExitFail)
	}

	var recorded []*receipt.Result
	for _, rec := range records {
		if f.overwrites(rec) {
			return gate.Reasonf(gate.BadConfig, "--out %s would replace the evidence that is to be replayed", f.out).WithHint("choose another folder")
		}
		if g, err := f.rebuild(rec); err != nil {
			sayf(stderr, "error: cannot replay gate %s: %v", rec.Result.Gate, err)
		} else {
			hosts.Gates, recorded = append(hosts.Gates, g), append(recorded, rec.Result)
		}
	}
	if len(recorded) == 0 {
		return exitCode(receipt.ExitBlocked)
	}
	gates, err := hosts.Select(nil, f.host)
	if err != nil {
		return err
	}
	code, err := f.compare(cmd.Context(), gates, recorded)
	if code == receipt.ExitPass && len(recorded) < len(records) {
		code = receipt.ExitBlocked
	}
	if err == nil && code != receipt.ExitPass {
		return exitCode(code)
	}
	return err
}

// hosts returns the operator's gate file, if one is named, without its gates.
func (f *replayFlags) hosts(cmd *cobra.Command) (*hclconfig.File, error) {
	if f.config == "" && cmp.Or(f.host, gate.Local) == gate.Local {
		return &hclconfig.File{}, nil
	}
	if f.config == "" || f.host == "" {
		return nil, gate.Reasonf(gate.BadConfig, "--config and --host go together").
			WithHint("such as: --config gate.hcl --host docker.debian")
	}
	file, err := f.vars.load(cmd, []string{f.config})
	if err == nil {
		file.Gates = nil
	}
	return file, err
}

// overwrites reports whether the replay's own evidence would go where rec is.
func (f *replayFlags) overwrites(rec *evidence.Record) bool {
	was, _ := os.Stat(rec.Dir)
	return f.out != "" && slices.ContainsFunc([]string{f.out, filepath.Join(f.out, rec.Result.Gate)}, func(dir string) bool {
		now, err := os.Stat(dir)
		return err == nil && os.SameFile(was, now)
	})
}

// rebuild makes the gate to run, and says what it may reach and what it lacks.
func (f *replayFlags) rebuild(rec *evidence.Record) (*gate.Gate, error) {
	recorded, err := rec.Gate()
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(rec.Dir)
	if err != nil {
		return nil, err
	}
	g, withheld, err := replay.Rebuild(dir, recorded, rec.Result, f.Options)
	if err != nil {
		return nil, err
	}
	if hosts := slices.Concat(g.Network.Setup, g.Network.Check); len(hosts) > 0 {
		sayf(stdout, "note: gate %s may reach %s; --offline forbids that", g.Name, strings.Join(hosts, ", "))
	}
	if len(withheld) > 0 {
		sayf(stdout, "note: gate %s goes without %s; --allow NAME passes one", g.Name, strings.Join(withheld, ", "))
	}
	return g, nil
}

// compare runs the gates, shows each beside its record, and returns the exit code.
func (f *replayFlags) compare(ctx context.Context, gates []*gate.Gate, recorded []*receipt.Result) (code int, err error) {
	f.run, f.replayOf = lifecycle.NewRunID(), recorded[0].Run
	temporary := f.out == ""
	if temporary {
		if f.out, err = os.MkdirTemp("", "gatekeeper.replay."); err != nil {
			return 0, err
		}
	}
	runs, err := f.execute(ctx, gates)
	var outcomes []*receipt.Result
	for i, run := range runs {
		view.Replayed(stdout, recorded[i], run, viewOptions(false))
		_, verdict := replay.Compare(recorded[i], run.Result)
		outcomes = append(outcomes, &receipt.Result{Verdict: verdict, Teardown: run.Result.Teardown})
	}
	if code = receipt.ExitCode(outcomes); temporary && (code == receipt.ExitPass || err != nil) {
		return code, cmp.Or(err, os.RemoveAll(f.out))
	}
	if err == nil {
		sayf(stdout, "The replay's logs are in %s", f.out)
	}
	return code, err
}
