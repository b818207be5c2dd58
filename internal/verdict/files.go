package verdict

import (
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/testreport"
)

// files is a set of files that may hold tests.
type files struct {
	paths map[string]bool
	stems map[string]bool // their names, without folder and extension
}

func newFiles(paths []string) files {
	f := files{paths: map[string]bool{}, stems: map[string]bool{}}
	for _, file := range paths {
		stem, _, _ := strings.Cut(path.Base(file), ".")
		f.paths[file] = true
		f.stems[stem] = stem != ""
	}
	return f
}

// hold reports whether a test comes from one of the files. A plain JUnit report
// may not name a test's file, and its class or suite is then named after it.
func (f files) hold(test testreport.Test) bool {
	if test.File != "" || len(f.paths) == 0 {
		return f.paths[test.File]
	}
	words := strings.FieldsFunc(test.Class+" "+test.Suite, func(r rune) bool { return strings.ContainsRune(" ./:$", r) })
	return slices.ContainsFunc(words, func(word string) bool { return f.stems[word] })
}
