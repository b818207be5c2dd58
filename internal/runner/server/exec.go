//go:build linux

package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/egress"
	"gatekeeper/internal/runner/files"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/wire"
)

// step is one command on its way through the runner.
type step struct {
	*wire.Exec
	call call
	env  []string
	exit wire.Exit
}

func (r *openRoom) exec(ctx context.Context, c call, e *wire.Exec) (wire.Reply, error) {
	r.mu.Lock()
	s := &step{Exec: e, call: c, env: slices.Concat(e.Defaults, r.env, e.Env)}
	r.mu.Unlock()
	if len(e.Overlay) > 0 || len(e.Watch) > 0 || e.Scratch != nil {
		r.changingFiles.Lock()
		defer r.changingFiles.Unlock()
	}
	err := r.withOverlay(s, func() error {
		return r.withScratch(ctx, s, func() error {
			return r.withReport(ctx, s, func() error {
				return r.withWatch(ctx, s, func() error { return r.runInPhase(ctx, s) })
			})
		})
	})
	return wire.Reply{Exit: s.exit}, err
}

// runInPhase runs a step with its phase's network.
func (r *openRoom) runInPhase(ctx context.Context, s *step) error {
	if s.Phase == "" {
		return r.run(ctx, s)
	}
	if err := r.proxy.SetPhase(s.Phase, s.Hosts); err != nil {
		return err
	}
	if len(s.Hosts) > 0 {
		s.env = append(s.env, egress.Env(r.Proxy.Addr().(*net.TCPAddr), room.Hostname, s.Hosts, lookup(s.env, "JAVA_TOOL_OPTIONS"))...)
	}
	for _, f := range s.Files {
		if err := r.offer(s, f, false); err != nil {
			return err
		}
	}
	unrouted := r.Unrouted()
	failures := r.proxy.WatchFailures()
	var err error
	switch s.Phase {
	case gate.PhaseSetup:
		err = r.runSetupOrCache(ctx, s)
	case gate.PhaseAgent:
		err = r.runAgent(ctx, s)
	default:
		err = r.run(ctx, s)
	}
	s.exit.Unrouted = r.Unrouted() != unrouted
	s.exit.Unreachable = failures.Finish(ctx)
	for i := range s.exit.Unreachable {
		s.exit.Unreachable[i].Room = r.name
	}
	r.mu.Lock()
	r.touched = true
	r.mu.Unlock()
	return err
}

// offer puts a new file in the room's exchange folder, and its path in the step's environment.
func (r *openRoom) offer(s *step, f wire.File, writable bool) error {
	s.env = append(s.env, f.Variable+"="+path.Join(room.IODir, f.Name))
	return r.writeIO(f.Name, f.Data, writable)
}

// readRegular reads a file that a room wrote, as the room's user.
func (r *openRoom) readRegular(root *os.Root, name string, limit int64) (data []byte, err error) {
	err = r.user.As(func() error {
		f, info, err := files.OpenRegular(root, name)
		if err != nil {
			return err
		}
		defer f.Close()
		if info.Size() > limit {
			return fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
		}
		data, err = io.ReadAll(io.LimitReader(f, limit))
		return err
	})
	return data, err
}

func (r *openRoom) runSetup(ctx context.Context, s *step) error {
	const name, limit = "env", 1 << 20
	if err := r.offer(s, wire.File{Variable: "GATE_ENV", Name: name}, true); err != nil {
		return err
	}
	if err := r.run(ctx, s); err != nil || s.exit.Code != 0 {
		return err
	}
	text, err := r.readRegular(r.IO, name, limit)
	var entries []string
	if err == nil {
		entries, err = parseGateEnv(string(text))
	}
	if err != nil {
		s.exit.Code = 1
		_, err = fmt.Fprintf(s.call, "gatekeeper: $GATE_ENV: %v\n", err)
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.env = append(r.env, entries...)
	return nil
}

func (r *openRoom) runAgent(ctx context.Context, s *step) error {
	if err := r.setAside(s.SetAside); err != nil {
		return err
	}
	if err := r.mark(ctx); err != nil {
		return err
	}
	before, err := r.Snapshot()
	if err != nil {
		return err
	}
	if err := r.offer(s, wire.File{Variable: "TRACE_PATH", Name: traceName}, true); err != nil {
		return err
	}
	defer followTrace(r.IO, s.call)()

	phase, endPhase := context.WithCancel(ctx)
	if s.Model {
		s.env = append(s.env, "MODEL_BASE_URL=http://"+r.Model.Addr().String()+s.ModelPath)
		r.agentPhase.Store(&phase)
	}
	err = r.run(ctx, s)
	endPhase()
	if err == nil && s.Listeners {
		s.exit.Listeners, err = r.ListenersSince(ctx, before)
	}
	return err
}
