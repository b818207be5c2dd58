//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/account"
	"gatekeeper/internal/runner/egress"
	"gatekeeper/internal/runner/engine"
	"gatekeeper/internal/runner/files"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/tree"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/scratch"
)

// openRoom is a room with its checkout, its environment and its ways out.
type openRoom struct {
	*room.Room
	id       string
	name     gate.Room
	dir      string // holds the room's own folders, from outside
	host     *host
	user     *account.User
	proxy    *egress.Proxy
	engine   engine.Engine
	checkout *os.Root // from outside
	top      string   // the checkout, from inside
	start    string   // where commands start, from the checkout
	calls    sync.WaitGroup

	// agentPhase is set while the agent may reach the model, and ends when it may not.
	agentPhase atomic.Pointer[context.Context]

	processes sync.Map // the running commands, from an id to a *process

	scripts atomic.Int64 // counts those that were passed as files

	// changingFiles is held by a step that has an overlay, a watch or scratch files.
	changingFiles sync.Mutex
	overlaid      files.Times
	watched       files.Known

	mu      sync.Mutex
	env     []string
	tracker *tree.Tracker
	touched bool // a command has run since the checkout

	opened    time.Time
	ownCopies []string // the saved setups that no other room may get
}

// open keeps a room for as long as the call lasts.
func (s *server) open(ctx context.Context, c call, o *wire.Open) error {
	ctx, user, release, err := s.holdUser(ctx, o.User)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.host.dir, "room")
	if err != nil {
		release()
		return err
	}
	// By then no process or mount of the room is left. Finish reports what stays.
	defer s.removing.Go(func() { _ = scratch.RemoveAll(dir) })
	defer release()

	r := &openRoom{id: o.ID, host: s.host, user: user, top: path.Join(gate.RoomRoot, string(o.Room), "src"), start: o.Dir}
	r.name = o.Room
	r.overlaid = files.Times{}
	r.watched = files.NewKnown()
	r.env = append(s.host.baseEnv(user), o.Env...)
	spec, err := r.layOut(dir)
	if err != nil {
		return err
	}
	if err := r.addCachePaths(o, &spec); err != nil {
		return err
	}
	defer r.dropOwnCopies()
	if o.Containers {
		if err := r.planEngine(s.stage, &spec); err != nil {
			return err
		}
	}
	if o.Preset != "" {
		spec.ReadOnly = append([]room.Bind{{From: s.host.presets.path(o.Preset), To: wire.PresetDir}}, spec.ReadOnly...)
	}
	if r.checkout, err = os.OpenRoot(filepath.Join(dir, "src")); err != nil {
		return err
	}
	defer r.checkout.Close()
	if r.Room, err = room.Open(spec); errors.Is(err, room.ErrNoUserNamespace) {
		return noEngine(err)
	} else if err != nil {
		return err
	}
	defer r.Close()
	removeGroup, err := s.limiter.limit(ctx, r, o.Limits)
	defer removeGroup()
	if err != nil {
		return err
	}
	r.proxy = egress.Serve(r.Proxy, s.host.out.network, func(attempt gate.Connection) {
		attempt.Room = o.Room
		_ = c.Send(wire.Reply{Connection: &attempt}) // with the stream gone, so is the run
	})
	defer r.proxy.Close()
	go r.proxy.ServeDNS(r.DNS)
	go s.relayModel(r)

	if o.Containers {
		if err := r.startEngine(ctx); err != nil {
			return err
		}
	}
	if err := r.fillCheckout(ctx, o); err != nil {
		return err
	}
	if o.Track {
		if err := r.track(ctx, o); err != nil {
			return err
		}
		defer r.tracker.Close()
	}
	defer s.publish(r)()
	if err := c.Send(wire.Reply{Room: &wire.RoomInfo{Dir: r.workDir()}}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// scratchName is the folder that a room sees at [wire.ScratchDir].
const scratchName = "scratch"

// layOut makes the room's own folders in dir.
func (r *openRoom) layOut(dir string) (room.Spec, error) {
	r.dir = dir
	spec := room.Spec{UID: r.user.UID, GID: r.user.GID, Cover: r.host.cover, ReadOnly: r.host.tools}
	for _, own := range []struct {
		name, at string
		mode     os.FileMode
		isUsers  bool
	}{
		{"src", r.top, 0o755, true},
		{"home", r.user.Home, 0o700, true},
		{"tmp", "/tmp", os.ModeSticky | 0o777, false},
		{"vartmp", "/var/tmp", os.ModeSticky | 0o777, false},
		{scratchName, wire.ScratchDir, 0o755, false},
	} {
		from := filepath.Join(dir, own.name)
		if err := errors.Join(os.Mkdir(from, 0o700), os.Chmod(from, own.mode)); err != nil {
			return spec, err
		}
		if own.isUsers {
			if err := os.Chown(from, r.user.UID, r.user.GID); err != nil {
				return spec, err
			}
		}
		spec.Writable = append(spec.Writable, room.Bind{From: from, To: own.at})
	}
	return spec, nil
}

func (r *openRoom) workDir() string { return path.Join(r.top, r.start) }

// publish lets calls find the room. The function that it returns ends the room
// and waits for those calls.
func (s *server) publish(r *openRoom) (withdraw func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rooms[r.id] = r
	return func() {
		s.mu.Lock()
		delete(s.rooms, r.id)
		s.mu.Unlock()
		r.End()
		r.calls.Wait()
	}
}

func (s *server) inRoom(id string, f func(*openRoom) (wire.Reply, error)) (wire.Reply, error) {
	s.mu.Lock()
	r, ok := s.rooms[id]
	if ok {
		r.calls.Add(1)
		defer r.calls.Done()
	}
	s.mu.Unlock()
	if !ok {
		return wire.Reply{}, fmt.Errorf("the room %s is closed", id)
	}
	return f(r)
}

// relayModel passes the room's connections to the model on to the controller,
// each as a stream that begins with the room's id, but only while the agent runs.
func (s *server) relayModel(r *openRoom) {
	for {
		conn, err := r.Model.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			phase := r.agentPhase.Load()
			if phase == nil || (*phase).Err() != nil {
				return
			}
			defer context.AfterFunc(*phase, func() { conn.Close() })()
			stream, err := s.session.Open()
			if err != nil {
				return
			}
			defer stream.Close()
			if _, err := fmt.Fprintln(stream, r.id); err == nil {
				wire.Splice(conn, stream)
			}
		}()
	}
}
