package gate

import "time"

// Format is the version of the evidence that this build writes.
const Format = 1

// The files of a gate's evidence.
const (
	FileReceipt          = "receipt.json"
	FileSignature        = "receipt.json.sig"
	FileGate             = "gate.json"
	FileText             = "RECEIPT.txt"
	FileTask             = "task.md"
	FilePatch            = "patch.diff"
	FileTrace            = "trace.jsonl"   // a TraceStep a line
	FileNetwork          = "network.jsonl" // a Connection a line
	FileSteps            = "steps.tsv"
	FileSent             = "files.txt" // the paths sent, one a line, Go-quoted where not plain
	FileAgentFingerprint = "fingerprint.agent.txt"
	FileProofFingerprint = "fingerprint.proof.txt"
	FileJUnit            = "junit.xml"
	FileSummary          = "summary.md"
	FileReport           = "report.html"
	DirLogs              = "logs"
)

// A run's folder holds FileJUnit and FileIndex beside its gates' folders. Both
// carry RunReportMark near their start, which tells them from a user's files.
const (
	FileIndex     = "index.html"
	RunReportMark = "gatekeeper-run-report"
)

// Result is all that is known of one gate's run: the receipt.
type Result struct {
	Format        int               `json:"format"`
	Version       string            `json:"version,omitempty"` // of gatekeeper
	Run           string            `json:"run"`
	Gate          string            `json:"gate"`
	RunGates      []string          `json:"run_gates,omitempty"` // every gate of the run, so that a missing folder shows
	ReplayOf      string            `json:"replay_of,omitempty"` // the run whose checks this one ran again
	Verdict       Verdict           `json:"verdict"`
	Reasons       []Reason          `json:"reasons"`
	Warnings      []Reason          `json:"warnings"`
	Started       time.Time         `json:"started"`
	Ended         time.Time         `json:"ended"`
	Inputs        Inputs            `json:"inputs"`
	Host          HostFacts         `json:"host"`
	WorkDir       string            `json:"work_dir,omitempty"` // where the checks started, in the proof room
	Agent         *AgentFacts       `json:"agent,omitempty"`
	Steps         []Step            `json:"steps"`
	Checks        []CheckResult     `json:"checks"`
	Rules         []Rule            `json:"rules"`
	Patch         *PatchSummary     `json:"patch,omitempty"`
	Trace         *TraceSummary     `json:"trace,omitempty"`
	Denied        []Connection      `json:"denied,omitempty"` // the first of each phase, host and port
	Drift         []Drift           `json:"drift,omitempty"`
	SecondOpinion string            `json:"second_opinion,omitempty"`
	Teardown      Teardown          `json:"teardown"`
	Signer        string            `json:"signer,omitempty"` // the fingerprint of the key that signed the receipt
	Files         map[string]string `json:"files"`            // path to SHA-256
}

// Inputs pin what a run was given.
type Inputs struct {
	SHA          string `json:"sha"`
	TaskSHA256   string `json:"task_sha256"`
	ConfigSHA256 string `json:"config_sha256"`
}

// AgentFacts name the preset that was installed.
type AgentFacts struct {
	Preset  string `json:"preset"`
	Version string `json:"version"`
}

// Room is where a step ran.
type Room string

// The rooms.
const (
	WorkRoom  Room = "work"
	ProofRoom Room = "proof"
)

// Kind is what a step is for.
type Kind string

// The kinds of step.
const (
	KindSetup Kind = "setup"
	KindRed   Kind = "red"
	KindAgent Kind = "agent"
	KindCheck Kind = "check"
)

// Step is one command that ran in a room.
type Step struct {
	Room     Room      `json:"room"`
	Kind     Kind      `json:"kind"`
	Name     string    `json:"name"`
	Attempt  int       `json:"attempt,omitempty"` // from 1, for a check with repeat
	Started  time.Time `json:"started"`
	ExitCode int       `json:"exit_code"` // 128+n for signal n; -1 when its end was not seen
	TimedOut bool      `json:"timed_out,omitempty"`
	Stopped  bool      `json:"stopped,omitempty"` // gatekeeper killed it, for another cause than time
	Seconds  float64   `json:"seconds"`
	Log      string    `json:"log"` // within the evidence
}

// Outcome is how a check ended.
type Outcome string

// The outcomes of a check.
const (
	CheckPassed  Outcome = "passed"
	CheckBroke   Outcome = "failed"
	CheckFlaky   Outcome = "flaky"
	CheckSkipped Outcome = "skipped" // by when_changed or frozen
	CheckNotRun  Outcome = "not_run" // the run ended first
)

// CheckResult is a check's outcome in the proof room, over all its repeats.
type CheckResult struct {
	Name     string  `json:"name"`
	Outcome  Outcome `json:"outcome"`
	Detail   string  `json:"detail,omitempty"` // why it failed or was skipped
	ExitCode int     `json:"exit_code"`
	Seconds  float64 `json:"seconds"`
	Log      string  `json:"log,omitempty"` // of the first failed attempt, else the last
}

// Rule is the result of one policy rule or assertion.
type Rule struct {
	Name    string `json:"name"` // a policy attribute, or assert.NAME
	Code    Code   `json:"code"`
	Passed  bool   `json:"passed"`
	Message string `json:"message,omitempty"`
	Hint    string `json:"hint,omitempty"`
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

// Drift is a fingerprint key on which the proof room differs from the baseline.
type Drift struct {
	Key      string `json:"key"`
	Baseline string `json:"baseline"`
	Room     string `json:"room"`
	Required bool   `json:"required"`
}

// Teardown records what was removed. It is confirmed only when everything that
// the run made was seen to be gone.
type Teardown struct {
	Confirmed bool     `json:"confirmed"`
	Actions   []Action `json:"actions"`
	Left      []Left   `json:"left,omitempty"`
}

// Action is one act of a teardown.
type Action struct {
	What   string `json:"what"` // such as "userdel" or "delete server"
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
}

// Left is something that may still exist.
type Left struct {
	What   string `json:"what"` // such as "server gatekeeper-7f3a-1"
	ID     string `json:"id,omitempty"`
	Remove string `json:"remove"` // the command that removes it
}
