package glob_test

import (
	"testing"

	"gatekeeper/internal/glob"
)

func TestEitherUnicodeSpellingMatches(t *testing.T) {
	spellings := []string{"donn\u00e9es", "donne\u0301es"}
	for _, pattern := range spellings {
		for _, folder := range spellings {
			file := folder + "/a"
			if !glob.New([]string{pattern + "/"}).Match(file) || !glob.Rooted([]string{pattern}).Admits(file) {
				t.Errorf("%+q does not match %+q", pattern, file)
			}
			if got := glob.Parse(pattern).Match(file); got != (pattern == folder) {
				t.Errorf("in a .gitignore, %+q matches %+q: %v", pattern, file, got)
			}
		}
	}
}
