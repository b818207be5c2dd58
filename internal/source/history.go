package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/text"
)

// history is what the rooms get of the repository beside the commit's own files.
type history struct {
	commits map[string]bool // the pinned commit and the ancestors that are sent
	shallow []string        // those of them whose parents are not sent
	tags    []tag
	paths   []string // of every file in those commits, sorted; nil without ancestors
}

type historyKey struct {
	commit string
	wanted gate.History
}

// checkHistory refuses ancestors in a gate that keeps files from its rooms,
// because the ancestors hold those files too.
func checkHistory(g *gate.Gate) error {
	hides := slices.ContainsFunc(g.Checks, func(c gate.Check) bool { return c.Tests != nil && c.Tests.HasHidden() })
	if g.Source.History != 0 && (hides || len(g.Source.Exclude) > 0) {
		return gate.Reasonf(gate.BadConfig, "history cannot go with files that are excluded or hidden").WithHint("keep one")
	}
	return nil
}

// readHistory finds the commit's ancestors, as far as they are wanted, and the tags on them and on it.
func (r *repository) readHistory(ctx context.Context, commit string, wanted gate.History) (*history, error) {
	h := &history{commits: map[string]bool{commit: true}, shallow: []string{commit}}
	if wanted != 0 {
		if err := r.readAncestors(ctx, h, commit, wanted); err != nil {
			return nil, err
		}
	}
	all, err := r.allTags(ctx)
	if err != nil {
		return nil, err
	}
	h.tags = slices.DeleteFunc(slices.Clone(all), func(t tag) bool { return !h.commits[t.target] })
	return h, r.origin.fetchTags(ctx, h.tags)
}

// readAncestors walks from the commit, one generation at a time, as "git clone --depth" does.
func (r *repository) readAncestors(ctx context.Context, h *history, commit string, wanted gate.History) error {
	shallowFile, err := r.origin.deepen(ctx)
	if err != nil {
		return err
	}
	graph, err := r.openGraph(ctx, commit, shallowFile)
	if err != nil {
		return err
	}
	defer graph.Close()
	h.shallow = nil
	generation := []string{commit}
	for depth := gate.History(0); len(generation) > 0; depth++ {
		var next []string
		for _, id := range generation {
			parents, cut, err := graph.parents(ctx, id)
			switch {
			case err != nil:
				return lacksHistory(r, commit, err)
			case depth == wanted && (cut || slices.ContainsFunc(parents, func(p string) bool { return !h.commits[p] })):
				h.shallow = append(h.shallow, id)
				continue
			case cut:
				return gate.Reasonf(gate.BadSource, "history is %s, but the shallow clone %s ends at commit %.12s", wanted, r.name, id).WithHint(deepenHint)
			}
			for _, parent := range parents {
				if !h.commits[parent] {
					h.commits[parent] = true
					next = append(next, parent)
				}
			}
		}
		generation = next
	}
	if h.paths, err = r.pathsIn(ctx, commit, h.shallow); err != nil {
		return lacksHistory(r, commit, err)
	}
	return nil
}

func lacksHistory(r *repository, commit string, err error) error {
	if git.MachineFault(err) {
		return err
	}
	return gate.Reasonf(gate.BadSource, "%s lacks part of the history of commit %.12s: %v", r.name, commit, err).
		WithHint("clone it without --filter, or remove history from the source block; otherwise run \"git fsck\"")
}

// graph reads a commit's ancestors from git, no further than it is asked.
type graph struct {
	io.Closer
	repo  *repository
	lines *bufio.Scanner
	read  map[string][]string // each commit's parents
	ends  map[string]bool     // the commits at which a shallow clone ends
}

func (r *repository) openGraph(ctx context.Context, commit, shallowFile string) (*graph, error) {
	ends, err := os.ReadFile(shallowFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	out := r.With("GIT_SHALLOW_FILE="+shallowFile).Output(ctx, nil, "rev-list", "--parents", commit)
	g := &graph{repo: r, lines: bufio.NewScanner(out), Closer: out, read: map[string][]string{}, ends: map[string]bool{}}
	for id := range strings.FieldsSeq(string(ends)) {
		g.ends[id] = true
	}
	return g, nil
}

// parents returns a commit's parents. cut means that it has some, but the clone is shallow there.
func (g *graph) parents(ctx context.Context, id string) (_ []string, cut bool, _ error) {
	if g.ends[id] {
		content, err := g.repo.Run(ctx, "cat-file", "commit", id)
		return nil, header(content, "parent") != "", err
	}
	for {
		if parents, ok := g.read[id]; ok {
			return parents, false, nil
		}
		if !g.lines.Scan() {
			return nil, false, cmp.Or(g.lines.Err(), errors.New("git did not list commit "+id))
		}
		line, parents, _ := strings.Cut(g.lines.Text(), " ")
		g.read[line] = strings.Fields(parents)
	}
}

// pathsIn lists every path that a commit or one of its ancestors has, down to the shallow ones.
func (r *repository) pathsIn(ctx context.Context, commit string, shallow []string) ([]string, error) {
	file, err := os.CreateTemp(r.Dir, "shallow-")
	if err != nil {
		return nil, err
	}
	for _, id := range shallow {
		_, writeErr := file.WriteString(id + "\n")
		err = cmp.Or(err, writeErr)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	out, err := r.With("GIT_SHALLOW_FILE="+file.Name()).Run(ctx, "log", "-z", "--format=", "--name-only", "--no-renames", "-c", "--root", commit, "--")
	return sortedSet(git.Records(out)), err
}

// checkIdentityFiles refuses a credential that an ancestor still holds.
func (h *history) checkIdentityFiles(g *gate.Gate) error {
	found := identityFiles(g, h.paths)
	if len(found) == 0 {
		return nil
	}
	return gate.Reasonf(gate.BadSource, "an earlier commit holds what may be a credential, and history would send it: %s", text.List(found)).
		WithHint("in the source block, ask for less history, or add keep = [%s] if these are harmless", patternsFor(found, h.paths))
}

// identityFiles returns the files that the policy takes for credentials and the source block does not keep.
func identityFiles(g *gate.Gate, files []string) (found []string) {
	identity, keep := glob.New(g.Policy.IdentityFiles), glob.New(g.Source.Keep)
	for _, file := range files {
		if file != "" && identity.Match(file) && !keep.Admits(file) {
			found = append(found, file)
		}
	}
	return found
}
