package lifecycle

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/source"
)

// inputs are the commit and the patches that a gate's rooms are made from.
type inputs struct {
	commit        view
	agentCommit   view                     // the commit without what is hidden from the agent and from caches
	patch         *source.Patch            // nil while the change is not known
	hiddenPatches map[string]*source.Patch // by tests block
	hiddenPaths   []string                 // sorted
}

// view is the commit as some of the rooms get it.
type view struct {
	*source.Snapshot
	checkouts []gate.Checkout // set once it is packed
}

// readInputs resolves the commit, and reads the patches that the gate names.
func (j *job) readInputs(ctx context.Context) error {
	snapshot, err := j.run.store.Resolve(ctx, j.gate)
	if err != nil {
		return gate.ReasonOf(err, gate.BadSource)
	}
	j.inputs.commit.Snapshot = snapshot
	j.gate.Source.SHA = snapshot.SHA
	j.gate.Source.Dir = snapshot.Dir
	j.result.Inputs.SHA = snapshot.SHA
	j.result.Inputs.Excluded = snapshot.Excluded()
	j.record.Source = &record.Source{SHA: snapshot.SHA, Protected: snapshot.Protected}
	j.background.Go(func() {
		for _, warning := range snapshot.Warnings(ctx, filepath.Dir(j.evidence.Path())) {
			j.warnOfSource(warning)
		}
	})
	if err := j.write(receipt.FileSent, strings.NewReader(pathList(snapshot.Files()))); err != nil {
		return err
	}
	if j.record.Source.Hidden, err = j.inputs.hide(ctx, j.gate); err != nil {
		return gate.ReasonOf(err, gate.BadSource)
	}
	switch {
	case j.gate.Patch != nil:
		if j.inputs.patch, err = snapshot.ReadPatch(ctx, *j.gate.Patch); err != nil {
			return gate.ReasonOf(err, gate.BadSource)
		}
		if err := j.sameGivenPatch(); err != nil {
			return err
		}
		return j.keepPatch(ctx, j.inputs.patch)
	case j.record.Kept != nil:
		return j.readKeptPatch(ctx)
	case j.gate.Cold():
		tree, err := snapshot.Tree(ctx)
		j.result.Proved = &receipt.Proved{Tree: tree}
		return err
	}
	return nil
}

// hide finds the hidden files of every tests block, and takes them out of the
// commit that the agent gets.
func (in *inputs) hide(ctx context.Context, g *gate.Gate) (_ map[string]record.Hidden, err error) {
	hidden := map[string]record.Hidden{}
	in.hiddenPatches = map[string]*source.Patch{}
	var paths []string
	for _, c := range g.Checks {
		if c.Tests == nil || !c.Tests.HasHidden() {
			continue
		}
		var h record.Hidden
		if h.Files, err = hiddenFiles(c, in.commit.Files()); err != nil {
			return nil, err
		}
		paths = append(paths, h.Files...)
		if c.Tests.HiddenPatch != "" {
			patch, err := in.commit.ReadDiff(ctx, c.Tests.HiddenPatch)
			if err != nil {
				return nil, err
			}
			in.hiddenPatches[c.Name] = patch
			h.Patched = patch.Facts.Paths
			committed := slices.Sorted(slices.Values(in.commit.Files()))
			h.Added = slices.DeleteFunc(slices.Clone(h.Patched), func(path string) bool { return holds(committed, path) })
			paths = append(paths, in.commit.Protected...) // one of them holds the diff
		}
		hidden[c.Name] = h
	}
	in.agentCommit = in.commit
	in.hiddenPaths = slices.Sorted(slices.Values(paths))
	if (g.Agent != nil || cachesWholeCheckout(g)) && len(paths) > 0 {
		in.agentCommit.Snapshot, err = in.commit.Hiding(ctx, nil, paths)
	}
	return hidden, err
}

// hiddenFiles returns the files that a block's hidden globs name. A glob that
// names none is a slip that would show the agent a test.
func hiddenFiles(c gate.Check, files []string) ([]string, error) {
	for _, pattern := range c.Tests.Hidden {
		if !strings.HasPrefix(pattern, "!") && !slices.ContainsFunc(files, glob.New([]string{pattern}).Match) {
			return nil, gate.Reasonf(gate.BadConfig, "hidden of tests %q names %q, which matches no file of the commit", c.Name, pattern).
				WithHint(`patterns follow .gitignore, from the repository's root; "gatekeeper plan --files" lists the files`)
		}
	}
	hidden := glob.New(c.Tests.Hidden)
	return slices.DeleteFunc(files, func(path string) bool { return !hidden.Admits(path) }), nil
}

// pack returns the files that the host needs to check the commit out.
func (in *inputs) pack(ctx context.Context) (files []string, _ error) {
	for _, v := range []*view{&in.commit, &in.agentCommit} {
		dir, checkouts, err := v.Pack(ctx)
		if err != nil {
			return nil, err
		}
		v.checkouts = checkouts
		for _, c := range checkouts {
			files = append(files, filepath.Join(dir, c.Pack+".pack"), filepath.Join(dir, c.Pack+".idx"))
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

func (in *inputs) dropPatch() {
	if in.patch != nil {
		in.patch.Close()
		in.patch = nil
	}
}

func (in *inputs) close() {
	in.dropPatch()
	for _, patch := range in.hiddenPatches {
		patch.Close()
	}
}
