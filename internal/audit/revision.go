package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"gatekeeper/internal/git"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/revision"
)

// CompareWith sets r.Base to what changed since a git ref. If the gate file is
// missing there, or does not load, everything counts as new, and note says why.
func (r *Report) CompareWith(ref string, opts hclconfig.Options) (note string, err error) {
	root, ok := git.Root(filepath.Dir(r.File))
	if !ok {
		return "", fmt.Errorf("--base needs a git repository, and %s is not in one", filepath.Dir(r.File))
	}
	tree, err := revision.Open(root, ref)
	if err != nil {
		return "", err
	}
	rev := base{tree}
	if opts.VarFiles, err = rev.varFiles(opts.VarFiles); err != nil {
		return "", err
	}
	opts.Revision = rev
	opts.Inspect = true
	opts.IgnoreUndeclared = true
	before := &Report{}
	file, err := hclconfig.Load(r.File, opts)
	_, invalid := errors.AsType[hclconfig.Diagnostics](err)
	switch {
	case err == nil:
		before = New(file)
	case errors.Is(err, fs.ErrNotExist):
		note = fmt.Sprintf("%s has no %s, so everything counts as new", ref, filepath.Base(r.File))
	case invalid:
		note = fmt.Sprintf("the gate file of %s does not load, so everything counts as new:\n%v", ref, err)
	default:
		return "", fmt.Errorf("cannot read the gate file of %s: %w", ref, err)
	}
	changes := Changes(before, r)
	changes = append(changes, widenedDefaults(r.File, rev, changes)...)
	widened := slices.ContainsFunc(changes, func(c Change) bool { return c.Effect == Widened })
	r.Base = &Comparison{Ref: ref, Commit: rev.Commit, Widened: widened, Changes: changes}
	return note, nil
}

// widenedDefaults returns what widens for a run that sets no variable, and that
// the values given to the audit have kept out of the changes found.
func widenedDefaults(path string, rev base, found []Change) []Change {
	if !slices.ContainsFunc(found, func(c Change) bool { return c.Kind == "variable" }) {
		return nil
	}
	before, err := hclconfig.Load(path, hclconfig.Options{Inspect: true, Revision: rev})
	after, errNow := hclconfig.Load(path, hclconfig.Options{Inspect: true})
	if errNow != nil { // no such run can start
		return nil
	} else if err != nil {
		return []Change{{Effect: Widened, Kind: "file", Name: filepath.Base(path), Why: "its defaults did not load, and now do", Before: []string{}, After: []string{}}}
	}
	var more []Change
	for _, c := range Changes(New(before), New(after)) {
		if c.Effect == Widened && !slices.ContainsFunc(found, func(f Change) bool {
			return f.Effect == Widened && f.Kind == c.Kind && f.Name == c.Name && f.Setting == c.Setting
		}) {
			c.Why = "with the variables' defaults"
			more = append(more, c)
		}
	}
	return more
}

// base is the commit that an audit compares with.
type base struct{ *revision.Tree }

// Owns leaves a var file that was never committed to the operator, so that both sides get it.
func (b base) Owns(path string) (string, bool, error) {
	inTree, inside, err := b.Tree.Owns(path)
	return inTree, inside && b.Has(inTree), err
}

// varFiles leaves out those that were added to git after the base.
func (b base) varFiles(paths []string) (old []string, _ error) {
	for _, path := range paths {
		inTree, added, err := b.Tree.Owns(path)
		if added = added && !b.Has(inTree); added {
			added, err = revision.Tracked(b.Root(), inTree)
		}
		if err != nil {
			return nil, err
		}
		if !added {
			old = append(old, path)
		}
	}
	return old, nil
}
