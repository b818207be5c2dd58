package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"gatekeeper/internal/credential"
	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/resume"
	"gatekeeper/internal/view"
)

// execution is how gates are run, and where their evidence goes.
type execution struct {
	run, out    string
	replayOf    string       // the recorded run, in a replay
	resumed     *resume.Plan // nil unless an earlier run is being finished
	parallelism int
	signer      *evidence.Signer
	credentials map[string]credential.Program
	warnings    []gate.Reason // for every receipt
	hostFile    string        // the gate file that declares the hosts, and
	hostVars    varFlags      // the variables that it was read with

	runFrozen, noCache, sudo, verbose, json bool
}

// execute runs gates, showing their progress on the standard output.
func (x *execution) execute(ctx context.Context, gates []*gate.Gate) ([]view.Run, error) {
	surviveClosedOutput()
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	stdout.OnError(func(err error) {
		if errors.Is(err, syscall.EPIPE) {
			interrupt(errors.New("the standard output was closed"))
		}
	})
	shown := view.New(stdout, x.json, viewOptions(x.verbose))
	defer shown.Close()

	cfg, err := x.config(gates)
	if err != nil {
		return nil, err
	}
	cfg.Emit = shown.Event
	var names []string
	for _, g := range gates {
		names = append(names, g.Name)
	}
	begin := func(g *gate.Gate, r *receipt.Result) (*evidence.Folder, error) { return evidence.Begin(x.out, g, r) }
	if x.resumed != nil {
		begin = x.resumed.Begin
		cfg.Resume = x.resumed.Starts
	}
	cfg.Begin = func(g *gate.Gate, r *receipt.Result) (lifecycle.Evidence, error) {
		r.RunGates, r.ReplayOf, r.Warnings = names, x.replayOf, slices.Clone(x.warnings)
		folder, err := begin(g, r)
		return signedFolder{folder, x.signer}, err
	}
	outcomes, err := lifecycle.Apply(ctx, cfg, gates)
	runs := make([]view.Run, len(outcomes))
	for i, o := range outcomes {
		runs[i] = view.Run{Result: o.Result, Dir: o.Evidence.Path(), FS: o.Evidence.FS(), ShellFlags: x.flagsForShell(gates[i])}
	}
	return runs, err
}

func (x *execution) config(gates []*gate.Gate) (lifecycle.Config, error) {
	home, err := lease.Home(os.Getenv)
	for _, g := range gates {
		if err != nil && (catalog.Of(g.Host).Disposable || len(x.credentials) > 0) { // only those are journalled
			return lifecycle.Config{}, err
		}
	}
	return lifecycle.Config{
		Run: x.run, Version: version, Home: home, Parallelism: x.parallelism, RunFrozen: x.runFrozen, NoCache: x.noCache,
		Private: privateFolders(gates, os.Getenv("HOME"), home, x.out), LookupEnv: os.LookupEnv, Open: openProvider(x.sudo),
		Credentials: x.credentials,
	}, nil
}

// privateFolders returns dirs and the gates' work trees, as the kernel knows
// them. Most lie where no room looks anyway, but /opt/app or /usr/src/app do not.
func privateFolders(gates []*gate.Gate, dirs ...string) (private []string) {
	seen := map[string]bool{"": true}
	for _, g := range gates {
		for _, dir := range []string{g.Config.Folder(), g.Source.Repo} {
			if !seen[dir] && filepath.IsAbs(dir) {
				root, _ := git.Root(dir)
				seen[dir], dirs = true, append(dirs, root, dir)
			}
		}
	}
	for _, dir := range dirs {
		absolute, _ := filepath.Abs(dir)
		if real, err := filepath.EvalSymlinks(absolute); err == nil && dir != "" {
			private = append(private, real)
		}
	}
	return private
}

// signedFolder completes a gate's evidence with the reports and the signature.
type signedFolder struct {
	*evidence.Folder
	signer *evidence.Signer
}

func (f signedFolder) Finish(g *gate.Gate, r *receipt.Result) error {
	return f.Folder.Finish(g, r, reports(), f.signer)
}

func (f signedFolder) SetAside(g *gate.Gate, r *receipt.Result) error {
	return f.Folder.SetAside(g, r, reports(), f.signer)
}

func (f signedFolder) Checkpoint(g *gate.Gate, r *receipt.Result) error {
	return f.Folder.Checkpoint(g, r, f.signer)
}
