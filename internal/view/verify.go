package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
	"gatekeeper/internal/verify"
)

// maxProblems is how many of one folder's problems are printed for people.
const maxProblems = 100

// Verified prints the outcome of verify.
func Verified(w io.Writer, report *verify.Report, opts Options) {
	p := &printer{w: w, color: opts.Color}
	for _, f := range report.Gates {
		if len(f.Problems) > 0 {
			p.notVerified(f.Dir, f.Problems)
			continue
		}
		r := f.Result
		p.line(bold.of("VERIFIED"), plain.of("  "+nearby(f.Dir)))
		p.line(plain.f("  gate %s: ", r.Gate), verdictSpan(r.Verdict), plain.f(" on commit %s, teardown %s", r.Inputs.SHA, teardownWord(r)))
		p.block(plain.of("  its proof: "), plain, proofNames(r))
		if r.Proved != nil {
			p.line(plain.f("  its checks ran on the tree %s", r.Proved.Tree))
		}
		p.line(plain.f("  its gate file had the SHA-256 %s", r.Inputs.ConfigSHA256))
		p.block(plain.of("  its gate file came from "), plain, configSource(r.Inputs.ConfigRef, r.Inputs.ConfigCommit))
		p.block(plain.of("  it proved the change that apply got from "), plain, cmp.Or(r.Inputs.Ref, r.Inputs.Patch))
		p.line(plain.f("  %s match the receipt, and there is no other", count(len(r.Files), "file")))
		p.block(plain.of("  signed by "), plain, f.Author)
		for _, w := range r.Warnings {
			p.block(yellow.of("  it warned: "), plain, w.Message)
		}
	}
	if len(report.Problems) > 0 {
		p.notVerified(report.Dir, report.Problems)
	}
	for _, note := range report.Notes {
		p.block(yellow.of("note: "), plain, note)
	}
}

// configSource describes the commit of --config-ref. It is empty if there is none.
func configSource(ref, commit string) string {
	if commit == "" {
		return ""
	}
	return fmt.Sprintf("commit %s (%s)", commit, ref)
}

func (p *printer) notVerified(dir string, problems []string) {
	p.line((bold + ";" + red).of("NOT VERIFIED"), plain.of("  "+nearby(dir)))
	listed, more := first(problems, maxProblems)
	for _, problem := range listed {
		p.block(red.of("  ✗ "), plain, problem)
	}
	if more > 0 {
		p.line(dim.f("  and %d more, which verify --json lists", more))
	}
}

type verifiedJSON struct {
	Verified bool           `json:"verified"`
	Gates    []verifiedGate `json:"gates"`
	Problems []string       `json:"problems"`
	Notes    []string       `json:"notes"`
}

type verifiedGate struct {
	Gate     string          `json:"gate"`
	Evidence string          `json:"evidence"`
	Verified bool            `json:"verified"`
	Problems []string        `json:"problems"`
	Author   string          `json:"author,omitempty"`
	Verdict  gate.Verdict    `json:"verdict"`
	Proof    []receipt.Proof `json:"proof"`
	SHA      string          `json:"sha"`
	Tree     string          `json:"tree,omitempty"`
}

// VerifiedJSON prints the outcome of verify for programs.
func VerifiedJSON(w io.Writer, report *verify.Report) error {
	out := verifiedJSON{Verified: report.OK(), Gates: []verifiedGate{}, Problems: neverNil(report.Problems), Notes: neverNil(report.Notes)}
	for _, f := range report.Gates {
		r := f.Result
		g := verifiedGate{
			Gate: r.Gate, Evidence: f.Dir, Verified: len(f.Problems) == 0, Problems: neverNil(f.Problems),
			Author: f.Author, Verdict: r.Verdict, Proof: neverNil(r.Proof), SHA: r.Inputs.SHA,
		}
		if r.Proved != nil {
			g.Tree = r.Proved.Tree
		}
		out.Gates = append(out.Gates, g)
	}
	data, err := json.MarshalIndent(out, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, text.InertJSON(string(data))+"\n")
	}
	return err
}

func neverNil[T any](s []T) []T { return append([]T{}, s...) }
