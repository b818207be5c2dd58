// Package record is the plain account of one gate's run: what happened, with no
// opinion on it. The lifecycle writes a record, and the verdict is drawn from it.
//
// A record is only data, so it can be written as JSON and read back. Its texts
// are not masked. Whatever is missing from it did not happen.
package record

import (
	"slices"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testreport"
)

// Record is one attempt of one gate.
type Record struct {
	RunFrozen bool
	Source    *Source
	Patch     *Patch // nil until the change is known, and in a gate with none
	Rooms     []*Room
	Agent     *Agent
	Network   *Network // set once every connection is in the evidence
	// Offline is how much of the wall clock passed while the connection to the host was down.
	Offline time.Duration
	// Errors are what kept a part of the run from reaching its own end, such as
	// a lost connection or the wall clock.
	Errors []gate.Reason

	Earlier     []receipt.FailedAttempt
	Spent       gate.Usage // what the agent has used of the model so far, in every attempt and every run
	SharesClock bool       // an earlier attempt has used a part of the wall clock
	Kept        *Work      // the agent's work, if it was taken over from an earlier run
}

// Attempt returns the number of this attempt, from 1.
func (r *Record) Attempt() int { return len(r.Earlier) + 1 }

// Source is the commit that was sent.
type Source struct {
	SHA       string
	Protected []string          // the gate file and what it reads, as paths in the repository
	Hidden    map[string]Hidden // by tests block
}

// Hidden lists the files of a tests block that the agent does not get, sorted.
type Hidden struct {
	Files   []string // of the commit
	Patched []string // by hidden_patch
	Added   []string // those of Patched that the commit lacks
}

// Patch is the change under test.
type Patch struct {
	gate.PatchSummary
	Tree       string   // of the commit with the patch
	Written    []string // the paths that are added or changed, not deleted
	Unportable []string // changed paths that a patch cannot carry
	Secrets    []string // the names of the secrets that it holds
	Saved      bool     // patch.diff is in the evidence
}

// Room is a room that was opened.
type Room struct {
	ID          string   // of the planned room
	Applied     []string // the paths of the patch that were applied to it
	Steps       []Step
	Fingerprint map[string]string // nil when none was taken
	Canaries    map[string]Canary // by tests block
	Closed      bool              // it lasted until it was closed, and reported every connection
}

// Step is a command that was started in a room.
type Step struct {
	receipt.Step
	Finished bool // it came to its own end, and its log was written

	OutOfMemory bool
	DiskFull    bool
	Unrouted    bool // it tried to leave the room without the proxy
	Unreachable []gate.Connection
	// Offline is how long the connection to the host was down, if the step may
	// have had to wait for it: to reach its model, or to print more.
	Offline time.Duration

	Changed []string // pinned or forbidden files whose content it changed
	Touched []string // those that it wrote to, even if it put them back

	Cache *CacheUse // set for a setup that ran in the cache room, now or earlier

	Report        *testreport.Report // nil when it wrote none, or none that could be read whole
	ReportProblem string             // why its report could not be read whole
	// Declared lists the tests that are written in files which did not load
	// before the change.
	Declared []testreport.Test
}

// CacheUse is how a room came by the result of a setup that has a cache.
type CacheUse struct {
	Patched bool // the setup ran on the room's own patch
	Copied  bool // the room got its whole copy of what the setup wrote
}

// Canary is a failure that was planted in a test, or why none could be.
type Canary struct {
	Mark     string // what the run must report
	File     string
	Problem  string
	Unsteady bool // the problem is that its test did not pass a second time
}

// Agent is what was seen of the agent beyond its step.
type Agent struct {
	Trace        gate.TraceFacts
	Usage        gate.Usage    // of its calls to the model
	Listeners    []int         // ports on which it left a process listening
	Stops        []gate.Reason // the limits and rules for which it was stopped
	ModelTrouble *gate.Reason  // why the model did not serve its last call
}

// Network lists the hosts that the rooms tried to reach, sorted and without ports.
type Network struct{ Allowed, Denied []string }

// Changed returns the paths that the patch touches.
func (r *Record) Changed() []string {
	if r.Patch == nil {
		return nil
	}
	return r.Patch.Paths
}

// Room returns the room with this id, or an empty one if it was never opened.
func (r *Record) Room(id string) *Room {
	if i := slices.IndexFunc(r.Rooms, func(room *Room) bool { return room.ID == id }); i >= 0 {
		return r.Rooms[i]
	}
	return &Room{}
}

// Runs returns the steps of this kind and name that finished.
func (r *Room) Runs(kind gate.Kind, name string) []Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s Step) bool { return !s.Finished || s.Kind != kind || s.Name != name })
}

// Last returns the room's last step, or a zero step.
func (r *Room) Last() Step {
	if len(r.Steps) == 0 {
		return Step{}
	}
	return r.Steps[len(r.Steps)-1]
}

// Succeeded reports whether the step ended by itself with the exit code 0, within its limits.
func (s Step) Succeeded() bool {
	return s.Finished && s.ExitCode == 0 && !s.TimedOut && !s.Stopped && s.PassedLimit == ""
}
