//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/egress"
	"gatekeeper/internal/runner/engine"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/sysview"
)

const (
	// engineName is the folder that a room sees at [engine.Dir].
	engineName = "engine"
	// engineTimeout bounds an engine's start, together with its first container.
	engineTimeout = 3 * time.Minute
)

// firstContainerID returns the first of the host's ids that a user's containers
// get. No file that a room can see may belong to one of them.
func firstContainerID(stage sysview.Stage, uid int) int {
	if stage == sysview.Rootless {
		return 1 // The view has no other ids. Its 0 is the operator.
	}
	// Neither useradd nor systemd gives out ids from here on.
	const unused, ranges = 0x7000_0000, 4000
	return unused + uid%ranges*(room.ContainerIDs+1)
}

// planEngine adds to a room what its engine will need.
func (r *openRoom) planEngine(stage sysview.Stage, spec *room.Spec) (err error) {
	spec.FirstContainerID = firstContainerID(stage, r.user.UID)
	r.user = r.user.WithContainers(spec.FirstContainerID, room.ContainerIDs)
	if err := r.user.As(func() error { return nil }); err != nil {
		return noEngine(err)
	}
	if r.engine, err = engine.Find(); err != nil {
		return noEngine(err)
	}
	dir := filepath.Join(r.dir, engineName)
	for _, at := range r.engine.Dirs {
		spec.Writable = append(spec.Writable, room.Bind{From: dir, To: at})
	}
	r.env = slices.Concat(r.engine.RoomEnv, r.env)
	return errors.Join(os.Mkdir(dir, 0o755), os.Chown(dir, r.user.UID, r.user.GID))
}

func noEngine(err error) error {
	return gate.Reasonf(gate.BadHost, "this host cannot give a room a container engine: %v", err).
		WithHint("use a local, ssh or cloud host that is not itself a container, with the Debian packages podman, netavark, aardvark-dns and iptables, or docker.io")
}

// startEngine starts the room's engine, which then lives as long as the room.
func (r *openRoom) startEngine(ctx context.Context) error {
	// The engine always has the proxy. What that admits depends on the phase.
	env := slices.Concat([]string{"HOME=" + engine.Dir, "TMPDIR=/var/tmp", "PATH=" + os.Getenv("PATH")}, r.host.out.roomEnv(),
		egress.Env(r.Proxy.Addr().(*net.TCPAddr), room.Hostname, nil, ""))
	program := room.Program{Argv: []string{r.host.bash, "-ec", r.engine.Script}, Env: env, Dir: "/", Limited: r.Group != nil}
	process, err := r.Start(program, room.Streams{File: r.UserNamespace, Output: io.Discard})
	if err != nil {
		return err
	}
	starting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		exit, _ := process.Wait(ctx) // It fails when the room ends.
		stop(fmt.Errorf("exited with code %d", exit.Code))
	}()
	starting, cancel := context.WithTimeoutCause(starting, engineTimeout, errors.New("did not answer in time"))
	defer cancel()

	client := engine.NewClient(func() (net.Conn, error) { return r.Dial(engine.Socket) })
	if err = client.Await(starting); err == nil {
		err = r.host.tryEngine(starting, client)
	}
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return noEngine(fmt.Errorf("%s %w%s", r.engine.Name, err, r.engineLog()))
}

// tryEngine runs a container in the first room that has an engine. The others wait for that.
func (h *host) tryEngine(ctx context.Context, client *engine.Client) error {
	h.tryingEngine.Lock()
	defer h.tryingEngine.Unlock()
	if h.engineWorks {
		return nil
	}
	err := client.Try(ctx, h.bash)
	h.engineWorks = err == nil
	return err
}

// engineLog returns the end of the engine's log, to follow an error. None of the gate's commands has run yet.
func (r *openRoom) engineLog() string {
	log, _ := os.ReadFile(filepath.Join(r.dir, engineName, engine.LogName)) // The engine may not have come so far.
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	if last := lines[len(lines)-1]; last != "" {
		return fmt.Sprintf("; its log ends: %.500s", last)
	}
	return ""
}
