package lifecycle

import (
	"context"
	"io"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
)

// host is all that a gate needs of the machine that it runs on. A [hostSession]
// is the real one. Tests put another in its place, and so need no root.
type host interface {
	// start begins to bring the host up, unless another gate already has.
	start(ctx context.Context, gateName string)
	// provision waits for the host, adds the user and sends the files.
	provision(ctx context.Context, user string, files []string) (hostInfo, error)
	install(ctx context.Context, i wire.Install, log io.Writer) (wire.Installed, error)
	// open makes a room, and says where its commands start.
	open(ctx context.Context, o wire.Open, report func(gate.Connection)) (_ hostRoom, dir string, _ error)
	// offline says for how long, in all, the connection to the host has been down.
	offline() time.Duration
	// release must be called once for each gate, however far it came.
	release(user string) (teardown func() receipt.Teardown)
	// cost is one gate's share of the bill, if there is one. It is known after the teardown.
	cost() *receipt.HostCost
}

// hostRoom is an open room. See [runner.Room].
type hostRoom interface {
	Apply(ctx context.Context, path string, commit bool) error
	Exec(ctx context.Context, e wire.Exec, s runner.Streams) (wire.Exit, error)
	Collect(ctx context.Context) (changes []gate.Change, ignored []string, _ error)
	Fetch(ctx context.Context, changes []gate.Change) (io.ReadCloser, error)
	Artifacts(ctx context.Context, a wire.Artifacts, archive io.Writer) (leftOut []string, _ error)
	Close(ctx context.Context) error
}

// hostInfo is what is known of a host once it is ready, or has failed to be.
type hostInfo struct {
	facts   receipt.HostFacts
	log     tail // of its packages and prepare commands
	expires time.Time
}

// undescribedHost is what is known of a host before it exists.
func undescribedHost(h gate.Host) receipt.HostFacts {
	return receipt.HostFacts{Provider: h.Provider, Isolation: catalog.Of(h).Isolation}
}
