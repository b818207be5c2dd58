package source

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/glob"
)

// module is a section of .gitmodules.
type module struct{ name, url string }

func (l *layout) readSubmodules(ctx context.Context, t *tree) error {
	modules := sync.OnceValue(func() map[string]module { return t.modules(ctx) })
	found := make([]*tree, len(t.entries))
	var group errgroup.Group
	group.SetLimit(8)
	for i, e := range t.entries {
		if e.mode != modeSubmodule || e.excluded {
			continue
		}
		group.Go(func() error {
			repo, err := l.store.openSubmodule(ctx, t.repo, e, modules()[e.path])
			if err != nil {
				return gate.Reasonf(gate.BadSource, "cannot get commit %.12s of the submodule %s: %v", e.id, t.prefix+e.path, err).
					WithHint("run \"git submodule update --init --recursive\", or leave it out with exclude = [%q] in the source block", "/"+glob.Escape(t.prefix+e.path))
			}
			found[i], err = l.readTree(ctx, repo, e.id, t.prefix+e.path+"/")
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	t.submodules = map[string]*tree{}
	for i, sub := range found {
		if sub != nil {
			t.submodules[t.entries[i].path] = sub
		}
	}
	return nil
}

// modules reads the commit's .gitmodules, by path. Without a readable one, a
// submodule can still be found in the work tree.
func (t *tree) modules(ctx context.Context) map[string]module {
	out, _ := t.repo.Run(ctx, "config", "-z", "--no-includes", "--blob", t.commit+":.gitmodules", "--list")
	paths, urls := map[string]string{}, map[string]string{}
	for _, record := range git.Records(out) {
		key, value, _ := strings.Cut(record, "\n")
		key, ok := strings.CutPrefix(key, "submodule.")
		if name, isPath := strings.CutSuffix(key, ".path"); ok && isPath {
			paths[name] = value
		} else if name, isURL := strings.CutSuffix(key, ".url"); ok && isURL {
			urls[name] = value
		}
	}
	modules := map[string]module{}
	for name, path := range paths {
		modules[path] = module{name, urls[name]}
	}
	return modules
}

// openSubmodule returns a repository that holds the pinned commit: the
// operator's own copy if that has it, or else the submodule's URL.
func (s *Store) openSubmodule(ctx context.Context, parent *repository, link entry, m module) (*repository, error) {
	url := m.url
	if c := parent.local; c != nil {
		var places []string
		if dir := filepath.Join(c.workTree, link.path); c.workTree != "" && exists(filepath.Join(dir, ".git")) {
			places = append(places, dir)
		}
		if filepath.IsLocal(m.name) {
			places = append(places, filepath.Join(c.gitDir, "modules", m.name), filepath.Join(c.commonDir, "modules", m.name))
		}
		for _, dir := range places {
			if repo, _, err := s.openLocal(ctx, dir); err == nil {
				if _, err := repo.resolve(ctx, link.id); err == nil {
					return repo, nil
				}
			}
		}
		if configured, err := c.Run(ctx, "config", "--get", "submodule."+m.name+".url"); err == nil {
			url = configured // "git submodule init" copies it from .gitmodules, so it earns no more trust
		}
	}
	if url == "" {
		return nil, errors.New("it is not on this machine, and .gitmodules gives no URL for it")
	}
	if strings.HasPrefix(url, "./") || strings.HasPrefix(url, "../") {
		url = joinURL(parent.origin.address(ctx), url)
	}
	repo, err := s.openRemote(ctx, url, false)
	if err == nil {
		_, err = repo.resolve(ctx, link.id)
	}
	return repo, err
}

// joinURL resolves a submodule's relative URL, for which the base is a folder
// and may have scp's form, host:path.
func joinURL(base, relative string) string {
	base, separator := strings.TrimRight(base, "/"), "/"
	for {
		if rest, ok := strings.CutPrefix(relative, "./"); ok {
			relative = rest
			continue
		}
		rest, ok := strings.CutPrefix(relative, "../")
		i := strings.LastIndexByte(base, '/')
		if i < 0 {
			i = strings.LastIndexByte(base, ':')
		}
		if !ok || i < 0 {
			return base + separator + relative
		}
		base, separator, relative = base[:i], base[i:i+1], rest
	}
}
