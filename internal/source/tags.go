package source

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// tag is a tag of the operator's repository.
type tag struct {
	gate.Tag
	target string // what it names in the end, past any tag objects
}

func (t tag) annotated() bool { return t.ID != t.target }

// allTags is the origin's tags, but the same every time.
func (r *repository) allTags(ctx context.Context) ([]tag, error) {
	return r.tags.Get(ctx, struct{}{}, func() ([]tag, error) { return r.origin.tags(ctx) })
}

// tagsAmong picks the tags from refs as a server lists them, and sorts them by name.
func tagsAmong(refs map[string]string) (tags []tag) {
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		if name, ok := strings.CutPrefix(ref, "refs/tags/"); ok && !strings.HasSuffix(name, "^{}") {
			tags = append(tags, tag{gate.Tag{Name: name, ID: refs[ref]}, cmp.Or(refs[ref+"^{}"], refs[ref])})
		}
	}
	return tags
}

func (c *clone) tags(ctx context.Context) ([]tag, error) {
	// The variable makes git skip a broken tag, which is no reason to block a gate.
	out, err := c.With("GIT_REF_PARANOIA=0").Run(ctx, "show-ref", "--tags", "--dereference")
	if err != nil && git.ExitCode(err) != 1 { // 1 means that there is none
		return nil, gate.Reasonf(gate.BadSource, "cannot list the tags of %s: %v", c.name(), err).WithHint("\"git fsck\" shows what is wrong with them")
	}
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[ref] = id
	}
	return tagsAmong(refs), nil
}

func (c *clone) fetchTags(context.Context, []tag) error { return nil }

func (r *remote) tags(context.Context) ([]tag, error) { return tagsAmong(r.refs), nil }

func (r *remote) fetchTags(ctx context.Context, tags []tag) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.complete {
		return nil
	}
	var missing []string
	for _, t := range tags {
		if !t.annotated() {
			continue
		}
		if _, err := r.private.Run(ctx, "cat-file", "-e", t.ID); err != nil {
			missing = append(missing, t.ID)
		}
	}
	if len(missing) == 0 || r.fetch(ctx, []string{"--depth=1"}, missing...) == nil {
		return nil
	}
	return r.fetchEverything(ctx)
}

// tagsFor returns the tags of a commit that is sent as the given one. A stand-in
// gets tags of the same names, kinds and dates, so that "git describe" says the
// same. Their messages and signatures are about the real commit, and stay behind.
func (t *tree) tagsFor(ctx context.Context, tags []tag, sent string) (_ []gate.Tag, err error) {
	var result []gate.Tag
	for _, real := range tags {
		made := real.Tag
		switch {
		case sent == t.commit:
		case !real.annotated():
			made.ID = sent
		default:
			if made.ID, err = t.standInTag(ctx, real, sent); err != nil {
				return nil, err
			}
		}
		result = append(result, made)
	}
	return result, nil
}

func (t *tree) standInTag(ctx context.Context, real tag, standIn string) (string, error) {
	content, err := t.repo.Run(ctx, "cat-file", "tag", real.ID)
	if err != nil {
		return "", err
	}
	date := standInDate
	if tagger := header(content, "tagger"); strings.Contains(tagger, "> ") {
		date = tagger[strings.LastIndex(tagger, "> ")+2:]
	}
	object := "object " + standIn + "\ntype commit\ntag " + real.Name + "\ntagger " + standInAuthor + " " + date + "\n\n" + real.Name + "\n"
	return t.repo.Pipe(ctx, strings.NewReader(object), "hash-object", "-t", "tag", "-w", "--literally", "--stdin")
}

// header returns the first value of a field in a commit or a tag object.
func header(object, field string) string {
	head, _, _ := strings.Cut(object, "\n\n")
	for line := range strings.SplitSeq(head, "\n") {
		if value, ok := strings.CutPrefix(line, field+" "); ok {
			return value
		}
	}
	return ""
}
