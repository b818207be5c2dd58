//go:build linux

package tree

import (
	"path"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

const (
	ignoreFile = ".gitignore"
	// maxIgnoreText bounds all the .gitignore files that an agent wrote. One
	// past it ignores nothing.
	maxIgnoreText = 1 << 20
)

// rules are the ignore rules inside one folder. A folder gets them from the one
// above it, so no path is judged twice, however deep it lies.
type rules struct {
	all   bool // the folder itself is ignored
	lists *ruleList
}

// ruleList is one folder's patterns. They win over those from further up.
type ruleList struct {
	glob.List
	dir   string // with a last slash; empty for the root
	above *ruleList
}

func (r rules) with(dir string, list glob.List) rules {
	if len(list) > 0 {
		r.lists = &ruleList{list, dir, r.lists}
	}
	return r
}

func (r rules) ignores(e entry) bool {
	for l := r.lists; l != nil && !r.all; l = l.above {
		if selected, decided := l.Decide(e.path[len(l.dir):], e.isDir()); decided {
			return selected
		}
	}
	return r.all
}

func (r rules) inside(folder entry) rules { return rules{r.ignores(folder), r.lists} }

// scope is all that decides whether a new path in one folder is left out.
type scope struct {
	policy, commit, patched rules
	ignoredAtMark           bool // so what the folder held then is not on record
	loaded                  bool // the folder's own .gitignore is among the rules
}

func (s *scope) gitIgnores(e entry) bool { return s.commit.ignores(e) && s.patched.ignores(e) }

// scopes follows a walk, and gives the scope of each entry.
type scopes struct {
	tracker    *Tracker
	afterAgent bool
	textLeft   int64
	byDepth    []scope
}

func (t *Tracker) newScopes(afterAgent bool) *scopes {
	root := scope{policy: rules{}.with("", t.ignorePaths)}
	return &scopes{tracker: t, afterAgent: afterAgent, textLeft: maxIgnoreText, byDepth: []scope{root}}
}

func (s *scopes) of(e entry) (_ scope, err error) {
	in := &s.byDepth[e.depth]
	if !in.loaded {
		dir, _ := path.Split(e.path)
		patched := s.tracker.gitignores[dir]
		if s.afterAgent {
			patched, err = s.patchedList(in, e.dir, dir)
		}
		in.commit = in.commit.with(dir, s.tracker.gitignores[dir])
		in.patched = in.patched.with(dir, patched)
		in.loaded = true
	}
	return *in, err
}

// enter is called before the walk goes into a folder.
func (s *scopes) enter(folder entry) {
	in := s.byDepth[folder.depth]
	s.byDepth = append(s.byDepth[:folder.depth+1], scope{
		policy: in.policy.inside(folder), commit: in.commit.inside(folder), patched: in.patched.inside(folder),
		ignoredAtMark: in.ignoredAtMark || s.tracker.marked.ignored[folder.path],
	})
}

// patchedList returns a folder's .gitignore as the patch will have it: the
// agent's if it changed that file, and otherwise the commit's.
func (s *scopes) patchedList(in *scope, fd int, dir string) (glob.List, error) {
	t := s.tracker
	name := dir + ignoreFile
	e, ok, _ := lstat(fd, ignoreFile, dir) // the walk reports one that cannot be read
	switch {
	case !ok && t.marked.missing[name]:
		return t.gitignores[dir], nil
	case !ok || e.isDir() || e.mode == gate.ModeSymlink:
		return nil, nil
	case e.stamp == t.pristine[name] || e.stamp == t.marked.left[name].stamp || t.predatesMark(in, e):
		return t.gitignores[dir], nil
	case e.size > s.textLeft:
		return nil, nil
	}
	s.textLeft -= e.size
	text, err := t.read(e)
	return glob.Parse(string(text)), err
}
