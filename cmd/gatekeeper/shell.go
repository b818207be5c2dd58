package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/replay"
	"gatekeeper/internal/text"
	"gatekeeper/internal/verify"
	"gatekeeper/internal/view"
)

type shellFlags struct {
	replayFlags
	gate, room string
	noPatch    bool
	step       gate.StepName
}

func shellCommand() *cobra.Command {
	var f shellFlags
	cmd := &cobra.Command{
		Use:   "shell [PATH | EVIDENCE] [-- COMMAND...]",
		Short: "Open a new room of a gate, and look inside",
		Long: `Open a new room as the gate would, run its setups, and give a terminal there.

It goes on after a setup that fails. With EVIDENCE the recorded patch is applied,
and the repository, the host and the secrets come from the flags, as for replay.
No evidence is written. The room ends with the shell, or with the gate's wall clock.

Exit codes: that of the shell or of COMMAND; 2 when gatekeeper could not run it to
its end; 3 when the teardown is not confirmed.`,
		Example: `  gatekeeper shell
  gatekeeper shell evidence/health --room work
  gatekeeper shell --gate health -- go test -run TestHealth ./...`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var command []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, command = args[:dash], args[dash:]
			}
			if len(args) > 1 {
				return gate.Reasonf(gate.BadConfig, "too many arguments: %s", text.List(args)).WithHint("put -- before a command, as in: gatekeeper shell -- make test")
			}
			if room := gate.Room(f.room); room != gate.WorkRoom && room != gate.ProofRoom {
				return fmt.Errorf("--room is work or proof, not %q", f.room)
			}
			find := f.declaredGate
			if isEvidence(pathArgument(args)) {
				find = f.recordedGate
			}
			g, err := find(cmd, pathArgument(args))
			if err != nil {
				return err
			}
			if name := cmp.Or(f.step.Check, f.step.Setup); g.Step(f.step).Name != name {
				return fmt.Errorf("gate %s has no such step: %q", g.Name, name)
			}
			return f.open(cmd.Context(), g, command)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.gate, "gate", "", "the `NAME` of the gate, where there are several")
	flags.StringVar(&f.room, "room", string(gate.ProofRoom), "the `ROOM` to open: work, which is the agent's, or proof")
	flags.BoolVar(&f.noPatch, "no-patch", false, "leave the commit as it is")
	flags.StringVar(&f.step.Check, "check", "", "take the dir and env of the check or tests block `NAME` and, in the work room, its red_with")
	flags.StringVar(&f.step.Setup, "setup", "", "take the dir and env of the setup `NAME`")
	cmd.MarkFlagsMutuallyExclusive("check", "setup")
	flags.StringVar(&f.host, "host", "", "use this host of the gate file or of --config, as `PROVIDER.NAME`, or local")
	flags.BoolVar(&f.noCache, "no-cache", false, "run every setup, and neither read nor write a cache")
	flags.BoolVar(&f.sudo, "sudo", false, "start the local host's runner with sudo -n")
	flags.BoolVar(&f.verbose, "verbose", false, "stream every setup's log")
	flags.StringVar(&f.Repo, "repo", ".", "with EVIDENCE: the `PATH` or URL of a repository that has the commit")
	flags.StringSliceVar(&f.Allow, "allow", nil, "with EVIDENCE: pass the variable or secret `NAME` where the gate asks for it (repeatable)")
	flags.BoolVar(&f.Offline, "offline", false, "with EVIDENCE: let the room reach no host")
	flags.StringVar(&f.key, "key", "", "with EVIDENCE: run nothing unless signed by a key in this `FILE`")
	flags.StringVar(&f.config, "config", "", "with EVIDENCE: the `PATH` of the gate file that declares --host")
	f.vars.register(cmd)
	f.vars.registerConfigRef(cmd)
	return cmd
}

// isEvidence looks for evidence first. Otherwise a gate.hcl that was put among
// it would be taken for the operator's own, and could name any host or secret.
func isEvidence(path string) bool {
	if _, err := os.Lstat(filepath.Join(path, receipt.FileReceipt)); err == nil {
		return true
	}
	if _, err := evidence.Open(path); err != nil {
		return false
	}
	// But apply --out . leaves evidence beside the operator's own gate file.
	_, err := hclconfig.Locate(path)
	return err != nil || !isWorkingFolder(path)
}

func isWorkingFolder(path string) bool {
	here, _ := os.Stat(".")
	there, err := os.Stat(path)
	return err == nil && os.SameFile(here, there)
}

// declaredGate returns the chosen gate of a gate file.
func (f *shellFlags) declaredGate(cmd *cobra.Command, path string) (*gate.Gate, error) {
	f.vars.gates = strings.Fields(f.gate)
	file, err := f.vars.load(cmd, []string{path})
	if err != nil {
		return nil, err
	}
	for _, flag := range []string{"repo", "allow", "offline", "key", "config"} {
		if cmd.Flags().Changed(flag) {
			return nil, fmt.Errorf("--%s goes only with evidence, and %s is a gate file", flag, file.Path)
		}
	}
	gates, err := file.Select(f.vars.gates, f.host)
	if err != nil {
		return nil, err
	}
	if len(gates) > 1 {
		var names []string
		for _, g := range gates {
			names = append(names, g.Name)
		}
		return nil, chooseGate(names)
	}
	g := gates[0]
	// Of a given patch, the gate's work room holds only what a red_with picks.
	if f.noPatch || f.room == string(gate.WorkRoom) && len(g.Step(f.step).RedWith) == 0 {
		g.Patch = nil
	}
	return g, nil
}

func chooseGate(names []string) error {
	return gate.Reasonf(gate.BadConfig, "a shell needs exactly one gate").WithHint("choose with --gate among %s", text.List(names))
}

// recordedGate verifies evidence, and rebuilds the chosen gate from it.
func (f *shellFlags) recordedGate(cmd *cobra.Command, dir string) (_ *gate.Gate, err error) {
	if i := slices.IndexFunc(f.Allow, catalog.NeverPassed); i >= 0 {
		return nil, fmt.Errorf("--allow %s: that variable never reaches a room", f.Allow[i])
	}
	if _, err := os.Stat(f.Repo); err == nil || !strings.Contains(f.Repo, ":") {
		if f.Repo, err = filepath.Abs(f.Repo); err != nil {
			return nil, err
		}
	}
	hosts, err := f.hosts(cmd)
	if err != nil {
		return nil, err
	}
	var want verify.Demands
	if cmd.Flags().Changed("key") {
		if want.Trust, err = evidence.LoadTrust(f.key); err != nil {
			return nil, err
		}
	}
	report, err := verify.Folder(dir, want)
	if err != nil {
		return nil, err
	}
	if !report.OK() {
		view.Verified(stderr, report, viewOptionsFor(os.Stderr, false))
		return nil, exitCode(receipt.ExitBlocked)
	}
	var names []string
	for _, found := range report.Gates {
		names = append(names, found.Result.Gate)
	}
	chosen := slices.Index(names, cmp.Or(f.gate, names[0]))
	if chosen < 0 || f.gate == "" && len(names) > 1 {
		return nil, chooseGate(names)
	}
	rec := report.Gates[chosen].Record
	g, notes, err := replay.ForShell(rec, gate.Room(f.room), f.step, !f.noPatch, f.Options)
	if err != nil {
		return nil, fmt.Errorf("cannot open a room of gate %s: %w", rec.Result.Gate, err)
	}
	if f.host == "" && !catalog.Named(rec.Result.Host.Provider).ThisMachine {
		notes = append(notes, "the recorded host was "+rec.Result.Host.Provider+", and this one is local; --config and --host choose another")
	}
	for _, note := range notes {
		view.Sayf(stderr, "note: %s", note)
	}
	hosts.Gates = []*gate.Gate{g}
	gates, err := hosts.Select(nil, f.host)
	if err != nil {
		return nil, err
	}
	return gates[0], nil
}

// open runs the command, or a shell, in a new room. gatekeeper's own words go to
// the standard error, so that the standard output is the command's alone.
func (f *shellFlags) open(signalled context.Context, g *gate.Gate, command []string) error {
	surviveClosedOutput()
	f.run = lifecycle.NewRunID()
	cfg, err := f.execution.config([]*gate.Gate{g})
	if err != nil {
		return err
	}
	ctx, operator := newConsole(signalled)
	defer operator.close()
	shown := view.NewShell(stderr, viewOptionsFor(os.Stderr, f.verbose))
	defer shown.Close()
	cfg.Emit = shown.Event

	room := gate.Room(f.room)
	outcome, err := lifecycle.Shell(ctx, cfg, g, lifecycle.ShellRequest{
		Room: room, Step: f.step, Script: shellScript(room, command), Env: operator.env(),
		Attach: func(ends time.Time) (lifecycle.ShellStreams, error) {
			shown.Close()
			if len(command) == 0 && operator.isTerminal {
				shown.Welcome(g, room, ends)
			}
			_ = stderr.Wait(ctx) // If nobody reads it, the command can still run.
			return operator.attach()
		},
		Detach: operator.detach,
	})
	if err != nil {
		return err
	}
	shown.Ended(f.run, outcome.Problems, outcome.Denied, outcome.Teardown)
	switch {
	case !outcome.Teardown.Confirmed:
		return exitCode(receipt.ExitUnconfirmed)
	case len(outcome.Problems) > 0:
		return exitCode(receipt.ExitBlocked)
	}
	return exitCode(outcome.ExitCode)
}

// shellScript runs a command word for word, or else bash. That reads no start-up
// file, because a step does not either.
func shellScript(room gate.Room, command []string) string {
	if len(command) == 0 {
		return fmt.Sprintf(`PS1='%s:\w\$ ' exec "$BASH" --norc`, room)
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = text.ShellQuote(word)
	}
	return strings.Join(words, " ")
}

// flagsForShell returns the flags with which shell gets this gate's host,
// repository and secrets. They come from the operator's own run, never from evidence.
func (x *execution) flagsForShell(g *gate.Gate) (flags []string) {
	if g.Host.Ref() != gate.Local {
		flags = append(flags, "--config", view.Nearby(x.hostFile), "--host", g.Host.Ref())
		if commit := cmp.Or(g.Config.Revision.Commit, x.hostVars.configRef); commit != "" {
			flags = append(flags, "--config-ref", commit)
		}
		for _, file := range x.hostVars.files {
			flags = append(flags, "--var-file", file)
		}
		for _, value := range x.hostVars.vars {
			flags = append(flags, "--var", value)
		}
	}
	repo := cmp.Or(evidence.Recorded(g).Source.Repo, g.Config.Folder())
	if !isThisRepository(repo) {
		flags = append(flags, "--repo", view.Nearby(repo))
	}
	passed := slices.DeleteFunc(slices.Concat(g.Env.Allow, g.Secrets()), func(name string) bool {
		_, isSet := os.LookupEnv(name)
		return !isSet
	})
	if len(passed) > 0 {
		flags = append(flags, "--allow", strings.Join(passed, ","))
	}
	if x.sudo {
		flags = append(flags, "--sudo")
	}
	return flags
}

func isThisRepository(repo string) bool {
	here, _ := os.Getwd()
	ours, _ := git.Root(here)
	theirs, _ := git.Root(repo)
	return filepath.IsAbs(repo) && ours != "" && ours == theirs
}
