// Package replay rebuilds a gate from its evidence, and sets what it does now
// against what was recorded.
package replay

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// maxWallClock is the language's own limit on a duration.
const maxWallClock = gate.Duration(365 * 24 * time.Hour)

// Options are the choices that evidence never gets to make.
type Options struct {
	Repo    string   // absolute
	Allow   []string // the operator's variables that may pass
	Offline bool
}

// Rebuild returns a gate that runs the recorded setups and checks on the
// recorded patch, on the local host, and the variables that it goes without.
// dir, which is absolute, holds the verified evidence.
//
// The record is hostile. The new gate is built up field by field, so that
// nothing in it, now or in a later format, can name a host, a file or a
// variable of the operator's.
func Rebuild(dir string, recorded *gate.Gate, r *receipt.Result, opts Options) (g *gate.Gate, withheld []string, err error) {
	if err := replayable(recorded, r); err != nil {
		return nil, nil, err
	}
	allowed := func(names []string) (passed []string) {
		for _, name := range names {
			if slices.Contains(opts.Allow, name) {
				passed = append(passed, name)
			} else {
				withheld = append(withheld, name)
			}
		}
		return passed
	}
	command := func(c gate.Command) gate.Command {
		return gate.Command{Name: c.Name, Run: c.Run, Timeout: c.Timeout, Secrets: allowed(c.Secrets), Dir: c.Dir, Env: c.Env, Artifacts: c.Artifacts}
	}
	g = &gate.Gate{
		Name:   r.Gate,
		Host:   gate.LocalHost(),
		Source: gate.Source{Repo: opts.Repo, SHA: r.Inputs.SHA, Dir: recorded.Source.Dir, Exclude: recorded.Source.Exclude, CommitPatch: recorded.Source.CommitPatch},
		Env:    gate.Env{Allow: allowed(recorded.Env.Allow), Set: recorded.Env.Set},
		Limits: gate.Limits{WallClock: recorded.Limits.WallClock, CommandTimeout: recorded.Limits.CommandTimeout, Resources: recorded.Limits.Resources},
		Policy: gate.Policy{AllowSandboxPaths: true},
	}
	g.Source.History = recorded.Source.History
	g.Containers = recorded.Containers
	if !opts.Offline {
		g.Network = gate.Network{Setup: recorded.Network.Setup, Check: recorded.Network.Check}
	}
	if !recorded.Cold() {
		g.Patch = &gate.Patch{File: filepath.Join(dir, receipt.FilePatch)}
	}
	for _, setup := range recorded.Setups {
		rebuilt := command(setup)
		if c := setup.Cache; c != nil {
			// Without Keep, a replay neither trusts a kept cache nor writes one.
			rebuilt.Cache = &gate.Cache{Key: c.Key, Paths: c.Paths, WholeCheckout: c.WholeCheckout}
		}
		g.Setups = append(g.Setups, rebuilt)
	}
	for i, c := range recorded.Checks {
		check := gate.Check{Command: gate.Command{Name: c.Name}, Frozen: "the recorded run skipped it"}
		if r.Checks[i].Outcome != receipt.CheckSkipped {
			check = gate.Check{Command: command(c.Command), JUnit: c.JUnit, Repeat: c.Repeat, Tests: tests(c.Tests)}
			if c.Tests != nil { // its outcome depends on what was red
				check.RedBefore = c.RedBefore
				check.RedWith = c.RedWith
			}
		}
		g.Checks = append(g.Checks, check)
	}
	slices.Sort(withheld)
	return g, slices.Compact(withheld), nil
}

func tests(t *gate.Tests) *gate.Tests {
	if t == nil {
		return nil
	}
	return &gate.Tests{
		Framework: t.Framework, Paths: t.Paths, MayChange: t.MayChange, Hidden: t.Hidden, HiddenPatch: t.HiddenPatch,
		MustPass: t.MustPass, MustFail: t.MustFail, IgnoreOldFailures: t.IgnoreOldFailures,
	}
}

func replayable(g *gate.Gate, r *receipt.Result) error {
	ran := func(c receipt.CheckResult) bool {
		return c.Outcome != receipt.CheckSkipped && c.Outcome != receipt.CheckNotRun
	}
	sameName := func(a gate.Check, b receipt.CheckResult) bool { return a.Name == b.Name }
	unknownFramework := func(c gate.Check) bool {
		return c.Tests != nil && !slices.Contains(framework.Names(), c.Tests.Framework)
	}
	switch sha := r.Inputs.SHA; {
	case r.Patch != nil && r.Patch.Withheld:
		return errors.New("its patch was withheld, because it held a secret")
	case !slices.ContainsFunc(r.Checks, ran):
		return errors.New("the recorded run ran no check")
	case !regexp.MustCompile(`^[\w-]+(\.[\w-]+)*(@\d+)?$`).MatchString(r.Gate):
		return errors.New("that is not the name of a gate")
	case len(sha) != 40 && len(sha) != 64 || strings.Trim(sha, "0123456789abcdef") != "":
		return errors.New("its receipt has no commit id")
	case !slices.EqualFunc(g.Checks, r.Checks, sameName):
		return errors.New("gate.json and its receipt list different checks")
	case slices.ContainsFunc(g.Checks, unknownFramework):
		return errors.New("it names a test framework that this gatekeeper does not know")
	case g.Limits.WallClock <= 0 || g.Limits.WallClock > maxWallClock:
		return errors.New("its wall clock is out of range")
	}
	return nil
}

func has(r *receipt.Result, code gate.Code) bool {
	return slices.ContainsFunc(r.Reasons, func(reason gate.Reason) bool { return reason.Code == code })
}

// Match is how a check's new end stands to its recorded one.
type Match int

// The matches. The zero one never passes.
const (
	Unknown Match = iota // the replay was cut short
	Different
	Same
)

// Pair is a check as it ended then and now.
type Pair struct {
	Recorded, Replayed receipt.CheckResult
	Match              Match
}

// Compare pairs the checks of a record with those of the gate that was rebuilt
// from it. The verdict is Pass when each ends as recorded.
func Compare(recorded, replayed *receipt.Result) (pairs []Pair, verdict gate.Verdict) {
	var blocked, stoppedAlike bool
	for _, reason := range replayed.Reasons {
		switch code := reason.Code; {
		case code == gate.SetupFailed || code == gate.WallClock || code == gate.ResourceLimit:
			stoppedAlike = has(recorded, code)
		case code != gate.CheckFailed && code != gate.TestsTampered && code != gate.Flaky:
			blocked = true
		}
	}
	verdict = gate.Pass
	if blocked {
		verdict = gate.Blocked
	}
	for i, was := range recorded.Checks {
		now := replayed.Checks[i]
		pair := Pair{Recorded: was, Replayed: now, Match: Different}
		switch {
		case now.Outcome == receipt.CheckNotRun && blocked:
			pair.Match = Unknown
		case now.Outcome == receipt.CheckNotRun:
			if was.Outcome == receipt.CheckSkipped || was.Outcome == receipt.CheckNotRun && stoppedAlike {
				pair.Match = Same
			}
		// A test that failed then and cannot be found now has not failed again.
		case now.Outcome == was.Outcome && (now.Outcome != receipt.CheckFailed || failedAlike(was, now)):
			pair.Match = Same
		}
		if pair.Match == Different {
			verdict = gate.Fail
		}
		pairs = append(pairs, pair)
	}
	return pairs, verdict
}

func failedAlike(was, now receipt.CheckResult) bool {
	if was.Tests != nil && now.Tests != nil && !slices.Equal(was.Tests.Broken, now.Tests.Broken) {
		return false
	}
	return was.ExitCode == now.ExitCode
}
