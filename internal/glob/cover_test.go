package glob_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"gatekeeper/internal/glob"
)

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		outer, inner string
		want         bool
	}{
		{"src", "src/a.go", true},
		{"src/", "src/a/**", true},
		{"src/**", "src/", true},
		{"src/**", "src", false}, // a file named src
		{"**", "a [ab].go docs/ !docs/x", true},
		{"src/*.go", "src/*_test.go", true},
		{"src/?.go", "src/*.go", false},
		{"a b", "b a", true},
		{"docs src !src/gen", "src !src/gen docs", true},
		{"src !src/gen", "src", false},
		{"src !src/gen", "!src/gen src", false},
		{"src", "src !src/gen", true},
		{"src/a.go", "src", false},
	} {
		if got := glob.Rooted(strings.Fields(c.outer)).Covers(glob.Rooted(strings.Fields(c.inner))); got != c.want {
			t.Errorf("[%s] covers [%s] = %v", c.outer, c.inner, got)
		}
	}
}

func TestCoversNeverClaimsTooMuch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	pattern := func() string {
		parts := make([]string, 1+r.IntN(3))
		for i := range parts {
			parts[i] = pick("a", "a", "b", "b", "ab", "*", "**", "a*", "*b", "?", "[ab]", "[!a]", "a**")
		}
		return pick("", "", "", "!", "!", "/") + strings.Join(parts, "/") + pick("", "", "", "/")
	}
	paths := []string{"a", "b", "ab", "c"}
	for i := 0; strings.Count(paths[i], "/") < 3; i++ {
		paths = append(paths, paths[i]+"/a", paths[i]+"/b", paths[i]+"/ab", paths[i]+"/c")
	}
	claims := 0
	for range 4000 {
		var outer []string
		for range 1 + r.IntN(4) {
			outer = append(outer, pattern())
		}
		inner := append([]string{pattern()}, outer...)
		r.Shuffle(len(inner), func(i, j int) { inner[i], inner[j] = inner[j], inner[i] })
		inner = inner[r.IntN(len(inner)):]
		compile := []func([]string) glob.List{glob.New, glob.Rooted}[r.IntN(2)]
		wide, narrow := compile(outer), compile(inner)
		if !wide.Covers(wide) {
			t.Fatalf("%q does not cover itself", outer)
		}
		if !wide.Covers(narrow) {
			continue
		}
		claims++
		for _, path := range paths {
			if narrow.Match(path) && !wide.Match(path) || narrow.Admits(path) && !wide.Admits(path) {
				t.Fatalf("%q is said to cover %q, but not %s", outer, inner, path)
			}
		}
	}
	if claims < 1000 {
		t.Errorf("only %d pairs were put to the test", claims)
	}
}
