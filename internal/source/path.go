package source

import (
	"fmt"
	"strings"
)

// maxPath is Linux's limit on a path, and maxName on each part of it.
const (
	maxPath = 4095
	maxName = 255
)

// checkPath refuses a path that git would not check out.
func checkPath(path string) error {
	if len(path) > maxPath {
		return fmt.Errorf("the path %.60q… is longer than %d bytes", path, maxPath)
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." || len(name) > maxName || strings.Contains(name, "\x00") {
			return fmt.Errorf("%q is not a path inside the repository", path)
		}
		if spells(name, ".git", "git~1") {
			return fmt.Errorf("the path %q leads into .git", path)
		}
	}
	return nil
}

// spells reports whether some file system takes name for one of the given
// names, which are in lower case: HFS+ ignores case and some invisible
// characters; NTFS ignores case, last dots and spaces, and a stream's name, and
// splits at a backslash.
func spells(name string, names ...string) bool {
	name = strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name)
	for part := range strings.SplitSeq(name, `\`) {
		part, _, _ = strings.Cut(part, ":")
		part = strings.TrimRight(part, ". ")
		for _, name := range names {
			if strings.EqualFold(part, name) {
				return true
			}
		}
	}
	return false
}

// pathSet is a set of files' paths, held as a tree of names, so that a question
// about a path takes time in proportion to its length.
type pathSet struct {
	isFile bool
	below  map[string]*pathSet
}

func (s *pathSet) add(path string) {
	for name := range strings.SplitSeq(path, "/") {
		if s.below == nil {
			s.below = map[string]*pathSet{}
		}
		if s.below[name] == nil {
			s.below[name] = &pathSet{}
		}
		s = s.below[name]
	}
	s.isFile = true
}

// collides reports whether a file at path could not exist beside the set's
// files: it is one of them, a folder above one, or lies below one.
func (s *pathSet) collides(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if s = s.below[name]; s == nil {
			return false
		}
		if s.isFile {
			return true
		}
	}
	return true
}
