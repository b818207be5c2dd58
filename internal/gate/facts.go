package gate

import (
	"encoding/json"
	"io"
	"io/fs"
	"time"
)

// Facts are what rules and assertions are judged on.
type Facts struct {
	Patch       PatchFacts
	Trace       TraceFacts
	Checks      []CheckFacts
	Allowed     []string          // hosts that were reached, sorted, without ports
	Denied      []string          // hosts that were refused, likewise
	Listeners   []int             // ports on which the agent left a process listening
	Protected   []string          // the gate file and what it reads, as paths in the repository
	Fingerprint map[string]string // the proof room's
	Evidence    fs.FS             // holds each check's Log
}

// PatchFacts describe the change as the controller's own git reads it.
type PatchFacts struct {
	PatchSummary
	Written []string                      // the paths that are added or changed, not deleted
	Open    func() (io.ReadCloser, error) // the diff; nil when there is none
}

// TraceFacts describe both traces of an agent.
type TraceFacts struct {
	TraceSummary
	Present  bool
	Problem  string // why the agent's own trace does not parse, if it does not
	TooLarge bool   // the problem is a size limit, which fails the gate even without require_trace
	Cut      bool   // it went so far past the step limit that its end was not read
	Commands []string
	Banned   []string // a message for each step that ran a banned command
}

// PatchSummary describes the change.
type PatchSummary struct {
	Paths        []string `json:"paths"` // sorted; both ends of a rename
	LinesAdded   int      `json:"lines_added"`
	LinesDeleted int      `json:"lines_deleted"`
	Withheld     bool     `json:"withheld,omitempty"` // it held a secret, so patch.diff is empty
}

// TraceSummary counts what the agent did.
type TraceSummary struct {
	Steps  int `json:"steps"`
	Tokens int `json:"tokens"`
}

// CheckFacts are what an assertion can see of a check.
type CheckFacts struct {
	Name     string
	Ran      bool // it was not skipped
	Passed   bool
	ExitCode int
	Seconds  float64
	Log      string      // within the evidence
	Tests    TestChanges // of a tests block
}

// Witness is who recorded a step of the trace.
type Witness string

// The witnesses.
const (
	ByAgent Witness = "agent" // written to TRACE_PATH
	ByModel Witness = "model" // read from the model's reply by the broker
)

// TraceStep is a line of trace.jsonl.
type TraceStep struct {
	Time   time.Time       `json:"time"`
	Source Witness         `json:"source"`
	Tool   string          `json:"tool"` // empty for a model's reply that called none
	Args   json.RawMessage `json:"args,omitempty"`
	// Text is a program or keystrokes that the call holds in place of a
	// command. It is matched by its words.
	Text   string `json:"text,omitempty"`
	Tokens int    `json:"tokens,omitempty"` // used by the run so far
	Banned string `json:"banned,omitempty"` // the banned_commands entry that it matches
}

// Phase names a list of the network block.
type Phase string

// The phases.
const (
	PhaseSetup Phase = "setup"
	PhaseAgent Phase = "agent"
	PhaseCheck Phase = "check"
)

// Connection is a line of network.jsonl: one attempt to leave a room.
type Connection struct {
	Time    time.Time `json:"time"`
	Room    Room      `json:"room"`
	Phase   Phase     `json:"phase"`
	Host    string    `json:"host"`
	Port    int       `json:"port,omitempty"` // unknown for a direct attempt
	Allowed bool      `json:"allowed"`
	Direct  bool      `json:"direct,omitempty"` // a name looked up without the proxy
	Why     string    `json:"why,omitempty"`    // why it was refused or failed
	Fix     string    `json:"fix,omitempty"`    // the line of gate.hcl that would allow it, where one would
}

// Mode is a file's mode as git records it.
type Mode uint32

// The modes that a patch can carry.
const (
	ModeDeleted    Mode = 0
	ModeFile       Mode = 0o100644
	ModeExecutable Mode = 0o100755
	ModeSymlink    Mode = 0o120000
)

// Change is a path that the agent may have changed, as the runner reports it.
type Change struct {
	Path []byte `json:"path"` // from the repository's root; not always UTF-8
	Mode Mode   `json:"mode"`
	Size int64  `json:"size"`
	Blob string `json:"blob,omitempty"` // git's id for the bytes as they are; empty when too large to hash
	// BySetup marks what is no change of the agent's: the file as setup left it,
	// before the agent changed it too. Blob is empty when its content was not kept.
	BySetup bool `json:"by_setup,omitempty"`
}

// Checkout is one repository to lay out in a room: the root or a submodule.
type Checkout struct {
	Path   string `json:"path"` // "." for the root
	Commit string `json:"commit"`
	Pack   string `json:"pack"` // the file name of its pack, without .pack or .idx

	Shallow []string `json:"shallow,omitempty"` // the commits whose parents are not sent
	Tags    []Tag    `json:"tags,omitempty"`
}
