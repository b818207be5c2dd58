//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/runner/tree"
)

// undoRedRuns is called before each command, and gives the agent the checkout
// as setup left it. Otherwise a red check that fixes files as it fails would
// leave the agent nothing to change.
func (r *openRoom) undoRedRuns(ctx context.Context, next gate.Phase) error {
	if r.tracker == nil || next == "" || next == gate.PhaseSetup {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tracker
	switch {
	case next == gate.PhaseAgent && t.HasCheckpoint():
		if err := r.undo(ctx, t); err != nil {
			return fmt.Errorf("cannot undo what the red runs wrote: %w", err)
		}
	case next != gate.PhaseAgent && !t.HasCheckpoint():
		return r.user.As(func() (err error) {
			if r.touched {
				err = t.Mark(ctx)
			}
			t.Checkpoint()
			return err
		})
	}
	return nil
}

func (r *openRoom) undo(ctx context.Context, t *tree.Tracker) error {
	var names []string
	err := r.user.As(func() (err error) {
		names, r.touched, err = t.Undo(ctx)
		return err
	})
	for _, c := range slices.Backward(t.Checkouts) { // a submodule before its parent
		prefix := strings.TrimPrefix(c.Path+"/", "./")
		var own []string
		names = slices.DeleteFunc(names, func(name string) bool {
			name, inside := strings.CutPrefix(name, prefix)
			if inside {
				own = append(own, name)
			}
			return inside
		})
		if err == nil && len(own) > 0 {
			err = r.restore(ctx, c, prefix, own)
		}
	}
	return err
}

// restore puts back files of one repository. It reads them from the pack that
// the controller sent, because commands may have done anything to the room's .git.
func (r *openRoom) restore(ctx context.Context, c gate.Checkout, prefix string, names []string) error {
	g, err := git.NewPrivate(r.host.dir, git.FormatOf(c.Commit))
	if err != nil {
		return err
	}
	defer os.RemoveAll(g.Dir)
	dir := filepath.Join(g.Dir, "files")
	err = os.Mkdir(dir, 0o700)
	for _, name := range []string{c.Pack + ".pack", c.Pack + ".idx"} {
		err = errors.Join(err, os.Link(r.host.stored(name), filepath.Join(g.Dir, "objects/pack", name)))
	}
	if err != nil {
		return err
	}
	if _, err := g.Run(ctx, "read-tree", c.Commit); err != nil {
		return err
	}
	return g.CheckOut(ctx, dir, names, func(name string, content *os.File) error {
		return r.user.As(func() error { return r.tracker.Restore(prefix+name, content) })
	})
}
