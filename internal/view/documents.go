package view

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/text"
)

// This file has what validate, plan and show print for programs. Fields may be
// added to these documents, but never renamed or removed.

const documentFormat = 1

// validity is how reading a gate file went.
type validity struct {
	Format       int                   `json:"format"`
	Valid        bool                  `json:"valid"`
	ErrorCount   int                   `json:"error_count"`
	WarningCount int                   `json:"warning_count"`
	Diagnostics  hclconfig.Diagnostics `json:"diagnostics"`
}

func validityOf(file *hclconfig.File, err error) validity {
	v := validity{Format: documentFormat, Valid: err == nil, Diagnostics: hclconfig.Diagnostics{}}
	if file != nil {
		v.Diagnostics = append(v.Diagnostics, file.Warnings...)
	}
	if found, ok := errors.AsType[hclconfig.Diagnostics](err); ok {
		v.Diagnostics = append(v.Diagnostics, found...)
	} else if err != nil {
		reason := gate.ReasonOf(err, gate.BadConfig)
		v.Diagnostics = append(v.Diagnostics, hclconfig.Diagnostic{Severity: hclconfig.Error, Summary: reason.Message, Detail: reason.Hint})
	}
	for _, d := range v.Diagnostics {
		if d.Severity == hclconfig.Error {
			v.ErrorCount++
		} else {
			v.WarningCount++
		}
	}
	return v
}

// ValidatedJSON prints a gate file's diagnostics and the names of its gates.
// The file is nil if err kept it from loading.
func ValidatedJSON(w io.Writer, file *hclconfig.File, err error) error {
	names := []string{}
	if file != nil {
		for _, g := range file.Gates {
			names = append(names, g.Name)
		}
	}
	return printDocument(w, nil, struct {
		validity
		Gates []string `json:"gates"`
	}{validityOf(file, err), names})
}

type plannedGate struct {
	Name      string             `json:"name"`
	SHA       string             `json:"sha"`
	Dir       string             `json:"dir"`
	FileCount int                `json:"file_count"`
	Files     []string           `json:"files,omitempty"`
	Host      receipt.HostFacts  `json:"host"`
	Patch     *gate.PatchSummary `json:"patch,omitempty"`
	Steps     []string           `json:"steps"`
	Warnings  []gate.Reason      `json:"warnings"`
	Problems  []gate.Reason      `json:"problems"`
	Gate      *gate.Gate         `json:"gate"`
}

// PlansJSON prints what apply would do, or the error that kept plan from finding out.
func PlansJSON(w io.Writer, file *hclconfig.File, plans []plan.Preview, files bool, err error) error {
	gates := []plannedGate{}
	for _, p := range plans {
		g := plannedGate{
			Name: p.Gate.Name, SHA: p.SHA, Dir: p.Dir, FileCount: len(p.Files), Host: p.Host, Patch: p.Patch,
			Steps: neverNil(plannedSteps(p.Gate)), Warnings: neverNil(p.Warnings), Problems: neverNil(p.Problems), Gate: publicGate(p.Gate),
		}
		if files {
			g.Files = p.Files
		}
		gates = append(gates, g)
	}
	var mask *redact.Masker
	if file != nil {
		mask = file.Mask
	}
	return printDocument(w, mask, struct {
		validity
		Gates []plannedGate `json:"gates"`
	}{validityOf(file, err), gates})
}

// publicGate is gate.json with a digest in place of each hidden patch.
func publicGate(g *gate.Gate) *gate.Gate {
	public := evidence.Recorded(g)
	public.Checks = slices.Clone(g.Checks)
	for i, c := range public.Checks {
		if c.Tests != nil && c.Tests.HiddenPatch != "" {
			tests := *c.Tests
			tests.HiddenPatch = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(tests.HiddenPatch)))
			public.Checks[i].Tests = &tests
		}
	}
	return public
}

type shownGate struct {
	Name     string          `json:"name"`
	Evidence string          `json:"evidence"`
	Running  bool            `json:"running"`
	Receipt  *receipt.Result `json:"receipt"`
}

// ShownJSON prints the receipts of the newest run among records.
func ShownJSON(w io.Writer, records []*evidence.Record) error {
	run := evidence.Newest(records).Run
	var gates []shownGate
	for _, rec := range records {
		if rec.Result.Run == run {
			gates = append(gates, shownGate{Name: rec.Result.Gate, Evidence: rec.Dir, Running: rec.Running, Receipt: rec.Result.Receipt()})
		}
	}
	return printDocument(w, nil, struct {
		Format int         `json:"format"`
		Run    string      `json:"run"`
		Gates  []shownGate `json:"gates"`
	}{documentFormat, run, gates})
}

func printDocument[T any](w io.Writer, mask *redact.Masker, document T) error {
	data, err := json.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, text.InertJSON(mask.JSON(string(data)))+"\n")
	}
	return err
}
