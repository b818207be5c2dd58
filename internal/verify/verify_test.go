package verify

import (
	"strings"
	"testing"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// problemsOf writes a passing gate's evidence, as edit leaves it, and verifies it.
func problemsOf(t *testing.T, want Demands, edit func(*gate.Gate, *receipt.Result)) string {
	t.Helper()
	proof := []receipt.Proof{receipt.ProofExitCode, receipt.ProofTests}
	g := &gate.Gate{Name: "g", Checks: []gate.Check{{Command: gate.Command{Name: "lint"}}, {Command: gate.Command{Name: "unit"}, Tests: &gate.Tests{}}}}
	r := &receipt.Result{
		Gate: "g", Verdict: gate.Pass, Proof: proof, Proved: &receipt.Proved{Tree: "abc"}, Teardown: receipt.Teardown{Confirmed: true},
		Steps: []receipt.Step{{Kind: gate.KindCheck, Name: "lint"}, {Kind: gate.KindCheck, Name: "unit", ExitCode: 1}},
		Checks: []receipt.CheckResult{
			{Name: "lint", Outcome: receipt.CheckPassed},
			{Name: "unit", Outcome: receipt.CheckPassed, ExitCode: 1, Tests: &receipt.TestSummary{Proof: proof}},
		},
	}
	edit(g, r)
	folder, err := evidence.Begin(t.TempDir(), g, r)
	if err == nil {
		err = folder.Finish(g, r, nil, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	report, err := Folder(folder.Path(), want)
	if err != nil {
		t.Fatal(err)
	}
	problems := strings.Join(report.Gates[0].Problems, "\n")
	if report.OK() != (problems == "") {
		t.Errorf("OK is %t, with the problems %q", report.OK(), problems)
	}
	return problems
}

func ending(verdict gate.Verdict, code gate.Code) func(*gate.Gate, *receipt.Result) {
	return func(_ *gate.Gate, r *receipt.Result) {
		r.Verdict = verdict
		r.Proof = nil
		r.Reasons = []gate.Reason{{Code: code}}
	}
}

func TestAVerdictMustFollowFromItsReceipt(t *testing.T) {
	for want, edit := range map[string]func(*gate.Gate, *receipt.Result){
		"its reasons make it fail":    ending(gate.Pass, gate.CheckFailed),
		"its reasons make it blocked": ending(gate.Pass, "of_a_newer_version"),
		"verdict blocked does not":    ending(gate.Blocked, gate.CheckFailed),
		"verdict fail does not":       ending(gate.Fail, gate.BadHost),
		"gives no reason":             func(_ *gate.Gate, r *receipt.Result) { r.Verdict = gate.Fail },
		`the outcome "failed"`:        func(_ *gate.Gate, r *receipt.Result) { r.Checks[0].Outcome = receipt.CheckFailed },
		`the outcome "skipped"`:       func(_ *gate.Gate, r *receipt.Result) { r.Checks[0].Outcome = receipt.CheckSkipped },
		"not those of gate.json":      func(_ *gate.Gate, r *receipt.Result) { r.Checks = r.Checks[1:] },
		"no step ran":                 func(_ *gate.Gate, r *receipt.Result) { r.Steps = nil },
		`check "lint" failed`:         func(_ *gate.Gate, r *receipt.Result) { r.Steps[0].ExitCode = 1 },
		"did not pass":                func(_ *gate.Gate, r *receipt.Result) { r.Rules = []receipt.Rule{{}} },
		"has no results":              func(_ *gate.Gate, r *receipt.Result) { r.Checks[1].Tests = nil },
		`the proof "hidden"`:          func(_ *gate.Gate, r *receipt.Result) { r.Proof = []receipt.Proof{receipt.ProofHidden} },
		"no check passed":             func(g *gate.Gate, r *receipt.Result) { g.Checks, r.Checks = nil, nil },
	} {
		if got := problemsOf(t, Demands{}, edit); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, edit := range []func(*gate.Gate, *receipt.Result){ending(gate.Fail, gate.CheckFailed), ending(gate.Blocked, gate.BadHost), ending(gate.Fail, "of_a_newer_version")} {
		if got := problemsOf(t, Demands{}, edit); got != "" {
			t.Error(got)
		}
	}
}

func TestEvidenceMeetsNoDemandThatItIsSilentAbout(t *testing.T) {
	unchanged := func(*gate.Gate, *receipt.Result) {}
	tree := Demands{Tree: "abc", Proof: []receipt.Proof{receipt.ProofTests}}
	if got := problemsOf(t, tree, unchanged); got != "" {
		t.Error(got)
	}
	for want, got := range map[string]string{
		"has the tree def":        problemsOf(t, Demands{Tree: "def"}, unchanged),
		"lacks canary":            problemsOf(t, Demands{Proof: []receipt.Proof{receipt.ProofCanary}}, unchanged),
		"does not say which tree": problemsOf(t, tree, func(_ *gate.Gate, r *receipt.Result) { r.Proved = nil }),
		"is fail, not pass":       problemsOf(t, Demands{Tree: "abc"}, ending(gate.Fail, gate.CheckFailed)),
		"which values":            strings.Join(variableDifferences(nil, map[string]gate.Variable{"max": {}}), ""),
		"what was in the files":   strings.Join(fileDifferences(nil, map[string]string{"task.md": "0"}), ""),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
