package glob

import (
	"path"
	"strings"
)

// Covering returns patterns that match the chosen files, and no other of all
// the files. Several files of one folder share a pattern for their extension
// where that matches nothing more.
func Covering(chosen, all []string) []string {
	chosenOfKind := map[string]int{}
	for _, file := range chosen {
		chosenOfKind[sameKind(file)]++
	}
	allOfKind := map[string]int{}
	for _, file := range all {
		// A pattern also matches the folders above a file.
		for name := file; name != "."; name = path.Dir(name) {
			allOfKind[sameKind(name)]++
		}
	}
	var patterns []string
	written := map[string]bool{}
	for _, file := range chosen {
		pattern := sameKind(file)
		if n := chosenOfKind[pattern]; n == 1 || n != allOfKind[pattern] || path.Ext(file) == "" {
			pattern = "/" + Escape(file)
		}
		if !written[pattern] {
			written[pattern] = true
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// sameKind returns the pattern for a file's folder and extension.
func sameKind(file string) string {
	dir, _ := path.Split(file)
	return "/" + Escape(dir) + "*" + Escape(path.Ext(file))
}

var escaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// Escape returns a pattern in which each character of a path stands for itself.
func Escape(name string) string {
	escaped := escaper.Replace(name)
	if rest, ok := strings.CutSuffix(escaped, " "); ok {
		return rest + `\ `
	}
	return escaped
}
