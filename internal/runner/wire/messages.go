// Package wire is the protocol between the controller and the runner.
//
// The one byte stream is multiplexed. Each call is a stream of its own: a
// [Request], then any number of [Reply] values, the last marked Done. The
// caller cancels by closing its half, and still reads the last reply. Streams
// that the runner opens carry an agent's connections to the model.
package wire

import (
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Protocol keeps out the runners of protocol 1, which do not compare [Prepare.Build].
const Protocol = 2

// Request is one call. Exactly one field is set.
type Request struct {
	Prepare *Prepare
	Put     *Put
	AddUser *User
	DelUser *User
	Install *Install
	Open    *Open
	Apply   *Apply
	Exec    *Exec
	Attach  *Attach
	Signal  *Signal
	Collect *Collect
	Fetch   *Fetch
	Finish  *Finish
	Evict   *Evict

	Artifacts *Artifacts
}

// Prepare readies the host. Every other call but Evict waits for it.
type Prepare struct {
	Protocol   int
	Build      string // the controller's; a runner of any other refuses
	ID         string // names the scratch folder
	TempDir    string // holds the scratch folder; empty for the default
	Lifetime   time.Duration
	Packages   []string
	Commands   []string // run as root
	Tools      []Tool
	Hide       []string // the operator's folders, should they lie in what a view shows
	ImageEnv   bool     // the runner's own environment reaches the rooms
	Presets    bool     // Install will be called
	Cache      string   // where a host that outlives the run keeps presets and setup caches; empty for the default
	KeepCaches bool     // a setup's cache is to outlive the run

	Upstream *Upstream // nil when connections leave directly
	CA       []byte    // more certificates for the rooms to trust, as PEM
}

// Tool is an installation of the operator's that rooms see, read-only.
type Tool struct {
	Bin   string   // added to PATH
	Paths []string // files and folders, each shown where it is
}

// Put stores the Size bytes that follow the request.
type Put struct {
	Name string
	Size int64
}

// User names a gate's user.
type User struct{ Name string }

// PresetDir is where a room sees a preset.
const PresetDir = gate.RoomRoot + "/preset"

// Install installs a preset, unless the host has it. Output is its log.
type Install struct {
	User     string
	Name     string // with its version; fit for a file name
	Package  string
	Node     int    // the oldest major version that will do
	Registry string // empty for the one that the host's npm names
	Script   string // installs it in the current folder
	Tools    []PresetTool
}

// PresetTool is a program that a preset needs.
type PresetTool struct {
	Present string // bash that succeeds if a room finds it
	Package string // installed on a disposable host that lacks it; may be empty
	Install string // bash that runs before the preset's own, if it is still missing
}

// Installed is a preset that the host has.
type Installed struct{ Key, Version string }

// Open makes a room and checks the commit out in it. The first reply has Room;
// later ones report connections. The room lives as long as the call.
type Open struct {
	ID        string // unique on this host
	User      string
	Room      gate.Room
	Checkouts []gate.Checkout
	Dir       string   // where commands start, from the repository's root
	Env       []string // the gate's env block
	Track     bool     // Collect will be called
	Ignore    []string // ignore_paths
	Preset    string   // the Key of what to show, read-only, at PresetDir
	Cache     *RoomCache
	Limits    gate.Resources

	Containers bool // it gets a container engine
}

// Apply applies the Size bytes of patch that follow the request to a room's checkout.
type Apply struct {
	Commit bool // also make HEAD a commit that holds the patch
	Room   string
	Size   int64
}

// Exec runs a command in a room.
type Exec struct {
	Room     string
	Process  string // its id, unique in the room
	Script   string
	Dir      string // where it starts, from the room's [Open.Dir]
	Env      []string
	Defaults []string // variables that any other of the same name overrides
	Files    []File
	Timeout  time.Duration
	Phase    gate.Phase // empty for gatekeeper's own commands, which change no phase
	Hosts    []string

	// Report is a path or a glob, from where the command starts. The files that
	// it names are deleted beforehand, and returned afterwards as [Exit.Outputs].
	Report string
	// Scratch, if set, fills a new and writable [ScratchDir]. What the command
	// leaves in its folder "out" is returned as [Exit.Outputs].
	Scratch *Scratch
	// Overlay is written into the checkout before the command starts. When the
	// command has ended, those paths are put back as they were. Its paths, and
	// those of Watch, are from the repository's root.
	Overlay []gate.File
	// Watch lists files of the checkout. See [Exit.Changed] and [Exit.Touched].
	Watch []string
	Cache *CacheCall

	Interactive *Interactive

	// For the agent:
	Model     bool // serve the model on the room's loopback, and name it in MODEL_BASE_URL
	ModelPath string
	SetAside  []string // names of files to take out of its sight first
	Listeners bool     // report the ports on which it leaves processes listening
}

// ScratchDir is where a command finds its [Scratch] files.
const ScratchDir = gate.RoomRoot + "/scratch"

// Scratch holds the files that a command needs outside the checkout.
type Scratch struct{ Files []gate.File }

// File is a read-only file for a command, which finds its path in Variable.
type File struct {
	Variable, Name string
	Data           []byte
}

// Collect ends all that runs in a room and reports what the agent changed.
type Collect struct{ Room string }

// MaxInline is the size up to which a change's contents come with Collect's reply.
const MaxInline = 256 << 10

// Fetch returns, as Output, the contents of changes that Collect reported.
type Fetch struct {
	Room    string
	Changes []gate.Change
}

// Finish removes all that the runner made.
type Finish struct{ Protocol int }

// Evict ends an earlier runner on this host, whose stream was lost, and removes
// what it left.
type Evict struct{ ID, TempDir string }

// Reply is a piece of a call's answer.
type Reply struct {
	Started    bool // of an interactive Exec
	Output     []byte
	Errors     []byte // of an interactive Exec: its standard error
	Trace      []byte
	Rewind     bool       // the trace starts again
	Parts      []FilePart // of Exec; the client joins them into [Exit.Outputs]
	Connection *gate.Connection
	Room       *RoomInfo

	Done      bool
	Err       *gate.Reason
	Arch      string           // of Prepare
	Installed Installed        // of Install
	Exit      Exit             // of Exec and Apply
	Changes   []gate.Change    // of Collect
	Contents  [][]byte         // of Collect: one for each change, or none
	Ignored   []string         // of Collect: new paths that stay out of the patch, as the commit ignores them
	Actions   []receipt.Action // of DelUser and Finish
	LeftOut   []string         // of Artifacts: each file that is not in the archive, and why
}

// FilePart is a piece of a file that a command wrote. A part with no Path
// continues the file before it.
type FilePart struct {
	Path string
	Mode gate.Mode
	Size int64 // of the whole file
	Data []byte
}

// The limits on what a command may leave in its [Scratch] folder "out".
const (
	MaxOutputs     = 128 << 20
	MaxOutputFiles = 100_000
)

// RoomInfo describes an open room.
type RoomInfo struct{ Dir string }

// Exit is how a command ended.
type Exit struct {
	Code      int
	TimedOut  bool
	Listeners []int
	Unrouted  bool // it tried to leave the room without the proxy

	Outputs       []gate.File // none when the command wrote none
	OutputProblem string      // why they could not be read, such as their size

	Changed []string // watched files whose content or mode the command changed, or that it removed
	Touched []string // watched files that it wrote to, even if it put them back; includes Changed

	Cache CacheResult
	Usage Usage

	// What else went wrong on the host while the command ran.
	OutOfMemory bool // the kernel killed one of the room's processes for memory
	DiskFull    bool
	Unreachable []gate.Connection // allowed connections that failed, the first for each host and port
}
