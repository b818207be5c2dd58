package gate

import "time"

// Size limits, in bytes. Only a log is ever cut short; the others are refused.
const (
	MaxGateFile  = 4 << 20
	MaxTraceLine = 4 << 20
	MaxTrace     = 256 << 20
	MaxPatch     = 256 << 20
	MaxReport    = 32 << 20 // a check's JUnit report
	MaxLog       = 64 << 20
)

// The limits on all of a gate's artifacts. A file that would pass one is left out.
const (
	MaxArtifacts     = 256 << 20
	MaxArtifactFiles = 10_000
)

// Defaults of the language.
const (
	DefaultSteps          = 80
	DefaultCommandTimeout = Duration(15 * time.Minute)
	DefaultBootTimeout    = Duration(10 * time.Minute)
	// LifetimeMargin is what the default max_lifetime adds to the boot timeout
	// and the wall clocks.
	LifetimeMargin = Duration(15 * time.Minute)
)

// The sources of a variable's value.
const (
	FromDefault     = "default"
	FromEnvironment = "environment"
	FromFile        = "file"
	FromFlag        = "flag"
)

// Names inside a room.
const (
	RoomUser = "agentgate"
	RoomRoot = "/opt/agent-gate"
	RoomHome = "/home/" + RoomUser
)

// DefaultPolicy is the policy of a gate with no policy block.
func DefaultPolicy() Policy {
	return Policy{
		RequireChange: true,
		RequireTrace:  true,
		IdentityFiles: []string{
			"id_rsa", "id_ecdsa", "id_ed25519", "*.pem", ".aws/", ".git-credentials", ".netrc",
			".env", ".env.*", "!.env.example", "!.env.sample", "!.env.template",
		},
		BannedCommands: []string{"ssh-add", "aws sts", "gcloud auth", "pbcopy", "security dump"},
		IgnorePaths: []string{
			"__pycache__/", ".pytest_cache/", "node_modules/", ".venv/",
			".coverage", ".mypy_cache/", ".ruff_cache/", "*.egg-info/",
		},
	}
}

// LocalHost is the host of a file that declares none, and of --host local.
func LocalHost() Host { return Host{Provider: Local, BootTimeout: DefaultBootTimeout} }
