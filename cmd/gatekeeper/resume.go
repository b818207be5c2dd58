package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"gatekeeper/internal/event"
	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/resume"
	"gatekeeper/internal/text"
	"gatekeeper/internal/verify"
	"gatekeeper/internal/view"
)

// resumeFrom finishes the run whose evidence is in dir: there, or in a copy at --out.
func (x *execution) resumeFrom(ctx context.Context, dir string, file *hclconfig.File, gates []*gate.Gate, chosen []string) (err error) {
	if dir == "" {
		return errors.New("--resume is empty")
	}
	root, _ := git.Root(gates[0].Config.Folder())
	opts := resume.Options{Config: verify.Config{Gates: gates, Root: root}, Chosen: chosen, Signer: x.signer}
	opts.GivenTrees = func(gates []*gate.Gate) ([]string, error) {
		cfg, err := x.config(gates)
		if err != nil {
			return nil, err
		}
		cfg.Emit = func(event.Event) {}
		return lifecycle.GivenTrees(ctx, cfg, gates)
	}
	if x.resumed, err = resume.Prepare(dir, opts); err != nil {
		return err
	}
	if x.out != "" {
		if dir, err = evidence.Copy(dir, x.out); err != nil {
			return err
		}
		if x.resumed, err = resume.Prepare(dir, opts); err != nil {
			return err
		}
	}
	x.out = x.resumed.Out
	x.runFrozen = x.runFrozen || x.resumed.RunFrozen
	file.FitLifetimes(x.resumed.Gates)
	if absent := x.resumed.Absent; len(absent) > 0 {
		view.Sayf(stderr, "note: the verdict does not cover %s, which the run did not have", text.List(absent))
	}
	if len(x.resumed.Gates) == 0 {
		view.Sayf(stderr, "note: no gate runs again, because none is unfinished, or BLOCKED without being flaky")
	}
	return x.apply(ctx, x.resumed.Gates)
}

// withStanding adds the gates that kept their verdict to those that ran again.
func (x *execution) withStanding(runs []view.Run) []view.Run {
	standing := view.RunsOf(x.resumed.Standing)
	if x.json {
		events := view.NewJSON(stdout, false)
		for _, run := range standing {
			events.Event(event.Event{Type: event.GateFinished, Gate: run.Result.Gate, Result: run.Result, Evidence: run.Dir})
		}
	}
	return slices.SortedFunc(slices.Values(append(standing, runs...)), func(a, b view.Run) int { return strings.Compare(a.Result.Gate, b.Result.Gate) })
}
