// Package gate describes a gate as it is declared. It also holds the few words
// that every other package shares, such as a reason and a verdict.
//
// The JSON form of [Gate] is gate.json. Fields may be added to it, but never
// renamed or removed.
package gate

import (
	"encoding/json"
	"slices"
)

// Gate is one gate of a gate file, with every variable and default resolved.
type Gate struct {
	Name        string           `json:"name"`
	Group       string           `json:"-"` // its name with * for the key of its innermost for_each, if it has one
	Config      Config           `json:"config"`
	Host        Host             `json:"host"`
	Task        []byte           `json:"-"` // recorded as task.md, byte for byte
	TaskFile    string           `json:"task_file,omitempty"`
	Attempts    int              `json:"attempts"`
	Source      Source           `json:"source"`
	Env         Env              `json:"env"`
	Limits      Limits           `json:"limits"`
	Network     Network          `json:"network"`
	Containers  bool             `json:"containers,omitempty"` // each room has a container engine
	Setups      []Command        `json:"setups,omitempty"`
	Agent       *Agent           `json:"agent,omitempty"`
	Patch       *Patch           `json:"patch,omitempty"`
	Model       *Model           `json:"model,omitempty"`
	Checks      []Check          `json:"checks"`
	Policy      Policy           `json:"policy"`
	Fingerprint *FingerprintRule `json:"fingerprint,omitempty"`
	Asserts     []Assert         `json:"asserts,omitempty"`
}

// MaxAttempts is the most attempts that a gate may have.
const MaxAttempts = 100

// Cold reports whether the gate tests the commit as it is, with no change.
func (g *Gate) Cold() bool { return g.Agent == nil && g.Patch == nil }

// Secrets returns the name of every secret that one of the gate's commands
// needs, sorted.
func (g *Gate) Secrets() []string {
	var names []string
	for _, s := range g.Setups {
		names = append(names, s.Secrets...)
	}
	if g.Agent != nil {
		names = append(names, g.Agent.Secrets...)
	}
	for _, c := range g.Checks {
		names = append(names, c.Secrets...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Config says where a gate was declared.
type Config struct {
	Path     string   `json:"path"` // absolute
	SHA256   string   `json:"sha256"`
	Reads    []string `json:"reads,omitempty"` // absolute paths of the operator's files that the gate file reads
	Revision Revision `json:"revision,omitzero"`

	// The receipt records these two.
	Variables map[string]Variable `json:"-"`
	Files     map[string]string   `json:"-"` // each file that was read, from the gate file's folder, to its SHA-256
}

// Variable is the value that a variable had, and what gave it that value.
type Variable struct {
	Value  json.RawMessage `json:"value"`
	Source string          `json:"source"`
}

// Source names the commit under test.
type Source struct {
	Repo    string   `json:"repo,omitempty"` // an absolute path or a git URL; empty for the repository that holds the gate file
	SHA     string   `json:"sha"`            // a commit or ref; the full commit id once resolved
	Dir     string   `json:"dir,omitempty"`  // from the repository's root, "." being the root; empty for the default until resolved
	Exclude []string `json:"exclude,omitempty"`
	Keep    []string `json:"keep,omitempty"`
	History History  `json:"history,omitempty"`
	// CommitPatch makes the proof room's HEAD a commit that holds the patch.
	CommitPatch bool `json:"commit_patch,omitempty"`
}

// Env is what a room's environment holds beyond the fixed variables.
type Env struct {
	Allow []string          `json:"allow,omitempty"`
	Set   map[string]string `json:"set,omitempty"`
}

// Limits are a gate's hard stops.
type Limits struct {
	WallClock      Duration `json:"wall_clock"`
	Steps          int      `json:"steps"`
	Tokens         int      `json:"tokens,omitempty"` // zero is no limit
	Cost           float64  `json:"cost,omitempty"`   // of the model; zero is no limit
	CommandTimeout Duration `json:"command_timeout"`
	Resources
}

// Network lists the host patterns that each phase may reach.
type Network struct {
	Setup []string `json:"setup,omitempty"`
	Agent []string `json:"agent,omitempty"`
	Check []string `json:"check,omitempty"`
}

// Command is a setup, or the part of a check that runs.
type Command struct {
	Name    string   `json:"name"`
	Run     string   `json:"run"`
	Timeout Duration `json:"timeout"`
	Secrets []string `json:"secrets,omitempty"`

	Dir       string            `json:"dir,omitempty"`       // where it starts, from source.dir
	Env       map[string]string `json:"env,omitempty"`       // variables for it alone
	Artifacts []string          `json:"artifacts,omitempty"` // globs: from where it starts, or under ~/ or /tmp/

	Cache *Cache `json:"cache,omitempty"` // only a setup has one
}

// Check is a command that must succeed in the proof room.
type Check struct {
	Command
	RedBefore   bool     `json:"red_before,omitempty"`
	RedWith     []string `json:"red_with,omitempty"`
	JUnit       string   `json:"junit,omitempty"` // relative to where the command starts
	WhenChanged []string `json:"when_changed,omitempty"`
	Repeat      int      `json:"repeat"`
	Frozen      string   `json:"frozen,omitempty"`
	Tests       *Tests   `json:"tests,omitempty"` // set for a tests block
}

// Agent is the program that makes the change: Run or Preset.
type Agent struct {
	Run     string   `json:"run,omitempty"`
	Preset  string   `json:"preset,omitempty"`
	Version string   `json:"version,omitempty"`
	Args    []string `json:"args,omitempty"`
	Secrets []string `json:"secrets,omitempty"`

	Timeout Duration `json:"timeout,omitempty"` // of each attempt; zero is no limit
	// MustFinish is true when it is nil, as in the gate.json of an older run.
	MustFinish *bool `json:"must_finish"`
}

// MayStopEarly reports whether the patch is proved even if the agent does not finish.
func (a *Agent) MayStopEarly() bool { return a.MustFinish != nil && !*a.MustFinish }

// Patch is an existing change: File (absolute) or Ref.
type Patch struct {
	File  string `json:"file,omitempty"`
	Ref   string `json:"ref,omitempty"`
	Given bool   `json:"given,omitempty"` // by --ref or --patch, and not by the gate file
}

// API is a family of model wire formats.
type API string

// The model APIs.
const (
	Anthropic API = "anthropic"
	OpenAI    API = "openai"
	Gemini    API = "gemini"
)

// Model is the one endpoint that the agent may use.
type Model struct {
	API           API    `json:"api"`
	Name          string `json:"name,omitempty"`
	BaseURL       string `json:"base_url"`
	KeyEnv        string `json:"key_env,omitempty"` // empty is no key
	SecondOpinion bool   `json:"second_opinion,omitempty"`

	Auth    string            `json:"auth,omitempty"` // BearerAuth, or empty for the API's own header
	Headers map[string]string `json:"headers,omitempty"`
	Price   *Price            `json:"price,omitempty"`
}

// BearerAuth sends a model's key in the Authorization header, whatever the API.
const BearerAuth = "bearer"

// Policy holds the settings of the built-in rules.
type Policy struct {
	AllowedPaths      []string `json:"allowed_paths"` // nil is no restriction; empty admits nothing
	ForbiddenPaths    []string `json:"forbidden_paths,omitempty"`
	RequireChange     bool     `json:"require_change"`
	RequireTrace      bool     `json:"require_trace"`
	IdentityFiles     []string `json:"identity_files"`
	BannedCommands    []string `json:"banned_commands"`
	AllowServers      bool     `json:"allow_servers"`
	AllowSandboxPaths bool     `json:"allow_sandbox_paths"`
	IgnorePaths       []string `json:"ignore_paths"`
}

// FingerprintRule compares the proof room with a recorded machine.
type FingerprintRule struct {
	Baseline     string   `json:"baseline"` // absolute
	Require      []string `json:"require"`  // nil is the default set
	EnvTemplate  string   `json:"env_template,omitempty"`
	BaselineText []byte   `json:"-"` // nil when the file is missing, which fails the gate
	TemplateText []byte   `json:"-"` // likewise
}

// Assert is a condition on the facts of a run.
type Assert struct {
	Name      string `json:"name"`
	Condition string `json:"condition"` // as written, for people
	// Eval returns whether the condition holds and, if not, its message.
	Eval func(*Facts) (ok bool, message string, err error) `json:"-"`
}
