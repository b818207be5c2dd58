package revision

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
)

// Load reads a gate file, or the gate.hcl of a folder, as the commit that ref
// names has it. Nothing that is committed in the work tree has a say in the gates.
func Load(path, ref string, opts hclconfig.Options) (*hclconfig.File, error) {
	root, path, err := Locate(path)
	if err != nil {
		return nil, err
	}
	if root == "" {
		return nil, fmt.Errorf("--config-ref needs a git repository, and %s is not in one", path)
	}
	tree, err := Open(root, ref)
	if err != nil {
		return nil, err
	}
	if !tree.Has(path) {
		path = filepath.Join(path, hclconfig.DefaultName)
	}
	dir, err := tree.resolve(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	opts.Revision = tree
	// The kernel would take a ".." from wherever a committed link leads.
	opts.VarFiles = slices.Clone(opts.VarFiles)
	for i, name := range opts.VarFiles {
		if opts.VarFiles[i], err = filepath.Abs(name); err != nil {
			return nil, err
		}
	}
	file, err := hclconfig.Load(filepath.Join(dir, filepath.Base(path)), opts)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, gate.Reasonf(gate.BadConfig, "%s (%.12s) has no gate file at %s", ref, tree.Commit, path).
			WithHint("merge the gate file first: --config-ref never reads it from the work tree")
	} else if err != nil {
		return nil, err
	}
	for _, h := range file.Hosts {
		if err := tree.checkHostFiles(h); err != nil {
			return nil, err
		}
	}
	for _, g := range file.Gates {
		g.Config.Revision = gate.Revision{Ref: ref, Commit: tree.Commit, Root: root}
		if err := tree.pin(&g.Source); err != nil {
			return nil, fmt.Errorf("gate %s: %w", g.Name, err)
		}
	}
	return file, nil
}

// pin makes HEAD mean the commit, where the source is this repository.
func (r *Tree) pin(source *gate.Source) error {
	if source.Repo != "" {
		if !filepath.IsAbs(source.Repo) { // a URL
			return nil
		}
		inTree, ours, err := r.Owns(source.Repo)
		if err != nil || !ours {
			return err
		}
		if names, _ := r.List(inTree); len(names) == 0 {
			return gate.Reasonf(gate.BadConfig, "source.repo is %s, which the work tree could replace", source.Repo).
				WithHint("with --config-ref, name this repository, a URL or a folder outside it")
		}
		source.Repo = r.root
	}
	suffix := strings.IndexAny(source.SHA+"^", "^~")
	if name := source.SHA[:suffix]; name == "HEAD" || name == "@" {
		source.SHA = r.Commit + source.SHA[suffix:]
	}
	return nil
}

// checkHostFiles is for the files that are opened on the disk when a host is
// used. One that git knows must be as the commit has it.
func (r *Tree) checkHostFiles(h gate.Host) error {
	paths := []string{h.IdentityFile, h.KnownHostsFile}
	if h.CAText == nil {
		paths = append(paths, h.CAFile)
	}
	for _, path := range paths {
		if path == "" {
			continue
		}
		if same, err := r.unchanged(path); err != nil {
			return err
		} else if !same {
			return gate.Reasonf(gate.BadConfig, "host %s uses %s, which is not as commit %.12s has it", h.Ref(), path, r.Commit).
				WithHint("with --config-ref, keep that file outside the repository")
		}
	}
	return nil
}

func (r *Tree) unchanged(path string) (bool, error) {
	inTree, ours, err := r.Owns(path)
	if err != nil || !ours {
		return true, err
	}
	if !r.Has(inTree) {
		tracked, err := Tracked(r.root, inTree)
		return !tracked, err
	}
	committed, _, err := r.Read(inTree)
	if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() || info.Size() != int64(len(committed)) {
		return false, err
	}
	onDisk, err := os.ReadFile(path)
	return bytes.Equal(onDisk, committed), err
}
