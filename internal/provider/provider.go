// Package provider says what gatekeeper needs of a kind of host: check it,
// create it, connect to its runner and, where it is disposable, destroy it and
// list what exists. Providers know nothing of rooms or checks.
package provider

import (
	"context"
	"errors"
	"io"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// The marks that every disposable resource carries.
const (
	NamePrefix   = "gatekeeper-"
	LabelRun     = "gatekeeper-run"
	LabelExpires = "gatekeeper-expires"
)

// The runner's command line. It speaks on its standard input and output, and
// ends, cleaning up, when its input does.
const (
	RunnerCommand = "__runner"
	// RunnerView makes the runner work in a private view of the system, for a
	// host that outlives the run. With it the runner may be an ordinary user
	// with a subuid range; without it, it must be root.
	RunnerView = "--view"
	// RunnerLocal is RunnerView for a runner that is the controller's own child.
	// Such a runner waits for a controller that is silent, as a suspended one is.
	RunnerLocal = "--local"
)

// RunnerCapabilities are those that the runner needs in a container. The rooms that it makes have none.
func RunnerCapabilities() []string {
	return []string{
		"CHOWN", "DAC_OVERRIDE", "FOWNER", // install packages; lay out and remove the user's files
		"SETUID", "SETGID", "SETPCAP", // become the user, with no way back
		"KILL",             // end the user's processes
		"SYS_ADMIN",        // make a room's namespaces and mounts
		"NET_ADMIN",        // bring its loopback up
		"NET_BIND_SERVICE", // answer DNS there
	}
}

// ErrQuota marks a create that the account's limit refused. It may succeed once
// another host is gone.
var ErrQuota = errors.New("the account's quota is used up")

// ErrNoCredentials marks an [Open] that found no token or engine.
var ErrNoCredentials = errors.New("no credentials")

// Options are what a provider may know of the operator's side.
type Options struct {
	Getenv func(string) string
	Sudo   bool // --sudo
	// Runner returns the path of a Linux gatekeeper for a GOARCH.
	Runner func(ctx context.Context, arch string) (string, error)
}

// Open makes a provider. It makes no network call.
type Open func(Options) (Provider, error)

// Provider makes hosts of one kind. One value serves all the gates of a run,
// concurrently. An error may wrap a [gate.Reason] that holds a hint.
type Provider interface {
	// Check verifies all that can be known without creating anything, the
	// runner binary included, and describes the host as far as it is known.
	// host.MaxLifetime is set.
	Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error)
	// Create makes the host. Whatever it returns, a [Disposable]'s Destroy
	// follows, so it need not undo its own work.
	Create(ctx context.Context, req Request) (Host, error)
}

// Request asks for one host.
type Request struct {
	Claim
	Host gate.Host
	// Progress is told, in a few words, what is being waited for.
	Progress func(message string)
	// Note replaces the journal's copy of Claim.Notes, and returns once it is on disk.
	Note func(Notes) error
}

// Claim is what the journal holds of a host before it is created: enough to
// find and delete it from another process.
type Claim struct {
	Run     string    `json:"run"`  // lower-case letters, digits and "-"
	Name    string    `json:"name"` // unique: NamePrefix, the run, "-" and a number
	Expires time.Time `json:"expires"`
	Notes   Notes     `json:"notes"`
}

// Notes record how far a create has come, for whoever must undo it.
type Notes struct {
	// InFlight is when a create call was sent whose outcome is not known. What
	// it made may surface late, so finding nothing proves nothing for a while.
	InFlight time.Time `json:"in_flight,omitzero"`
	// Made lists what has been created. While InFlight is set, its last entry
	// is that call's: not yet read back, and without an id if there was no answer.
	Made []Resource `json:"made,omitempty"`
}

// Host is a machine on which a runner can start.
type Host interface {
	Facts() receipt.HostFacts
	// Connect waits until the host is ready, starts the runner and returns its
	// byte stream; ctx bounds only that wait. Closing the stream unblocks its
	// Read and Write, and ends the runner's input. When the runner dies, Read's
	// error holds the end of what it wrote to its standard error.
	Connect(ctx context.Context) (io.ReadWriteCloser, error)
}

// ToolFinder is a [Host] whose rooms can be shown the operator's own tools.
type ToolFinder interface {
	// FindTools looks the tools up as they would run in dir. It leaves out
	// those that every room has anyway.
	FindTools(ctx context.Context, names []string, dir string) ([]Tool, error)
}

// Tool is the part of the operator's machine that one tool needs.
type Tool struct {
	Bin   string   // the folder for PATH
	Paths []string // never its caches or configuration
}

// Disposable is a provider whose hosts must be destroyed.
type Disposable interface {
	Provider
	// Account identifies where the hosts live, without the credentials.
	Account() Account
	// Destroy deletes all that carries the claim's marks, retrying until ctx
	// ends, and confirms only what it then saw to be gone. It is safe to
	// repeat. The caller fills in each Left's Remove.
	Destroy(ctx context.Context, claim Claim) receipt.Teardown
	// List returns every resource that carries gatekeeper's marks, of any run.
	List(ctx context.Context) ([]Resource, error)
	// Delete removes resources that List returned, as Destroy does.
	Delete(ctx context.Context, resources []Resource) receipt.Teardown
}

// Divided is a provider whose hosts live in places that are reached, limited and
// searched apart, as a cluster's namespaces are.
type Divided interface {
	Provider
	// For returns the provider of the place that a host's Context and Namespace
	// name. Its Account has them with their defaults filled in.
	For(host gate.Host) (Disposable, error)
}

// Account tells one cloud project or engine from another. "Not found" proves
// nothing under another account.
type Account struct {
	Endpoint  string `json:"endpoint"`
	TokenHash string `json:"token_hash,omitempty"`
	// These are set by a [Divided] provider.
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Resource is something of gatekeeper's in a cloud or an engine.
type Resource struct {
	Kind    string    `json:"kind"` // such as "server" or "ssh key"
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Run     string    `json:"run"`
	Expires time.Time `json:"expires"`
}
