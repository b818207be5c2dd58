package lifecycle

import (
	"context"
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/plan"
)

// readFiles returns one file for each path.
type readFiles func(context.Context, []string) ([]gate.File, error)

// testFiles are the files of a room's checkout as one run of a tests block sees them.
type testFiles struct {
	ctx     context.Context
	paths   []string // of the checkout, without the overlay
	read    readFiles
	overlay map[string]gate.File // what takes the place of the checkout's files for this run
}

// testFiles returns the files for a run of a tests block in a room. A pinned run
// gets the pinned files as the commit has them, and hidden_patch. Any other
// run gets the room as it is.
func (x *rooms) testFiles(r *room, c gate.Check, pin bool) (*testFiles, error) {
	commit := x.inputs.commit
	f := &testFiles{ctx: x.wall, paths: commit.Files(), read: commit.Read, overlay: map[string]gate.File{}}
	if len(r.record.Applied) > 0 {
		f.takeFromPatch(r.record.Applied, x.record.Patch.Written, x.inputs.patch.Read)
	}
	if !pin {
		return f, nil
	}
	// What a setup did to a pinned file is judged. What an earlier check did is undone as well.
	restore := slices.Clone(r.record.Applied)
	for _, step := range r.record.Steps {
		if step.Kind != gate.KindSetup {
			restore = append(restore, step.Changed...)
		}
	}
	slices.Sort(restore)
	if err := f.cover(commit.Read, x.pinned(c).Among(slices.Compact(restore))); err != nil {
		return nil, err
	}
	if hidden := x.inputs.hiddenPatches[c.Name]; hidden != nil {
		return f, f.cover(hidden.Read, hidden.Facts.Paths)
	}
	return f, nil
}

// takeFromPatch makes the applied paths read as the patch has them.
func (f *testFiles) takeFromPatch(applied, written []string, patched readFiles) {
	isApplied := func(path string) bool { return holds(applied, path) }
	f.paths = slices.DeleteFunc(f.paths, isApplied)
	f.paths = append(f.paths, slices.DeleteFunc(slices.Clone(written), func(path string) bool { return !isApplied(path) })...)
	untouched := f.read
	f.read = func(ctx context.Context, paths []string) ([]gate.File, error) {
		return readEither(ctx, paths, isApplied, patched, untouched)
	}
}

// readEither reads each path from one of two places, and keeps their order.
func readEither(ctx context.Context, paths []string, inFirst func(string) bool, first, second readFiles) ([]gate.File, error) {
	found := map[string]gate.File{}
	for i, read := range []readFiles{first, second} {
		part := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return inFirst(path) != (i == 0) })
		if len(part) == 0 {
			continue
		}
		files, err := read(ctx, part)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found[file.Path] = file
		}
	}
	files := make([]gate.File, len(paths))
	for i, path := range paths {
		files[i] = found[path]
	}
	return files, nil
}

// cover adds files to the overlay.
func (f *testFiles) cover(read readFiles, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	files, err := read(f.ctx, paths)
	f.add(files)
	return err
}

func (f *testFiles) add(files []gate.File) {
	for _, file := range files {
		f.overlay[file.Path] = file
	}
}

func (f *testFiles) sortedOverlay() []gate.File {
	return slices.SortedFunc(maps.Values(f.overlay), func(a, b gate.File) int { return strings.Compare(a.Path, b.Path) })
}

// Paths implements [framework.Sources].
func (f *testFiles) Paths() []string {
	paths := slices.AppendSeq(slices.Clone(f.paths), maps.Keys(f.overlay))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		file, covered := f.overlay[path]
		return covered && file.Mode == gate.ModeDeleted
	})
}

// Read implements [framework.Sources].
func (f *testFiles) Read(paths []string) ([]gate.File, error) {
	covered := func(path string) bool {
		_, ok := f.overlay[path]
		return ok
	}
	return readEither(f.ctx, paths, covered, func(_ context.Context, paths []string) (files []gate.File, _ error) {
		for _, path := range paths {
			files = append(files, f.overlay[path])
		}
		return files, nil
	}, f.read)
}

func (x *rooms) pinned(c gate.Check) plan.Pinned {
	return plan.NewPinned(c.Tests, x.gate.Source.Dir, x.record.Source.Hidden[c.Name].Patched)
}

// watched returns the files of which each step in a room must say whether it
// changed them: the pinned ones and, in the proof room, the forbidden ones.
func (x *rooms) watched(role plan.Role) (paths []string) {
	if role == plan.Work || role == plan.Red {
		return nil
	}
	if forbidden := x.gate.Policy.ForbiddenPaths; role == plan.Proof && len(forbidden) > 0 {
		list := glob.New(forbidden)
		paths = slices.DeleteFunc(x.inputs.commit.Files(), func(path string) bool { return !list.Match(path) })
	}
	for _, c := range x.gate.Checks {
		if c.Tests != nil && !x.gate.Cold() {
			paths = slices.Concat(paths, x.pinned(c).Among(x.inputs.commit.Files()), x.record.Source.Hidden[c.Name].Patched)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func holds(sorted []string, path string) bool {
	_, found := slices.BinarySearch(sorted, path)
	return found
}
