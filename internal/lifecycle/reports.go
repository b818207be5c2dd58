package lifecycle

import (
	"fmt"
	"html"
	"path"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testreport"
)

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

// keepReports puts a step's reports in the evidence, in a folder that is named like its log.
func (x *rooms) keepReports(step *record.Step, reports []gate.File) error {
	dir := receipt.DirReportsOf(step.Log)
	for _, report := range reports {
		// The name comes from the room, and must not lead out of the folder.
		name := path.Clean("/" + strings.ToValidUTF8(x.mask.String(report.Path), "_"))
		if err := x.write(path.Join(dir, name), strings.NewReader(x.maskReport(string(report.Data)))); err != nil {
			return err
		}
	}
	return nil
}

// maskReport masks a report that has already been read, since a mask could break
// its XML. A secret may also be written with XML's escapes or in UTF-16, where no
// mask finds it. Such a report is withheld.
func (r *recorder) maskReport(report string) string {
	if r.mask == nil {
		return report
	}
	masked := r.mask.String(report)
	if plain := html.UnescapeString(strings.ReplaceAll(masked, "\x00", "")); r.mask.String(plain) != plain {
		return "<!-- gatekeeper withheld this report, because it holds a secret. -->\n"
	}
	return masked
}
