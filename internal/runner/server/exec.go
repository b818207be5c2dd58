//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"slices"
	"syscall"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/egress"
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
	s := &step{Exec: e, call: c, env: slices.Concat(r.env, e.Env)}
	r.mu.Unlock()
	if e.Phase == "" {
		err := r.run(ctx, s)
		return wire.Reply{Exit: s.exit}, err
	}
	if err := r.proxy.SetPhase(e.Phase, e.Hosts); err != nil {
		return wire.Reply{}, err
	}
	if len(e.Hosts) > 0 {
		s.env = append(s.env, egress.Env(r.Proxy.Addr().(*net.TCPAddr), lookup(s.env, "JAVA_TOOL_OPTIONS"))...)
	}
	for _, f := range e.Files {
		if err := r.offer(s, f, false); err != nil {
			return wire.Reply{}, err
		}
	}
	unrouted := r.Unrouted()
	var err error
	switch e.Phase {
	case gate.PhaseSetup:
		err = r.runSetup(ctx, s)
	case gate.PhaseAgent:
		err = r.runAgent(ctx, s)
	default:
		err = r.runCheck(ctx, s)
	}
	s.exit.Unrouted = r.Unrouted() != unrouted
	r.mu.Lock()
	r.touched = true
	r.mu.Unlock()
	return wire.Reply{Exit: s.exit}, err
}

func (r *openRoom) run(ctx context.Context, s *step) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	s.exit.Code, err = r.Run(ctx, room.Program{
		Argv: []string{r.host.bash, "-e", "-o", "pipefail", "-c", s.Script}, Env: lastWins(s.env), Dir: r.workDir(),
	}, nil, s.call)
	s.exit.TimedOut = s.exit.Code != 0 && errors.Is(ctx.Err(), context.DeadlineExceeded)
	return err
}

// offer puts a new file in the room's exchange folder, and its path in the step's environment.
func (r *openRoom) offer(s *step, f wire.File, writable bool) error {
	if err := r.IO.RemoveAll(f.Name); err != nil {
		return err
	}
	file, err := r.IO.OpenFile(f.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.Write(f.Data); err == nil && writable {
		err = file.Chown(r.user.UID, r.user.GID)
	}
	s.env = append(s.env, f.Variable+"="+path.Join(room.IODir, f.Name))
	return errors.Join(err, file.Close())
}

// openRegular opens a file that a room wrote, unless it is a pipe or the like.
func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// readRegular reads a file that a room wrote, as the room's user.
func (r *openRoom) readRegular(root *os.Root, name string, limit int64) (data []byte, err error) {
	err = r.user.As(func() error {
		f, info, err := openRegular(root, name)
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

func (r *openRoom) runCheck(ctx context.Context, s *step) error {
	if s.Report == "" {
		return r.run(ctx, s)
	}
	report := path.Join(r.start, s.Report)
	stale := r.user.As(func() error { return r.checkout.Remove(report) })
	if err := r.run(ctx, s); err != nil {
		return err
	}
	data, err := r.readRegular(r.checkout, report, gate.MaxReport)
	switch {
	case stale != nil && !errors.Is(stale, fs.ErrNotExist):
		s.exit.OutputProblem = fmt.Sprintf("an older one could not be deleted: %v", stale)
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		s.exit.OutputProblem = err.Error()
	default:
		s.exit.Outputs = []gate.File{{Path: s.Report, Mode: gate.ModeFile, Data: data}}
	}
	return nil
}

func (r *openRoom) runAgent(ctx context.Context, s *step) error {
	if err := r.setAside(s.SetAside); err != nil {
		return err
	}
	if err := r.mark(ctx); err != nil {
		return err
	}
	before, err := r.Census()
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
