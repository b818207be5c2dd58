package source

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/memo"
)

// origin is where a repository's refs and history are: a [clone] or a [remote].
type origin interface {
	// commit returns the commit that ref names, and makes it readable.
	commit(ctx context.Context, ref string) (git.Commit, error)
	mergeBase(ctx context.Context, a, b string) (string, error)
	// deepen makes all the history that the origin has readable, and returns the
	// file that says where it is shallow. That file need not exist.
	deepen(ctx context.Context) (shallowFile string, _ error)
	tags(ctx context.Context) ([]tag, error)
	// fetchTags makes the objects of some of those tags readable.
	fetchTags(ctx context.Context, tags []tag) error
	// address is what a submodule's relative URL starts from.
	address(ctx context.Context) string
}

// repository is a private repository that can read the objects of an origin.
type repository struct {
	git.Client
	origin  origin
	name    string // for messages
	local   *clone // nil for a URL
	commits memo.Map[string, git.Commit]

	tags      memo.Map[struct{}, []tag]
	histories memo.Map[historyKey, *history]
	protected memo.Map[string, []string] // by the operator's files, which the gates of a file share
}

// resolve is the origin's commit, but the same every time.
func (r *repository) resolve(ctx context.Context, ref string) (git.Commit, error) {
	return r.commits.Get(ctx, ref, func() (git.Commit, error) {
		if ref == "" || strings.HasPrefix(ref, "-") {
			return git.Commit{}, unknownRef(ref, r.name)
		}
		return r.origin.commit(ctx, ref)
	})
}

func unknownRef(ref, where string) gate.Reason {
	return gate.Reasonf(gate.BadSource, "%q is not a commit of %s", ref, where).
		WithHint("name a commit, branch or tag that it has; fetch it first if it is new")
}

// clone is a repository on the operator's disk.
type clone struct {
	git.Client
	format    string
	gitDir    string
	commonDir string // differs from gitDir in a linked work tree
	workTree  string // empty for a bare repository
	prefix    string // of the folder that it was found from
	shallow   bool
}

// findClone finds the repository that holds the named folder.
func findClone(ctx context.Context, named string) (*clone, error) {
	const hint = "run \"git init\" and commit your files, or name a repository: repo in the source block, or --repo for replay"
	dir, err := filepath.EvalSymlinks(named)
	if err != nil {
		return nil, gate.Reasonf(gate.BadSource, "cannot open the repository at %s: %v", named, err).WithHint("check repo in the source block")
	}
	out, err := git.ReadOnly(dir).Run(ctx, "rev-parse", "--path-format=absolute", "--show-object-format", "--is-shallow-repository",
		"--git-dir", "--git-common-dir", "--is-inside-work-tree", "--show-prefix")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, noGit()
	case err != nil && strings.Contains(err.Error(), "dubious ownership"):
		return nil, gate.Reasonf(gate.BadSource, "the repository that holds %s belongs to another user", dir).
			WithHint("run as its owner, or trust it: git config --global --add safe.directory PATH")
	case err != nil && strings.Contains(err.Error(), "not a git repository"):
		return nil, gate.Reasonf(gate.BadSource, "%s is not in a git repository", dir).WithHint(hint)
	case err != nil:
		return nil, gate.Reasonf(gate.BadSource, "cannot open the repository at %s: %v", dir, err).WithHint(hint)
	}
	f := strings.Split(out, "\n")
	if len(f) != 6 {
		return nil, gate.Reasonf(gate.BadSource, "cannot tell where the repository that holds %q is", dir).
			WithHint("gatekeeper needs git 2.32 or later, and a path with no line break")
	}
	c := &clone{Client: git.ReadOnly(dir), format: f[0], shallow: f[1] == "true", gitDir: f[2], commonDir: f[3], prefix: path.Clean(f[5])}
	if f[4] == "true" {
		c.workTree = filepath.Join(dir, strings.Repeat("../", strings.Count(f[5], "/")))
	}
	return c, nil
}

func noGit() gate.Reason {
	return gate.Reasonf(gate.BadSource, "git is not on PATH").WithHint("install git 2.32 or later")
}

func (c *clone) name() string {
	if c.workTree != "" {
		return c.workTree
	}
	return c.gitDir
}

func (c *clone) commit(ctx context.Context, ref string) (git.Commit, error) {
	found, err := c.Commit(ctx, ref)
	switch {
	case err == nil:
		return found, nil
	case ref == "HEAD":
		return git.Commit{}, gate.Reasonf(gate.BadSource, "%s has no commit yet", c.name()).
			WithHint("only what is committed is tested: git add -A && git commit")
	case c.shallow:
		return git.Commit{}, unknownRef(ref, "the shallow clone "+c.name()).WithHint(deepenHint)
	}
	return git.Commit{}, unknownRef(ref, c.name())
}

const deepenHint = "run \"git fetch --unshallow\"; with actions/checkout, set fetch-depth: 0"

func (c *clone) deepen(context.Context) (string, error) {
	return filepath.Join(c.commonDir, "shallow"), nil
}

func (c *clone) mergeBase(ctx context.Context, a, b string) (string, error) {
	id, err := c.Run(ctx, "merge-base", a, b)
	switch {
	case err == nil:
		return id, nil
	case c.shallow:
		return "", unrelated(a, b, "the shallow clone "+c.name()).WithHint(deepenHint)
	}
	return "", unrelated(a, b, c.name())
}

func unrelated(a, b, where string) gate.Reason {
	return gate.Reasonf(gate.BadSource, "%.12s and %.12s have no common ancestor in %s", a, b, where).
		WithHint("set the patch's ref to a branch that left source.sha")
}

func (c *clone) address(ctx context.Context) string {
	if url, err := c.Run(ctx, "config", "--get", "remote.origin.url"); err == nil {
		return url
	}
	return c.name()
}

// pathsOf returns the paths from the work tree's root that lead to the
// operator's files: each as it is named and, past any links, as it really is.
func (c *clone) pathsOf(files []string) []string {
	var paths []string
	for _, file := range files {
		spellings := []string{file}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(file)); err == nil {
			spellings = append(spellings, filepath.Join(dir, filepath.Base(file)))
		}
		if target, err := filepath.EvalSymlinks(file); err == nil {
			spellings = append(spellings, target)
		}
		for _, spelling := range spellings {
			if rel, err := filepath.Rel(c.workTree, spelling); err == nil && filepath.IsLocal(rel) {
				paths = append(paths, rel)
			}
		}
	}
	return sortedSet(paths)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
