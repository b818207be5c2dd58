//go:build linux

package server

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/sysview"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/scratch"
)

// server is the state of one runner.
type server struct {
	session *yamux.Session
	stage   sysview.Stage // empty on a disposable host, which has no view
	quit    context.CancelFunc

	// host is set, or hostErr, when prepared is closed.
	prepared chan struct{}
	host     *host
	hostErr  error

	limiter  *limiter
	scratch  *scratch.Dir
	removing sync.WaitGroup // closed rooms, and what dead runners left

	mu    sync.Mutex
	users map[string]*roomUser
	rooms map[string]*openRoom

	// Every call holds working for reading; the clean-up takes it for good.
	working  sync.RWMutex
	stopWork context.CancelFunc
	cleanUp  func() []receipt.Action
}

// serve answers calls until the stream ends, falls silent, or the runner's time
// is up. Then it removes all that it made.
func serve(ctx context.Context, stream io.ReadWriteCloser, stage sysview.Stage, patient bool) error {
	session, err := wire.RunnerSession(stream, patient)
	if err != nil {
		return err
	}
	s := &server{
		session: session, stage: stage, prepared: make(chan struct{}), limiter: newLimiter(stage),
		users: map[string]*roomUser{}, rooms: map[string]*openRoom{},
	}
	ctx, s.quit = context.WithCancel(ctx)
	work, stopWork := context.WithCancel(ctx)
	s.stopWork = stopWork
	s.cleanUp = sync.OnceValue(s.removeAll)
	go func() {
		defer s.quit()
		for {
			stream, err := session.Accept()
			if err != nil {
				return
			}
			go s.answer(work, stream)
		}
	}()
	<-ctx.Done()
	go session.Close() // which frees calls that wait to write; it may itself wait on a read for ever
	for _, action := range s.cleanUp() {
		if !action.OK {
			return errors.New(action.What + ": " + action.Detail)
		}
	}
	return nil
}

// call is one request's stream.
type call struct {
	*wire.Codec[wire.Request, wire.Reply]
}

// Write sends output.
func (c call) Write(p []byte) (int, error) { return len(p), c.Send(wire.Reply{Output: p}) }

func (s *server) answer(ctx context.Context, stream net.Conn) {
	defer stream.Close()
	c := call{wire.NewCodec[wire.Request, wire.Reply](stream)}
	request, err := c.Receive()
	if err != nil {
		return
	}
	var reply wire.Reply
	if request.Finish != nil {
		reply.Actions = s.cleanUp()
		time.AfterFunc(wire.SilenceLimit, s.quit) // Nothing is left for a controller to come back to.
	} else if s.working.TryRLock() {
		// A peer that has stopped reading or writing must not hold the clean-up back.
		release := context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now().Add(time.Second)) })
		reply, err = s.dispatch(ctx, c, request)
		release()
		s.working.RUnlock()
	} else {
		err = errors.New("the runner is shutting down")
	}
	if err != nil {
		reply.Err = new(gate.ReasonOf(err, gate.BadHost))
	}
	reply.Done = true
	_ = c.Send(reply) // fails only with the stream, whose end is handled
}

func (s *server) dispatch(ctx context.Context, c call, r wire.Request) (reply wire.Reply, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watch := func() {
		_, _ = c.ReadByte()
		cancel()
	}
	if r.Put == nil && r.Apply == nil && r.Attach == nil { // whose bodies follow
		go watch()
	}
	switch {
	case r.Prepare != nil:
		return s.prepare(ctx, c, r.Prepare)
	case r.Evict != nil:
		return reply, scratch.Evict(ctx, scratch.Parent(r.Evict.TempDir), scratch.Host, r.Evict.ID)
	}
	select {
	case <-s.prepared:
	case <-ctx.Done():
		return reply, ctx.Err()
	}
	switch {
	case s.hostErr != nil:
		return reply, s.hostErr
	case r.Put != nil:
		return reply, s.host.put(r.Put.Name, r.Put.Size, c)
	case r.AddUser != nil:
		return reply, s.addUser(r.AddUser.Name)
	case r.DelUser != nil:
		return wire.Reply{Actions: s.deleteUser(r.DelUser.Name)}, nil
	case r.Install != nil:
		return s.install(ctx, c, r.Install)
	case r.Open != nil:
		return reply, s.open(ctx, c, r.Open)
	case r.Apply != nil:
		return s.inRoom(r.Apply.Room, func(in *openRoom) (wire.Reply, error) {
			patch, err := in.receivePatch(c, r.Apply.Size)
			if err != nil {
				return reply, err
			}
			defer patch.Close()
			go watch()
			return reply, in.apply(ctx, r.Apply, patch)
		})
	case r.Exec != nil:
		return s.inRoom(r.Exec.Room, func(in *openRoom) (wire.Reply, error) {
			if err := in.undoRedRuns(ctx, r.Exec.Phase); err != nil {
				return reply, err
			}
			return in.exec(ctx, c, r.Exec)
		})
	case r.Attach != nil:
		return reply, s.attach(c, r.Attach)
	case r.Signal != nil:
		return reply, s.signal(r.Signal)
	case r.Collect != nil:
		return s.inRoom(r.Collect.Room, func(in *openRoom) (wire.Reply, error) { return in.collect(ctx) })
	case r.Artifacts != nil:
		return s.inRoom(r.Artifacts.Room, func(in *openRoom) (wire.Reply, error) { return in.artifacts(ctx, c, r.Artifacts) })
	case r.Fetch != nil:
		return s.inRoom(r.Fetch.Room, func(in *openRoom) (wire.Reply, error) { return reply, in.fetch(c, r.Fetch) })
	}
	return reply, errors.New("the runner does not know this call")
}

// removeAll ends every call, and with them the rooms, then deletes the users
// and the scratch folder.
func (s *server) removeAll() []receipt.Action {
	s.stopWork()
	s.working.Lock()
	var actions []receipt.Action
	for name := range s.users {
		actions = append(actions, s.deleteUser(name)...)
	}
	actions = append(actions, s.limiter.finish()...)
	if s.scratch != nil {
		s.removing.Wait()
		action := receipt.Action{What: "remove scratch folder", OK: true, Detail: s.scratch.Path}
		if err := s.scratch.Remove(); err != nil {
			action.OK, action.Detail = false, err.Error()
		}
		actions = append(actions, action)
	}
	return actions
}
