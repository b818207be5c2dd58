package view

import (
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// layer is one part of what a PASS may rest on.
type layer struct {
	Name    receipt.Proof
	Held    bool
	Meaning string
}

// layers explains the strength of a PASS, from the weakest layer to the
// strongest. A receipt that records no proof has none.
func layers(r *receipt.Result) []layer {
	if r.Verdict != gate.Pass || len(r.Proof) == 0 {
		return nil
	}
	tests := "Each test was judged by itself, from test files that the change could not touch."
	if r.Patch == nil {
		tests = "Each test was judged by itself."
	}
	var all []layer
	add := func(name receipt.Proof, held, missing string) {
		if slices.Contains(r.Proof, name) {
			all = append(all, layer{name, true, held})
		} else if r.Patch != nil { // with no change, there is nothing that could cheat
			all = append(all, layer{name, false, missing})
		}
	}
	add(receipt.ProofExitCode, "Each command ended as it should.", "Exit codes did not decide the verdict.")
	add(receipt.ProofTests, tests, "Single tests were not judged, so a change that skips or edits them could pass.")
	add(receipt.ProofCanary, "A failure that was planted on purpose was reported, so the tests can still fail.",
		"No planted failure showed that the tests can still fail.")
	add(receipt.ProofHidden, "Tests that were kept from the agent passed too.", "Without hidden tests, code that fits only the visible ones could pass.")
	return all
}

// proofNames lists the layers that held, as verify --proof names them.
func proofNames(r *receipt.Result) string {
	var names []string
	for _, l := range layers(r) {
		if l.Held {
			names = append(names, string(l.Name))
		}
	}
	if slices.Equal(names, []string{string(receipt.ProofExitCode)}) {
		return "exit_code only"
	}
	return strings.Join(names, " + ")
}

func (p *printer) proof(r *receipt.Result) {
	var rows [][]span
	for _, l := range layers(r) {
		if l.Held {
			rows = append(rows, []span{mark(true), plain.of(string(l.Name)), plain.of(l.Meaning)})
		} else {
			rows = append(rows, []span{dim.of("–"), dim.of(string(l.Name)), dim.of(l.Meaning)})
		}
	}
	if len(rows) > 0 {
		p.line()
		p.table("  ", rows)
	}
}
