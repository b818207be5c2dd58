// Package revision reads a gate file, and all that it reads, from a commit in
// place of the work tree.
package revision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/hclconfig"
)

// Tree is a commit, seen as the work tree that it would be.
type Tree struct {
	Commit  string
	root    string
	entries map[string]entry // by absolute path
}

type entry struct {
	id   string
	size int
	link bool
}

// Open finds the commit that ref names, in the work tree whose top is root.
func Open(root, ref string) (*Tree, error) {
	shallow, err := git.Configured(root).Run(context.Background(), "rev-parse", "--is-shallow-repository")
	if err != nil {
		return nil, err
	}
	commit, err := git.Configured(root).Commit(context.Background(), ref)
	if err != nil {
		what := "repository"
		if shallow == "true" {
			what = "shallow checkout"
		}
		return nil, gate.Reasonf(gate.BadConfig, "this %s has no commit %q", what, ref).WithHint("%s", fetchHint(ref, what != "repository"))
	}
	if err := refuseAmbiguous(root, ref); err != nil {
		return nil, err
	}
	rev := &Tree{root: root, Commit: commit.ID, entries: map[string]entry{}}
	listing, err := git.Configured(root).Run(context.Background(), "ls-tree", "-r", "-z", "--long", rev.Commit)
	if err != nil {
		return nil, err
	}
	for _, line := range git.Records(listing) {
		head, name, _ := strings.Cut(line, "\t")
		if f := strings.Fields(head); len(f) == 4 && f[1] == "blob" { // mode, type, id, size
			size, _ := strconv.Atoi(f[3])
			rev.entries[filepath.Join(root, name)] = entry{id: f[2], size: size, link: f[0] == "120000"}
		}
	}
	return rev, nil
}

// refuseAmbiguous keeps a tag, which git prefers, from standing in for a branch.
func refuseAmbiguous(root, ref string) error {
	name := ref[:strings.IndexAny(ref+"^", "^~@")]
	meanings := []string{"refs/tags/" + name, "refs/heads/" + name, "refs/remotes/" + name}
	out, err := git.Configured(root).Run(context.Background(), append([]string{"for-each-ref", "--format=%(refname)"}, meanings...)...)
	found := strings.Fields(out)
	if meanings = slices.DeleteFunc(meanings, func(m string) bool { return !slices.Contains(found, m) }); len(meanings) > 1 {
		return gate.Reasonf(gate.BadConfig, "%q may mean %s", name, strings.Join(meanings, " or ")).WithHint("give the whole name")
	}
	return err
}

func fetchHint(ref string, shallow bool) string {
	fetch := "git fetch"
	if shallow {
		fetch += " --depth=1"
	}
	branch, remote := strings.CutPrefix(ref, "origin/")
	switch {
	case strings.ContainsAny(ref, "~^") && shallow:
		return "fetch its history with: git fetch --unshallow"
	case ref == "" || ref[0] == '-' || strings.ContainsAny(ref, "~^:@ \t\n'\"$`;&|<>()*?[\\"):
		return "name a commit, a branch or a tag, such as origin/main"
	case remote:
		return fmt.Sprintf("fetch it with: %s origin %s:refs/remotes/%s", fetch, branch, ref)
	case len(ref) >= 40 && strings.Trim(ref, "0123456789abcdef") == "":
		return fmt.Sprintf("fetch it with: %s origin %s", fetch, ref)
	}
	return fmt.Sprintf("fetch it with: %s origin %s:%s", fetch, ref, ref)
}

// Root is the top of the work tree.
func (r *Tree) Root() string { return r.root }

// Owns reports whether a file that the operator names is inside the repository.
func (r *Tree) Owns(path string) (inTree string, ok bool, err error) {
	root, inTree, err := Locate(path)
	return inTree, root == r.root, err
}

// Has reports whether the commit has a file at path.
func (r *Tree) Has(path string) bool {
	path, err := r.resolve(path)
	return err == nil && r.entries[path].id != ""
}

// Read returns a file as git stores it, and its path once links are followed.
func (r *Tree) Read(path string) ([]byte, string, error) {
	path, err := r.resolve(path)
	if err != nil {
		return nil, "", err
	}
	e, ok := r.entries[path]
	if !ok {
		return nil, "", fmt.Errorf("%w in commit %.12s", fs.ErrNotExist, r.Commit)
	}
	content, err := r.blob(e)
	return content, path, err
}

func (r *Tree) blob(e entry) ([]byte, error) {
	if e.size > gate.MaxGateFile {
		return nil, hclconfig.ErrTooLarge
	}
	content := bytes.NewBuffer([]byte{})
	err := git.Configured(r.root).Stream(context.Background(), nil, content, "cat-file", "blob", e.id)
	return content.Bytes(), err
}

// resolve follows the commit's own links. One that leaves it finds nothing.
func (r *Tree) resolve(path string) (string, error) {
	for range maxLinks {
		link := path
		for link != filepath.Dir(link) && !r.entries[link].link {
			link = filepath.Dir(link)
		}
		if !r.entries[link].link {
			return path, nil
		}
		target, err := r.blob(r.entries[link])
		if err != nil {
			return "", err
		}
		from := filepath.Dir(link)
		if filepath.IsAbs(string(target)) {
			from = "/"
		}
		path = filepath.Join(from, string(target), strings.TrimPrefix(path, link))
	}
	return "", errors.New("too many links")
}

// List returns the files below a folder, relative to it.
func (r *Tree) List(dir string) ([]string, error) {
	dir, err := r.resolve(dir)
	if err != nil {
		return nil, err
	}
	var names []string
	for path := range r.entries {
		name, below := strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
		if !below {
			continue
		}
		if target, err := r.resolve(path); err == nil && r.entries[target].id != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}
