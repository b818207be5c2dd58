package view

import (
	"io"

	"gatekeeper/internal/receipt"
)

// Verification is what checking a gate's evidence found.
type Verification struct {
	Result   *receipt.Result // nil when the subject is the run's folder as a whole
	Dir      string
	Author   string   // who signed it, when a trusted key proved that
	Problems []string // none when it holds
	Notes    []string
}

// Verified prints the outcome of verify.
func Verified(w io.Writer, all []Verification, opts Options) {
	p := &printer{w: w, color: opts.Color}
	var notes []string
	for _, v := range all {
		notes = append(notes, v.Notes...)
		switch r := v.Result; {
		case len(v.Problems) > 0:
			p.line((bold + ";" + red).of("NOT VERIFIED"), plain.of("  "+nearby(v.Dir)))
			for _, problem := range v.Problems {
				p.block(red.of("  ✗ "), plain, problem)
			}
		case r != nil:
			p.line(bold.of("VERIFIED"), plain.of("  "+nearby(v.Dir)))
			p.line(plain.f("  gate %s: ", r.Gate), verdictSpan(r.Verdict), plain.f(" on commit %s, teardown %s", r.Inputs.SHA, teardownWord(r)))
			p.line(plain.f("  its gate file had the SHA-256 %s", r.Inputs.ConfigSHA256))
			p.line(plain.f("  %s match the receipt, and there is no other", count(len(r.Files), "file")))
			p.block(plain.of("  signed by "), plain, v.Author)
			for _, w := range r.Warnings {
				p.block(yellow.of("  it warned: "), plain, w.Message)
			}
		}
	}
	for _, note := range distinct(notes) {
		p.block(yellow.of("note: "), plain, note)
	}
}
