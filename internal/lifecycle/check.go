package lifecycle

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testreport"
)

// runCheck runs a check, or a tests block, as often as it repeats.
func (x *rooms) runCheck(r *room, kind gate.Kind, c gate.Check) error {
	for n := range plan.Repeats(c) {
		cmd := x.checkCommand(r, kind, c)
		if c.Repeat > 1 {
			cmd.attempt = n + 1
		}
		if c.Tests != nil {
			files, err := x.testFiles(r, c, kind != gate.KindRed)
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

// readJUnit reads the reports that a check wrote as one, or says why it cannot.
func readJUnit(c gate.Check, exit wire.Exit) (_ *testreport.Report, problem string) {
	if exit.OutputProblem != "" {
		return nil, fmt.Sprintf("cannot read %s: %s", c.JUnit, exit.OutputProblem)
	}
	if len(exit.Outputs) == 0 {
		return nil, ""
	}
	reports := make([]testreport.Report, len(exit.Outputs))
	for i, file := range exit.Outputs {
		var err error
		if reports[i], err = testreport.ReadJUnit(file.Data); err != nil {
			return nil, fmt.Sprintf("%s is not a JUnit report: %v", file.Path, err)
		}
	}
	return new(testreport.Join(reports...)), ""
}

// keepReports puts a step's reports in the evidence, in a folder that is named
// like its log. They are masked only now, because a mask could break their XML.
func (x *rooms) keepReports(step *record.Step, reports []gate.File) error {
	dir := path.Join(receipt.DirReports, strings.TrimSuffix(path.Base(step.Log), ".log"))
	for _, report := range reports {
		// The name comes from the room, and must not lead out of the folder.
		out, err := x.evidence.Create(path.Join(dir, path.Clean("/"+strings.ToValidUTF8(x.mask.String(report.Path), "_"))))
		if err != nil {
			return err
		}
		masked := x.mask.Writer(out)
		_, err = bytes.NewReader(report.Data).WriteTo(masked)
		if err := errors.Join(err, masked.Close(), out.Close()); err != nil {
			return err
		}
	}
	return nil
}
