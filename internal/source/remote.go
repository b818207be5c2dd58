package source

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// remote is a repository at a URL. It is fetched into a private one, as
// shallowly as the question allows.
type remote struct {
	url     string
	refs    map[string]string // as the server advertised them
	private git.Client
	fetcher git.Client // private, but with the operator's credentials and proxies

	mu       sync.Mutex // held while the history is fetched or walked
	complete bool
}

// openRemote asks the server for its refs. A URL that the operator did not
// write is held to git's rules for submodules: no local path, no helper.
func openRemote(ctx context.Context, scratch, url string, fromOperator bool) (*repository, error) {
	r := &remote{url: url, refs: map[string]string{}}
	if strings.HasPrefix(url, "-") {
		return nil, gate.Reasonf(gate.BadSource, "%q is not a path or a git URL", r.name()).WithHint("write it as \"git clone\" takes it")
	}
	connect := func(format string) (err error) {
		r.private, err = git.NewPrivate(scratch, format)
		r.fetcher = git.Configured(r.private.Dir).With("GIT_DIR=" + r.private.Dir)
		if !fromOperator {
			r.fetcher = r.fetcher.With("GIT_PROTOCOL_FROM_USER=0")
		}
		return err
	}
	if err := connect("sha1"); err != nil {
		return nil, err
	}
	out, err := r.fetcher.Run(ctx, "ls-remote", "--", url)
	if err != nil {
		return nil, r.unreachable(err)
	}
	idLength := 0
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), "\t")
		r.refs[ref], idLength = id, len(id)
	}
	if idLength == 64 {
		if err := connect("sha256"); err != nil {
			return nil, err
		}
	}
	return &repository{Client: r.private, origin: r, name: r.name()}, nil
}

func (r *remote) name() string                   { return git.WithoutPassword(r.url) }
func (r *remote) address(context.Context) string { return r.url }

func (r *remote) unreachable(err error) gate.Reason {
	if errors.Is(err, exec.ErrNotFound) {
		return noGit()
	}
	return gate.Reasonf(gate.BadSource, "cannot fetch %s: %v", r.name(), err).
		WithHint("\"git ls-remote\" must work on it without asking anything: use ssh-agent or a credential helper")
}

// advertised finds ref in the order of gitrevisions(7).
func (r *remote) advertised(ref string) string {
	if id := strings.ToLower(ref); git.IsObjectID(id) {
		return id
	}
	for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
		if id, ok := r.refs[prefix+ref]; ok {
			return id
		}
	}
	return ""
}

func (r *remote) commit(ctx context.Context, ref string) (git.Commit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.refs) == 0 {
		return git.Commit{}, gate.Reasonf(gate.BadSource, "%s has no commit yet", r.name()).WithHint("push one first")
	}
	// The name, then a way from it such as "~2".
	name, way := ref, ""
	if i := strings.IndexAny(ref, "~^"); i >= 0 {
		name, way = ref[:i], ref[i:]
	}
	id := r.advertised(name)
	if id == "" || way != "" || r.complete || r.fetch(ctx, []string{"--depth=1"}, id) != nil {
		// An abbreviation, an ancestor, or a server that gives only whole branches.
		if err := r.fetchEverything(ctx); err != nil {
			return git.Commit{}, err
		}
		if id == "" {
			id = name
		} else if _, err := r.private.Commit(ctx, id); err != nil {
			_ = r.fetch(ctx, nil, id) // on no branch, as a pull request is; its absence shows below
		}
	}
	found, err := r.private.Commit(ctx, id+way)
	if err != nil {
		return git.Commit{}, unknownRef(ref, r.name()).WithHint("name a commit, branch or tag that was pushed there")
	}
	return found, nil
}

func (r *remote) mergeBase(ctx context.Context, a, b string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if options := r.unshallow(); options != nil && r.fetch(ctx, options, a, b) != nil {
		if err := r.fetchEverything(ctx); err != nil {
			return "", err
		}
	}
	id, err := r.private.Run(ctx, "merge-base", a, b)
	if err != nil {
		return "", unrelated(a, b, r.name())
	}
	return id, nil
}

func (r *remote) deepen(ctx context.Context) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return filepath.Join(r.private.Dir, "shallow"), r.fetchEverything(ctx)
}

func (r *remote) fetchEverything(ctx context.Context) error {
	if r.complete {
		return nil
	}
	if err := r.fetch(ctx, r.unshallow(), "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"); err != nil {
		return r.unreachable(err)
	}
	r.complete = true
	return nil
}

func (r *remote) unshallow() []string {
	if exists(filepath.Join(r.private.Dir, "shallow")) {
		return []string{"--unshallow"}
	}
	return nil
}

func (r *remote) fetch(ctx context.Context, options []string, wanted ...string) error {
	_, err := r.fetcher.Run(ctx, slices.Concat([]string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}, options, []string{"--", r.url}, wanted)...)
	return err
}
