package receipt

import (
	"path"

	"gatekeeper/internal/gate"
)

// Proof names one layer of what a PASS rests on.
type Proof string

// The layers of proof, from the weakest to the strongest.
const (
	ProofExitCode Proof = "exit_code" // the command's exit code was as it should be
	ProofTests    Proof = "tests"     // each test's result was judged, with pinned test files
	ProofCanary   Proof = "canary"    // a planted failure was reported
	ProofHidden   Proof = "hidden"    // tests that the agent never saw ran and held
)

// Proofs returns every layer, from the weakest to the strongest.
func Proofs() []Proof { return []Proof{ProofExitCode, ProofTests, ProofCanary, ProofHidden} }

// TestSummary is what the receipt says of a tests block. The result of every
// test is in the file that [FileTests] names.
type TestSummary struct {
	Framework string `json:"framework"`
	Passed    int    `json:"passed"` // the three counts are of the pinned run
	Failed    int    `json:"failed"`
	Skipped   int    `json:"skipped"`
	gate.TestChanges
	Proof []Proof `json:"proof"` // what held in this block
}

// FileTests returns where the evidence keeps the [TestResults] of a block.
func FileTests(block string) string { return path.Join(DirTests, block+".json") }

// TestResults holds the result of each test of a block, before and after the change.
type TestResults struct {
	Name      string       `json:"name"`
	Framework string       `json:"framework"`
	Tests     []TestResult `json:"tests"`
}

// TestStatus is how a test ended in one run. It is empty when the test was not in that run.
type TestStatus string

// The ways in which a test can end.
const (
	TestPassed  TestStatus = "passed"
	TestFailed  TestStatus = "failed"
	TestSkipped TestStatus = "skipped"
)

// TestResult follows one test through the runs of its block.
type TestResult struct {
	ID       string     `json:"id"`
	Class    string     `json:"classname"`
	Name     string     `json:"name"`
	File     string     `json:"file,omitempty"`
	Hidden   bool       `json:"hidden,omitempty"`
	Before   TestStatus `json:"before,omitempty"`   // on the untouched commit
	After    TestStatus `json:"after,omitempty"`    // on the change, with pinned files
	Merged   TestStatus `json:"merged,omitempty"`   // on the patch as it is, if that is another run
	Expected bool       `json:"expected,omitempty"` // must_fail or ignore_old_failures covers its failure
	Message  string     `json:"message,omitempty"`  // of a failure after the change
	Seconds  float64    `json:"seconds,omitempty"`
}
