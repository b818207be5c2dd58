// Package attest describes a gate's verdict as an in-toto statement, which other
// tools can sign and check.
package attest

import (
	"maps"
	"path/filepath"
	"slices"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// These name the two specifications that a statement follows.
const (
	statementType = "https://in-toto.io/Statement/v1"
	predicateType = "https://in-toto.io/attestation/test-result/v0.1"
)

// Statement says how the checks ended on one tree.
type Statement struct {
	Type          string     `json:"_type"`
	Subject       []Resource `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     TestResult `json:"predicate"`
}

// TestResult is in-toto's test-result predicate.
type TestResult struct {
	Result        string     `json:"result"` // PASSED or FAILED
	Configuration []Resource `json:"configuration"`
	PassedTests   []string   `json:"passedTests"`
	WarnedTests   []string   `json:"warnedTests"`
	FailedTests   []string   `json:"failedTests"`
}

// Resource is in-toto's resource descriptor.
type Resource struct {
	Name        string `json:"name"`
	Digest      Digest `json:"digest"`
	Annotations *Run   `json:"annotations,omitempty"`
}

// Digest identifies a resource in one of these ways.
type Digest struct {
	GitTree   string `json:"gitTree,omitempty"`
	GitCommit string `json:"gitCommit,omitempty"`
	SHA256    string `json:"sha256,omitempty"`
}

// Run is what a policy may want to know without having the receipt.
type Run struct {
	ID      string          `json:"run"`
	Gate    string          `json:"gate"`
	Proof   []receipt.Proof `json:"proof"`
	Version string          `json:"version"`
}

// Of returns the statement for a PASS or a FAIL that has been verified.
func Of(rec *evidence.Record) (*Statement, error) {
	tree, err := rec.ProvedTree()
	if err != nil {
		return nil, err
	}
	g, err := rec.Gate()
	if err != nil {
		return nil, err
	}
	predicate := outcomes(rec.Result)
	predicate.Configuration = configuration(rec, g)
	return &Statement{
		Type:          statementType,
		Subject:       []Resource{{Name: "tree", Digest: Digest{GitTree: tree}}},
		PredicateType: predicateType,
		Predicate:     predicate,
	}, nil
}

// outcomes names checks and not single tests, so that a statement can be shown
// to someone who must not learn of the hidden ones.
func outcomes(r *receipt.Result) TestResult {
	t := TestResult{Result: "FAILED", PassedTests: []string{}, WarnedTests: []string{}, FailedTests: []string{}}
	if r.Verdict == gate.Pass {
		t.Result = "PASSED"
	}
	for _, c := range r.Checks {
		switch c.Outcome {
		case receipt.CheckPassed:
			t.PassedTests = append(t.PassedTests, c.Name)
		case receipt.CheckFailed, receipt.CheckFlaky:
			t.FailedTests = append(t.FailedTests, c.Name)
		default: // it did not run
		}
	}
	// A change can pass every check and still fail. A policy that only asks for an empty list must see that.
	for _, reason := range r.Reasons {
		if name := "reason:" + string(reason.Code); !slices.Contains(t.FailedTests, name) {
			t.FailedTests = append(t.FailedTests, name)
		}
	}
	return t
}

func configuration(rec *evidence.Record, g *gate.Gate) []Resource {
	r := rec.Result
	all := []Resource{
		{Name: filepath.Base(g.Config.Path), Digest: Digest{SHA256: r.Inputs.ConfigSHA256}},
		{Name: "base", Digest: Digest{GitCommit: r.Inputs.SHA}},
		{
			Name: receipt.FileReceipt, Digest: Digest{SHA256: rec.ReceiptSHA256()},
			Annotations: &Run{ID: r.Run, Gate: r.Gate, Proof: r.Receipt().Proof, Version: r.Version},
		},
	}
	for _, name := range slices.Sorted(maps.Keys(r.Inputs.Files)) {
		all = append(all, Resource{Name: name, Digest: Digest{SHA256: r.Inputs.Files[name]}})
	}
	return all
}
