//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"gatekeeper/internal/runner/files"
	"gatekeeper/internal/runner/wire"
)

// Each function here prepares something for a step, calls next to run the step,
// and then finishes its own part.

func (r *openRoom) withOverlay(s *step, next func() error) error {
	if len(s.Overlay) == 0 {
		return next()
	}
	dir, err := os.MkdirTemp(r.dir, "replaced")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) // What stays goes with the room.
	store, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.Chown(r.user.UID, r.user.GID); err != nil {
		return err
	}
	checkout, err := os.Open(r.checkout.Name())
	if err != nil {
		return err
	}
	defer checkout.Close()

	overlay := files.Overlay{Checkout: checkout, Store: store, Times: r.overlaid}
	if err = r.user.As(func() error { return overlay.Apply(s.Overlay) }); err == nil {
		err = next()
	}
	return errors.Join(err, r.user.As(overlay.Undo))
}

func (r *openRoom) withWatch(ctx context.Context, s *step, next func() error) error {
	if len(s.Watch) == 0 {
		return next()
	}
	checkout, err := os.Open(r.checkout.Name())
	if err != nil {
		return err
	}
	defer checkout.Close()
	var watch *files.Watch
	err = r.user.As(func() (err error) {
		watch, err = files.StartWatch(ctx, checkout, s.Watch, s.Overlay, r.watched)
		return err
	})
	if err != nil {
		return err
	}
	defer watch.Close()
	if err := next(); err != nil {
		return err
	}
	// A cancelled command still gets its answer. This reads no more than the start did.
	return r.user.As(func() (err error) {
		s.exit.Changed, s.exit.Touched, err = watch.Finish(context.WithoutCancel(ctx))
		return err
	})
}

func (r *openRoom) withScratch(ctx context.Context, s *step, next func() error) error {
	if s.Scratch == nil {
		return next()
	}
	root, err := os.OpenRoot(filepath.Join(r.dir, scratchName))
	if err != nil {
		return err
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	// An earlier command's process may have written here since it was last emptied.
	if err := errors.Join(takeBack(root), dir.Chown(r.user.UID, r.user.GID)); err != nil {
		return fmt.Errorf("empty %s: %w", wire.ScratchDir, err)
	}
	defer func() { _ = takeBack(root) }() // The next command that needs the folder tries again.
	err = r.user.As(func() error {
		return errors.Join(root.Mkdir("out", 0o755), files.Fill(dir, s.Scratch.Files))
	})
	if err != nil {
		return fmt.Errorf("fill %s: %w", wire.ScratchDir, err)
	}
	if err := next(); err != nil {
		return err
	}
	s.noteProblem(r.user.As(func() error { return s.sender().Folder(ctx, root, "out") }))
	return nil
}

// takeBack makes a folder root's again, and empties it.
func takeBack(root *os.Root) error {
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := errors.Join(dir.Chown(0, 0), dir.Chmod(0o755)); err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		err = errors.Join(err, root.RemoveAll(name))
	}
	return err
}

func (r *openRoom) withReport(ctx context.Context, s *step, next func() error) error {
	if s.Report == "" {
		return next()
	}
	report := files.Report{Checkout: r.checkout, Start: path.Join(r.start, s.Dir), Pattern: s.Report}
	problem := r.user.As(func() error { return report.Clear(ctx, r.ownFiles(ctx, s)) })
	if err := next(); err != nil {
		return err
	}
	if problem == nil {
		problem = r.user.As(func() error { return report.Send(ctx, s.sender()) })
	}
	s.noteProblem(problem)
	return nil
}

func (s *step) sender() files.Sender {
	return func(parts []wire.FilePart) error { return s.call.Send(wire.Reply{Parts: parts}) }
}

// noteProblem keeps the first reason why the step's output files could not be read.
func (s *step) noteProblem(err error) {
	if err != nil && s.exit.OutputProblem == "" {
		s.exit.OutputProblem = err.Error()
	}
}
