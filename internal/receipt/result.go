// Package receipt holds the types of receipt.json, and the names of the other
// files in a gate's evidence. Fields may be added to these types, but never
// renamed, removed or given another type.
package receipt

import (
	"time"

	"gatekeeper/internal/gate"
)

// Result is all that is known of one gate's run: the receipt.
type Result struct {
	Format         int                `json:"format"`
	Version        string             `json:"version,omitempty"` // of gatekeeper
	Run            string             `json:"run"`
	Gate           string             `json:"gate"`
	Group          string             `json:"group,omitempty"`     // the gate's name with * for its key of for_each
	RunGates       []string           `json:"run_gates,omitempty"` // every gate of the run, so that a missing folder shows
	ReplayOf       string             `json:"replay_of,omitempty"` // the run whose checks this one ran again
	Resumed        *Resumed           `json:"resumed,omitempty"`
	RunFrozen      bool               `json:"run_frozen,omitempty"`
	Attempt        int                `json:"attempt,omitempty"` // from 1; all else here is about this attempt, except the cost and the usage
	FailedAttempts []FailedAttempt    `json:"failed_attempts,omitempty"`
	Verdict        gate.Verdict       `json:"verdict"`
	Proof          []Proof            `json:"proof"` // what held in every tests block; empty unless the gate passed
	Reasons        []gate.Reason      `json:"reasons"`
	Warnings       []gate.Reason      `json:"warnings"`
	Started        time.Time          `json:"started"`
	Ended          time.Time          `json:"ended"`
	Inputs         Inputs             `json:"inputs"`
	Proved         *Proved            `json:"result,omitempty"`
	Host           HostFacts          `json:"host"`
	WorkDir        string             `json:"work_dir,omitempty"` // where the checks started, in the proof room
	Agent          *AgentFacts        `json:"agent,omitempty"`
	Steps          []Step             `json:"steps"`
	Checks         []CheckResult      `json:"checks"`
	Rules          []Rule             `json:"rules"`
	Patch          *gate.PatchSummary `json:"patch,omitempty"`
	Trace          *gate.TraceSummary `json:"trace,omitempty"`
	Cost           Cost               `json:"cost,omitzero"`
	AgentUsage     gate.Usage         `json:"agent_usage,omitzero"` // what counts against limits.tokens and limits.cost
	Denied         []gate.Connection  `json:"denied,omitempty"`     // the first of each phase, host and port
	Drift          []Drift            `json:"drift,omitempty"`
	SecondOpinion  string             `json:"second_opinion,omitempty"`
	Teardown       Teardown           `json:"teardown"`
	Signer         string             `json:"signer,omitempty"` // the fingerprint of the key that signed the receipt
	Files          map[string]string  `json:"files"`            // path to SHA-256
	// Checkpoint takes the place of Files while the run has not finished.
	Checkpoint map[string]string `json:"checkpoint,omitempty"`
}

// Inputs pin what a run was given.
type Inputs struct {
	SHA          string                   `json:"sha"`
	TaskSHA256   string                   `json:"task_sha256"`
	ConfigSHA256 string                   `json:"config_sha256"`
	Variables    map[string]gate.Variable `json:"variables"`
	Files        map[string]string        `json:"files"`              // each file that the gate file read, to its SHA-256
	RefSHA       string                   `json:"ref_sha,omitempty"`  // the commit behind patch.ref
	Excluded     int                      `json:"excluded,omitempty"` // how many of the commit's files source.exclude left out

	// These are set by the flags of the same names.
	Ref          string `json:"ref,omitempty"`
	Patch        string `json:"patch,omitempty"`
	ConfigRef    string `json:"config_ref,omitempty"`
	ConfigCommit string `json:"config_commit,omitempty"` // the commit behind config_ref
}

// Proved names the files that the checks ran on.
type Proved struct {
	Tree string `json:"tree"` // git's id for the tree of the pinned commit with the patch
}

// AgentFacts name the preset that was installed.
type AgentFacts struct {
	Preset  string `json:"preset"`
	Version string `json:"version"`
}

// Step is one command that ran in a room.
type Step struct {
	Room     gate.Room `json:"room"`
	Kind     gate.Kind `json:"kind"`
	Name     string    `json:"name"`
	Attempt  int       `json:"attempt,omitempty"` // from 1, for a check with repeat
	Started  time.Time `json:"started"`
	ExitCode int       `json:"exit_code"` // 128+n for signal n; -1 when its end was not seen
	TimedOut bool      `json:"timed_out,omitempty"`
	Stopped  bool      `json:"stopped,omitempty"` // gatekeeper killed it, for another cause than time
	Seconds  float64   `json:"seconds"`
	Log      string    `json:"log"` // within the evidence

	CPUSeconds  float64       `json:"cpu_seconds,omitempty"`
	PeakMemory  int64         `json:"peak_memory,omitempty"` // of its whole room, in bytes, where that is known
	PassedLimit gate.Resource `json:"passed_limit,omitempty"`

	Artifacts string `json:"artifacts,omitempty"` // the folder within the evidence, if any were kept

	Cached      bool   `json:"cached,omitempty"`       // the room got a copy of what this setup wrote earlier
	CacheCommit string `json:"cache_commit,omitempty"` // the commit at which it wrote that
}

// Outcome is how a check ended.
type Outcome string

// The outcomes of a check.
const (
	CheckPassed  Outcome = "passed"
	CheckFailed  Outcome = "failed"
	CheckFlaky   Outcome = "flaky"
	CheckSkipped Outcome = "skipped" // by when_changed or frozen
	CheckNotRun  Outcome = "not_run" // the run ended first
)

// CheckResult is a check's outcome in the proof room, over all its repeats.
type CheckResult struct {
	Name     string       `json:"name"`
	Outcome  Outcome      `json:"outcome"`
	Detail   string       `json:"detail,omitempty"` // why it failed or was skipped
	ExitCode int          `json:"exit_code"`
	Seconds  float64      `json:"seconds"`
	Log      string       `json:"log,omitempty"` // of the first failed attempt, else the last
	Tests    *TestSummary `json:"tests,omitempty"`
}

// Rule is the result of one policy rule or assertion.
type Rule struct {
	Name    string    `json:"name"` // a policy attribute, or assert.NAME
	Code    gate.Code `json:"code"`
	Passed  bool      `json:"passed"`
	Message string    `json:"message,omitempty"`
	Hint    string    `json:"hint,omitempty"`
}

// Drift is a fingerprint key on which the proof room differs from the baseline.
type Drift struct {
	Key      string `json:"key"`
	Baseline string `json:"baseline"`
	Room     string `json:"room"`
	Required bool   `json:"required"`
}
