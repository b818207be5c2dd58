package lifecycle

import (
	"crypto/rand"
	"errors"
	"io/fs"
	mathrand "math/rand/v2"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/verdict"
)

// addReporter makes a tests block's command run on the given files, and report
// every test. With only, the other tests need not run.
func (x *rooms) addReporter(cmd *command, r *room, c gate.Check, files *testFiles, only []testreport.Test) {
	cmd.Overlay = files.sortedOverlay()
	f, ok := framework.For(c.Tests.Framework)
	if !ok {
		return // the command writes its own junit report
	}
	run := framework.Run{
		Script: c.Run, Top: path.Join(gate.RoomRoot, string(r.Name), "src"), Dir: x.inputs.commit.Dir, Scratch: wire.ScratchDir, Only: only,
	}
	prepared := f.Prepare(run)
	cmd.Script = prepared.Script
	cmd.Report = ""
	cmd.Scratch = &wire.Scratch{Files: prepared.Files}
	cmd.filter = prepared.Log
	cmd.read = func(step *record.Step, exit wire.Exit) (err error) {
		if step.ReportProblem = exit.OutputProblem; step.ReportProblem != "" {
			return nil
		}
		report, err := f.Read(run, exit.Outputs, files)
		if _, ours := errors.AsType[gate.Reason](err); ours || files.ctx.Err() != nil {
			return err // the controller could not read a source file
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			step.ReportProblem = err.Error()
			return nil
		}
		step.Report = &report
		if step.Kind == gate.KindCheck {
			step.Declared, err = x.declared(f, c, report, files)
		}
		return err
	}
}

// declared returns the tests that are written in the files which did not load
// before the change, and do now.
func (x *rooms) declared(f framework.Framework, c gate.Check, after testreport.Report, files *testFiles) (tests []testreport.Test, _ error) {
	seen := map[string]bool{}
	for _, test := range after.Tests {
		if test.LoadFailure {
			seen[test.Key()] = true
		}
	}
	for _, before := range x.record.Room(plan.Room{Role: plan.Baseline}.ID()).Runs(gate.KindBefore, c.Name) {
		for _, failure := range before.Report.Tests {
			if !failure.LoadFailure || seen[failure.Key()] {
				continue
			}
			seen[failure.Key()] = true
			found, err := f.Declared(failure, after, files)
			if err != nil {
				return nil, err
			}
			tests = append(tests, found...)
		}
	}
	return tests, nil
}

// finishTests follows a block's pinned run with its run on the patch as it is,
// if that differs, and with its canary.
func (x *rooms) finishTests(r *room, c gate.Check) error {
	if slices.ContainsFunc(x.record.Changed(), x.pinned(c).Has) {
		files, err := x.testFiles(r, c, false)
		if err != nil {
			return err
		}
		cmd := x.checkCommand(r, gate.KindMerged, c)
		x.addReporter(&cmd, r, c, files, nil)
		if _, err := x.exec(x.wall, r, cmd); err != nil {
			return err
		}
	}
	if target, needed := verdict.CanaryFor(x.gate, x.record, c); needed {
		return x.runCanary(r, target)
	}
	return nil
}

// runCanary plants a failure in a test, and runs that test.
func (x *rooms) runCanary(r *room, target verdict.Target) error {
	c := target.Check
	files, err := x.testFiles(r, c, !target.AsMerged)
	if err != nil {
		return err
	}
	if r.record.Canaries == nil {
		r.record.Canaries = map[string]record.Canary{}
	}
	canary, err := plant(target, files)
	if _, ours := errors.AsType[gate.Reason](err); ours || x.wall.Err() != nil {
		return err // the controller could not read a source file
	}
	if err != nil {
		r.record.Canaries[c.Name] = record.Canary{Problem: err.Error()}
		return nil
	}
	r.record.Canaries[c.Name] = record.Canary{Mark: canary.Mark, File: canary.Files[0].Path}
	files.add(canary.Files)
	cmd := x.checkCommand(r, gate.KindCanary, c)
	x.addReporter(&cmd, r, c, files, canary.Only)
	_, err = x.exec(x.wall, r, cmd)
	return err
}

// plant makes a canary in the best choice of tests that can hold one. Within a
// choice the test is drawn by chance, so that a change cannot know which it is.
func plant(target verdict.Target, files *testFiles) (canary framework.Canary, err error) {
	f, _ := framework.For(target.Check.Tests.Framework)
	err = errors.New("no test passed")
	for _, tests := range target.Choices {
		if len(tests) == 0 {
			continue
		}
		tests = slices.Clone(tests)
		mathrand.Shuffle(len(tests), func(i, j int) { tests[i], tests[j] = tests[j], tests[i] })
		if canary, err = f.Plant(tests, files, strings.ToLower(rand.Text())); err == nil {
			break
		}
	}
	return canary, err
}
