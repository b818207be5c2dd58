package source

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/text"
)

// maxPointer is the size limit of a Git LFS pointer.
const maxPointer = 1024

// Warnings says where what is sent differs from what the operator may expect.
// What it cannot find out, it leaves unsaid. Files in the run's own folders,
// such as the one for its evidence, do not count as uncommitted.
func (s *Snapshot) Warnings(ctx context.Context, ownFolders ...string) []gate.Reason {
	var warnings []gate.Reason
	if s.WorkTree != "" {
		paths, _ := s.store.statuses.Get(ctx, s.WorkTree, func() ([]string, error) { return s.root.repo.local.uncommitted(ctx) })
		if paths = s.root.repo.local.outside(paths, ownFolders); len(paths) > 0 {
			w := gate.Reasonf(gate.Uncommitted, "%s not sent: only commit %.12s is tested", count(len(paths), "uncommitted file is", "uncommitted files are"), s.SHA)
			if used := slices.DeleteFunc(slices.Clone(s.Protected), func(path string) bool { return !slices.Contains(paths, path) }); len(used) > 0 {
				w.Message += "; but the gate is made from the uncommitted " + text.List(used)
			}
			warnings = append(warnings, w.WithHint("commit what the gate should see"))
		}
	}
	if pointers := s.lfsPointers(ctx); len(pointers) > 0 {
		warnings = append(warnings, gate.Reasonf(gate.LFSPointers, "%s: %s", count(len(pointers), "Git LFS file is sent as a pointer", "Git LFS files are sent as pointers"), text.List(pointers)).
			WithHint("if a check needs the content, download it in a setup"))
	}
	for _, pattern := range s.patterns {
		if list := glob.New([]string{pattern}); !strings.HasPrefix(pattern, "!") && !slices.ContainsFunc(s.excluded, list.Match) {
			warnings = append(warnings, gate.Reasonf(gate.UnusedExclude, "the exclude pattern %q leaves nothing out of commit %.12s", pattern, s.SHA).
				WithHint("patterns follow .gitignore, from the repository's root; \"gatekeeper plan --files\" lists what is sent"))
		}
	}
	return warnings
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// uncommitted returns the files that "git status" lists. It turns off every
// filter and stays out of submodules, whose configuration may name programs.
func (c *clone) uncommitted(ctx context.Context) ([]string, error) {
	keys, err := c.Run(ctx, "config", "-z", "--name-only", "--list")
	if err != nil {
		return nil, err
	}
	g := c.With("GATEKEEPER_NOTHING=")
	for _, key := range git.Records(keys) {
		if strings.HasPrefix(key, "filter.") {
			g = g.WithOptions("--config-env=" + key + "=GATEKEEPER_NOTHING")
		}
	}
	out, err := g.Run(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	paths := git.Records(out)
	for i, record := range paths {
		paths[i] = record[min(len("XY "), len(record)):]
	}
	return paths, err
}

// outside returns the work tree's paths that lie in none of the operator's folders.
func (c *clone) outside(paths, folders []string) []string {
	paths = slices.Clone(paths)
	for _, folder := range folders {
		folder, err := filepath.Abs(folder)
		if err != nil {
			continue
		}
		for _, dir := range c.pathsOf([]string{folder}) {
			paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasPrefix(path, dir+"/") })
		}
	}
	return paths
}

func (l *layout) lfsPointers(ctx context.Context) []string {
	var pointers []string
	for t := range l.root.all() {
		var small []string
		for _, e := range t.entries {
			if !e.excluded && e.size > 0 && e.size < maxPointer {
				small = append(small, e.path)
			}
		}
		filters, _ := t.repo.attributes(ctx, attributeFiles(t.entries), small, "filter")
		for path, filter := range filters {
			if slices.Contains(filter, "filter=lfs") {
				pointers = append(pointers, t.prefix+path)
			}
		}
	}
	return sortedSet(pointers)
}
