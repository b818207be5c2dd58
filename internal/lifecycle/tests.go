package lifecycle

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/verdict"
)

// addReporter makes a tests block's command run on the given files, and report
// every test. Of run, the caller sets only which tests it is about.
func (x *rooms) addReporter(cmd *command, r *room, c gate.Check, files *testFiles, run framework.Run) {
	cmd.Overlay = files.sortedOverlay()
	f, ok := framework.For(c.Tests.Framework)
	if !ok {
		return // the command writes its own junit report
	}
	run.Script = c.Run
	run.Top = path.Join(gate.RoomRoot, string(r.Name), "src")
	run.Dir = path.Join(x.inputs.commit.Dir, c.Dir)
	run.Scratch = wire.ScratchDir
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
		if err := x.runCheck(r, gate.KindMerged, c); err != nil {
			return err
		}
	}
	if target, needed := verdict.CanaryFor(x.gate, x.record, c); needed {
		return x.runCanary(r, target)
	}
	return nil
}
