//go:build linux

package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/tree"
	"gatekeeper/internal/runner/wire"
)

// git runs git in the room. It is used only before any of the gate's commands,
// while the checkout holds nothing but what the controller sent.
func (r *openRoom) git(ctx context.Context, dir string, stdin *os.File, output io.Writer, args ...string) (int, error) {
	return r.Run(ctx, room.Program{
		Argv: append([]string{r.host.git}, args...),
		Env:  []string{"PATH=" + systemPath, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "LC_ALL=C"},
		Dir:  path.Join(r.top, dir),
	}, stdin, output)
}

// checkOut makes a one-commit repository of the root and of each submodule.
func (r *openRoom) checkOut(ctx context.Context, checkouts []gate.Checkout) error {
	for _, c := range checkouts {
		if err := r.initRepository(c); err != nil {
			return err
		}
		var said bytes.Buffer
		code, err := r.git(ctx, c.Path, nil, &said, "read-tree", "-u", "--reset", "HEAD")
		if err != nil {
			return err
		}
		if code != 0 {
			return gate.Reasonf(gate.BadSource, "cannot check out %s: %s", c.Commit, bytes.TrimSpace(said.Bytes()))
		}
	}
	return nil
}

// initRepository writes a .git by hand, which saves starting git three times.
func (r *openRoom) initRepository(c gate.Checkout) error {
	config := "[core]\n\trepositoryformatversion = 0\n"
	if len(c.Commit) == 2*sha256.Size {
		config = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	config += "[submodule]\n\tactive = .\n[gc]\n\tauto = 0\n"
	gitDir := path.Join(c.Path, ".git")
	err := r.user.As(func() (err error) {
		for _, dir := range []string{"objects/pack", "objects/info", "refs/heads", "refs/tags", "info", "hooks"} {
			err = errors.Join(err, r.checkout.MkdirAll(path.Join(gitDir, dir), 0o755))
		}
		for name, text := range map[string]string{"config": config, "HEAD": c.Commit + "\n", "shallow": c.Commit + "\n"} {
			err = errors.Join(err, r.checkout.WriteFile(path.Join(gitDir, name), []byte(text), 0o644))
		}
		return err
	})
	if err != nil {
		return err
	}
	// Every room links the one copy of the pack, which stays root's and read-only.
	for _, name := range []string{c.Pack + ".pack", c.Pack + ".idx"} {
		err = errors.Join(err, os.Link(r.host.stored(name), filepath.Join(r.checkout.Name(), gitDir, "objects/pack", name)))
	}
	return err
}

// receivePatch returns the whole patch as a file that has no name.
func (r *openRoom) receivePatch(body io.Reader, size int64) (*os.File, error) {
	name := r.id + ".diff"
	defer os.Remove(r.host.stored(name))
	if err := r.host.put(name, size, body); err != nil {
		return nil, err
	}
	return os.Open(r.host.stored(name))
}

func (r *openRoom) apply(ctx context.Context, c call, patch *os.File) (reply wire.Reply, err error) {
	reply.Exit.Code, err = r.git(ctx, ".", patch, c, "apply", "--index", "--whitespace=nowarn", "-")
	return reply, err
}

func (r *openRoom) track(ctx context.Context, o *wire.Open) error {
	root, err := r.checkout.Open(".")
	if err != nil {
		return err
	}
	err = r.user.As(func() (err error) {
		r.tracker, err = tree.Track(ctx, root, o.Checkouts[0].Commit, o.Ignore)
		return err
	})
	if err != nil {
		root.Close()
	}
	return err
}

// tracked runs f on the tracker, as the user.
func (r *openRoom) tracked(f func(*tree.Tracker) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tracker == nil {
		return errors.New("the room's checkout is not tracked")
	}
	return r.user.As(func() error { return f(r.tracker) })
}

// mark notes what the commands before the agent left in the checkout.
func (r *openRoom) mark(ctx context.Context) error {
	return r.tracked(func(t *tree.Tracker) error {
		if !r.touched {
			return nil
		}
		return t.Mark(ctx)
	})
}

func (r *openRoom) collect(ctx context.Context) (reply wire.Reply, err error) {
	r.End()
	err = r.tracked(func(t *tree.Tracker) (err error) {
		if reply.Changes, reply.Ignored, err = t.Changes(ctx); err == nil {
			reply.Contents = smallContents(t, reply.Changes)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		err = gate.Reasonf(gate.UnportableChange, "cannot read what the agent left: %v", err)
	}
	return reply, err
}

// smallContents reads a small change, which spares it the round trip of a
// Fetch. It returns nil for any other, and leaves errors to that call.
func smallContents(t *tree.Tracker, changes []gate.Change) [][]byte {
	left := int64(wire.MaxInline)
	for _, c := range changes {
		if left -= c.Size; left < 0 {
			return nil
		}
	}
	contents := make([][]byte, len(changes))
	for i, c := range changes {
		var content bytes.Buffer
		if c.Mode != gate.ModeDeleted && t.Fetch(&content, changes[i:i+1]) != nil {
			return nil
		}
		contents[i] = content.Bytes()
	}
	return contents
}

func (r *openRoom) fetch(c call, f *wire.Fetch) error {
	out := bufio.NewWriterSize(c, 64<<10)
	if err := r.tracked(func(t *tree.Tracker) error { return t.Fetch(out, f.Changes) }); err != nil {
		return err
	}
	return out.Flush()
}
