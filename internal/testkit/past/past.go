// Package past writes the evidence of runs that never happened, for the tests
// and the benchmark of history.
package past

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// Run is one gate's evidence: its receipt, and the results of its block "unit".
type Run struct {
	receipt.Result
	Tests []receipt.TestResult
}

func hash(parts ...string) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, parts))) }

// New returns an agent's PASS on a cloud host, with all that a real one's receipt
// holds. The agent fixed the first of n tests. Runs of one gate have the same inputs and tree.
func New(name string, night, n int) *Run {
	started := time.Date(2026, 9, 1+night, 2, 17, 0, 0, time.UTC)
	r := &Run{Result: receipt.Result{
		Version: "0.1.0", Run: started.Format("20060102-150405") + "-7f3a9c", Gate: name, Verdict: gate.Pass, Proof: receipt.Proofs()[:3],
		Started: started, Ended: started.Add(5 * time.Minute),
		Inputs: receipt.Inputs{
			SHA: hash("commit")[:40], TaskSHA256: hash("task"), ConfigSHA256: hash("config"),
			Variables: map[string]gate.Variable{"model": {Value: json.RawMessage(`"a-model"`), Source: "default"}},
			Files:     map[string]string{"ticket/gate.hcl": hash("module"), "tickets/task.md": hash("task")},
		},
		Proved: &receipt.Proved{Tree: hash("tree")[:40]},
		Host: receipt.HostFacts{
			Provider: "hetzner", Isolation: gate.VM, User: "gk-7f3a9c-1", Name: "gatekeeper-7f3a9c-1", ID: "4711", Address: "192.0.2.1",
			Arch: "amd64", Type: "cx33", Location: "fsn1", Image: "debian-13", Price: &receipt.Price{Currency: "EUR", Hourly: 0.0096, AtMost: 0.0192},
		},
		Cost:     receipt.Cost{Model: &receipt.ModelCost{Amount: 0.25}, Host: &receipt.HostCost{Amount: 0.0096, Currency: "EUR", Seconds: 340}},
		Patch:    &gate.PatchSummary{Paths: []string{"src/app/orders.py", "src/app/totals.py"}, LinesAdded: 14, LinesDeleted: 3},
		Trace:    &gate.TraceSummary{Steps: 23, Tokens: 412000},
		Teardown: receipt.Teardown{Confirmed: true},
		Files:    map[string]string{},
	}}
	for i := range n {
		name := fmt.Sprintf("test_%d", i)
		r.Tests = append(r.Tests, receipt.TestResult{
			ID: "tests.test_orders." + name, Class: "tests.test_orders", Name: name, File: "tests/test_orders.py",
			Before: receipt.TestPassed, After: receipt.TestPassed, Seconds: 0.012,
		})
	}
	r.Tests[0].Before = receipt.TestFailed
	r.Checks = []receipt.CheckResult{{Name: "unit", Log: "logs/proof-check-unit.log"}, {Name: "lint", Outcome: receipt.CheckPassed, Log: "logs/proof-check-lint.log"}}
	for i, kind := range []gate.Kind{gate.KindSetup, gate.KindBefore, gate.KindSetup, gate.KindAgent, gate.KindSetup, gate.KindCheck, gate.KindCanary, gate.KindCheck} {
		log := fmt.Sprintf("logs/%02d-proof-%s-unit.log", i, kind)
		r.Steps = append(r.Steps, receipt.Step{Room: gate.ProofRoom, Kind: kind, Name: "unit", Started: started.Add(123456789), Seconds: 12.345, Log: log, CPUSeconds: 9.87, PeakMemory: 123456789})
		r.Files[log] = hash(log)
	}
	for _, file := range []string{
		receipt.FileGate, receipt.FileText, receipt.FileTask, receipt.FilePatch, receipt.FileTrace, receipt.FileNetwork, receipt.FileSteps, receipt.FileSent,
		receipt.FileAgentFingerprint, receipt.FileProofFingerprint, receipt.FileJUnit, receipt.FileSummary, receipt.FileReport, receipt.FileTests("unit"),
	} {
		r.Files[file] = hash(file)
	}
	for _, code := range []gate.Code{gate.PathNotAllowed, gate.PathForbidden, gate.NoChange, gate.NoTrace, gate.IdentityFile, gate.BannedCommand, gate.ServerLeft, gate.SandboxPath} {
		r.Rules = append(r.Rules, receipt.Rule{Name: string(code), Code: code, Passed: true})
	}
	for _, what := range []string{"userdel", "delete server", "delete firewall", "delete ssh key"} {
		r.Teardown.Actions = append(r.Teardown.Actions, receipt.Action{What: what, OK: true, Detail: "gatekeeper-7f3a9c-1 (id 4711) is gone"})
	}
	return r
}

// Write judges the run by its tests and reasons, writes it below root, and returns its folder.
func (r *Run) Write(t testing.TB, root string) string {
	t.Helper()
	unit := &r.Checks[0]
	unit.Outcome = receipt.CheckPassed
	unit.Tests = &receipt.TestSummary{Framework: "pytest"}
	for _, test := range r.Tests {
		if test.After == receipt.TestPassed {
			unit.Tests.Passed++
			if test.Before == receipt.TestFailed {
				unit.Tests.Fixed = append(unit.Tests.Fixed, test.ID)
			}
			continue
		}
		unit.Tests.Failed++
		unit.Outcome = receipt.CheckFailed
		unit.Detail += test.ID + " failed. "
		if test.Before == receipt.TestPassed {
			unit.Tests.Broken = append(unit.Tests.Broken, test.ID)
		}
	}
	if unit.Outcome == receipt.CheckFailed && len(r.Reasons) == 0 {
		r.Reasons = append(r.Reasons, gate.Reasonf(gate.CheckFailed, "%s", unit.Detail))
	}
	r.Verdict = gate.VerdictOf(r.Reasons)

	dir := filepath.Join(root, r.Run, r.Gate)
	encoded, err := json.MarshalIndent(r.Receipt(), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	testkit.Write(t, dir, receipt.FileReceipt, string(encoded))
	if encoded, err = json.Marshal(receipt.TestResults{Name: "unit", Framework: "pytest", Tests: r.Tests}); err != nil {
		t.Fatal(err)
	}
	testkit.Write(t, dir, receipt.FileTests("unit"), string(encoded))
	return dir
}

// Nights writes a team's history of gates with n tests each. The commit changes
// every third night, and the patch every night. About one run in six fails, and
// one in twenty is blocked. In one of fifty, a flaky test fails on the untouched commit.
func Nights(t testing.TB, root string, gates, nights, n int) {
	random := rand.New(rand.NewPCG(1, 2))
	for night := range nights {
		for i := range gates {
			r := New(fmt.Sprintf("tickets.%d.fix", 101+i), night, n)
			r.Inputs.SHA = hash(fmt.Sprint(night / 3))[:40]
			r.Proved.Tree = hash(r.Run, r.Gate)[:40]
			effort := 0.4 + random.Float64()*float64(1+i%3)
			r.Ended = r.Started.Add(time.Duration(effort * float64(4*time.Minute)))
			r.Cost.Model.Amount = effort * 0.31
			switch luck := random.IntN(100); {
			case luck < 16:
				r.Tests[0].After = receipt.TestFailed
			case luck < 21:
				r.Reasons = []gate.Reason{gate.Reasonf(gate.BadModel, "the model's endpoint answered 529")}
			case luck < 23:
				r.Tests[1].Before = receipt.TestFailed
			}
			r.Write(t, root)
		}
	}
}
