package audit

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

// CompareWith sets r.Base to what changed since a git ref. If the gate file is
// missing there, or does not load, everything counts as new, and note says why.
func (r *Report) CompareWith(ref string, opts hclconfig.Options) (note string, err error) {
	rev, err := openRevision(filepath.Dir(r.File), ref)
	if err != nil {
		return "", err
	}
	opts.Revision, opts.Inspect = rev, true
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
	r.Base = &Comparison{Ref: ref, Commit: rev.commit, Widened: widened, Changes: changes}
	return note, nil
}

// widenedDefaults returns what widens for a run that sets no variable, and that
// the values given to the audit have kept out of the changes found.
func widenedDefaults(path string, rev *revision, found []Change) []Change {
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

// revision is a commit, seen as the work tree that it would be.
type revision struct {
	root, commit string
	entries      map[string]entry // by absolute path
}

type entry struct {
	id   string
	size int
	link bool
}

func openRevision(dir, ref string) (*revision, error) {
	root, ok := git.Root(dir)
	if !ok {
		return nil, fmt.Errorf("--base needs a git repository, and %s is not in one", dir)
	}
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
	rev := &revision{root: root, commit: commit.ID, entries: map[string]entry{}}
	listing, err := git.Configured(root).Run(context.Background(), "ls-tree", "-r", "-z", "--long", rev.commit)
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
	if meanings = without(meanings, without(meanings, strings.Fields(out))); len(meanings) > 1 {
		return gate.Reasonf(gate.BadConfig, "%q may mean %s", name, strings.Join(meanings, " or ")).WithHint("give --base the whole name")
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

func (r *revision) Root() string { return r.root }

func (r *revision) Read(path string) ([]byte, string, error) {
	path, err := r.resolve(path)
	if err != nil {
		return nil, "", err
	}
	e, ok := r.entries[path]
	if !ok {
		return nil, "", fs.ErrNotExist
	}
	content, err := r.blob(e)
	return content, path, err
}

func (r *revision) blob(e entry) ([]byte, error) {
	if e.size > gate.MaxGateFile {
		return nil, hclconfig.ErrTooLarge
	}
	content := bytes.NewBuffer([]byte{})
	err := git.Configured(r.root).Stream(context.Background(), nil, content, "cat-file", "blob", e.id)
	return content.Bytes(), err
}

// resolve follows the commit's own links. One that leaves it finds nothing.
func (r *revision) resolve(path string) (string, error) {
	const maxLinks = 40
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

func (r *revision) List(dir string) ([]string, error) {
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
