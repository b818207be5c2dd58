package glob_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gatekeeper/internal/glob"
)

func TestCoveringSharesAPatternInAFolder(t *testing.T) {
	chosen := []string{".env", "a/1.pem", "a/2.pem", "b/1.pem", "b/2.pem"}
	got := glob.Covering(chosen, append([]string{"a/x.go", "b/3.pem"}, chosen...))
	if want := []string{"/.env", "/a/*.pem", "/b/1.pem", "/b/2.pem"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCoveringMatchesTheChosenFilesAlone(t *testing.T) {
	// A file's name starts with f and a folder's with d, so that no path is both.
	ending := rapid.SampledFrom([]string{"", "1", "1.pem", "2.pem", "*.pem", "[1].pem", "?", " ", "{a,b}.key", `\.key`})
	file := rapid.Custom(func(t *rapid.T) string {
		var parts []string
		for _, end := range rapid.SliceOfN(ending, 0, 1).Draw(t, "folders") {
			parts = append(parts, "d"+end)
		}
		return strings.Join(append(parts, "f"+ending.Draw(t, "name")), "/")
	})
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfNDistinct(file, 1, 20, rapid.ID).Draw(t, "all")
		chosen := all[:rapid.IntRange(1, len(all)).Draw(t, "chosen")]
		patterns := glob.Covering(chosen, all)
		for _, name := range all {
			if matched := glob.New(patterns).Match(name); matched != slices.Contains(chosen, name) {
				t.Fatalf("%q matches %q: %v", patterns, name, matched)
			}
		}
	})
}
