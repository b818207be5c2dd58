// Package framework knows each test framework: its usual files, how to get the
// result of every test out of a project's own command, and how to plant a canary.
//
// It only makes scripts and files, and reads what comes back. It runs nothing.
package framework

import (
	"io"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

// Framework is one test framework. Every path is from the repository's root.
type Framework interface {
	// Usual returns the defaults of a tests block.
	Usual() Usual
	// Prepare wraps the project's command so that it reports every test.
	Prepare(Run) Prepared
	// Read turns the files that a prepared run left into a report. The error
	// says why there is no whole report. It wraps [fs.ErrNotExist] when the
	// framework never started, and may come with the part that could be read.
	Read(run Run, outputs []gate.File, sources Sources) (testreport.Report, error)
	// Declared returns the tests that must run once a file or package, which
	// failed to load before, loads. It leaves out those that their source or the
	// command leaves out; after is the report of the later run.
	Declared(failure testreport.Test, after testreport.Report, sources Sources) ([]testreport.Test, error)
	// Plant makes a canary inside the first of the candidates that can hold
	// one, or else beside one. The error says why none can be planted.
	Plant(candidates []testreport.Test, sources Sources, token string) (Canary, error)
}

// Usual holds a framework's defaults.
type Usual struct {
	Run   string
	Paths []string // globs of its test, fixture and runner-config files
	Help  string   // what a command must do for gatekeeper to get results from it
}

// Run describes one run of a project's test command.
type Run struct {
	Script  string            // the project's own command, for bash -e -o pipefail
	Top     string            // the checkout, as the room sees it
	Dir     string            // where the command starts, from the checkout
	Scratch string            // a new, writable folder outside the checkout, as the room sees it
	Only    []testreport.Test // if set, the other tests need not run
	Planted []testreport.Test // the tests that hold a canary, if any do
}

// OutputDir is the folder in [Run.Scratch] whose files are given to [Framework.Read],
// with paths from that folder. It exists when the script starts.
const OutputDir = "out"

// Prepared is a run that is ready to start.
type Prepared struct {
	Script string
	Files  []gate.File // to write before it starts, with paths from [Run.Scratch]
	// Log, if set, makes the script's output readable on its way to the log.
	Log func(io.Writer) io.WriteCloser
}

// Sources are the files of the checkout as the tests are run with them.
type Sources interface {
	Paths() []string // sorted
	Read(paths []string) ([]gate.File, error)
}

// Canary is a planted failure.
type Canary struct {
	Test  testreport.Test   // the candidate that it is inside or beside
	Files []gate.File       // to write into the checkout for the canary's run
	Only  []testreport.Test // what that run may be narrowed to
	// Mark is in the message of a failed test only if every form of assertion
	// failed as it should. No planted file spells it out.
	Mark string
}
