package lifecycle

import (
	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner/wire"
)

// runCheck runs a check, or a tests block, as often as it repeats.
func (x *rooms) runCheck(r *room, kind gate.Kind, c gate.Check) error {
	for n := range plan.Repeats(c) {
		cmd := x.checkCommand(r, kind, c)
		if c.Repeat > 1 {
			cmd.attempt = n + 1
		}
		if c.Tests != nil {
			files, err := x.testFiles(r, c, kind != gate.KindRed && kind != gate.KindMerged)
			if err != nil {
				return err
			}
			x.addReporter(&cmd, r, c, files, framework.Run{})
		}
		if _, err := x.exec(x.wall, r, cmd); err != nil {
			return err
		}
	}
	return nil
}

func (x *rooms) checkCommand(r *room, kind gate.Kind, c gate.Check) command {
	cmd := x.newCommand(kind, c.Command, gate.PhaseCheck, x.gate.Network.Check)
	cmd.Defaults = []string{"GATE_BASE_SHA=" + r.base}
	var changed []string
	if r.Role == plan.Proof {
		changed = x.record.Changed()
	}
	cmd.Files = []wire.File{{Variable: "CHANGED_FILES", Name: "changed-files", Data: []byte(pathList(changed))}}
	if c.JUnit != "" {
		cmd.Report = c.JUnit
		cmd.read = func(step *record.Step, exit wire.Exit) error {
			step.Report, step.ReportProblem = readJUnit(c, exit)
			return x.keepReports(step, exit.Outputs)
		}
	}
	return cmd
}
