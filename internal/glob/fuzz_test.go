package glob

import (
	"fmt"
	"strings"
	"testing"
)

// slowDecide is the plain definition of [List.Decide], which starts afresh for every path.
func slowDecide(l List, names []string, isDir bool) (selected, decided bool) {
	for _, p := range l {
		segments := p.fromRoot()
		matched := match(len(segments), len(names),
			func(s int) bool { return segments[s].anyDepth },
			func(s, i int) bool { return matchName(segments[s].atoms, names[i]) })
		if matched && (isDir || !p.dirOnly) {
			selected = !p.negated
			decided = true
		}
	}
	return selected, decided
}

func FuzzMatch(f *testing.F) {
	f.Add("*.go\n!a*.go\n", "x/a.go")
	f.Add("a/**/b/\n!**/c\n", "a/b/x/b/c")
	f.Add("/**/**/a/**", "a/a/é")
	f.Add("**/a/b\n!a/b/a/b", "a/b/a/b")
	f.Add("a/*/c/\n!a", "a/b/c")
	f.Add("\ufeff[![:digit:]]?\\ \r\n**/", "d/ab ")
	f.Fuzz(func(t *testing.T, gitignore, file string) {
		if len(gitignore)+len(file) > 400 {
			t.Skip("the plain definition is too slow for this")
		}
		for _, list := range []List{Parse(gitignore), Rooted(strings.Split(gitignore, "\n"))} {
			names := strings.Split(file, "/")
			want := false
			for n := 1; n <= len(names); n++ {
				path := strings.Join(names[:n], "/")
				isDir := n < len(names)
				selected, decided := slowDecide(list, names[:n], isDir)
				if gotSelected, gotDecided := list.Decide(path, isDir); gotSelected != selected || gotDecided != decided {
					t.Fatalf("Decide(%q) gives %t, %t; want %t, %t", path, gotSelected, gotDecided, selected, decided)
				}
				want = want || selected
			}
			if got := list.Match(file); got != want {
				t.Fatalf("Match gives %t, want %t", got, want)
			}
			if list.Admits(file) && !want {
				t.Fatal("the list admits a file that it does not match")
			}
		}
	})
}

// A wrong yes from Covers would let audit miss a change that widens a gate.
func FuzzCovers(f *testing.F) {
	f.Add("src", "src/*.go", "src/a.go")
	f.Add("**\n!tests", "src\n!src/gen", "src/a")
	f.Add("a/**\n!a/[bc]", "a/?\n!a/[a-d]", "a/e")
	f.Add("a/b*", "a/*", "a/c")
	f.Add("a/", "a", "a")
	f.Fuzz(func(t *testing.T, outerText, innerText, file string) {
		if len(outerText)+len(innerText)+len(file) > 200 || strings.Contains("/"+file+"/", "//") {
			t.Skip("too long, or not the path of a file")
		}
		for _, build := range []func([]string) List{New, Rooted} {
			outer := build(strings.Split(outerText, "\n"))
			inner := build(strings.Split(innerText, "\n"))
			if outer.Covers(inner) && (inner.Match(file) && !outer.Match(file) || inner.Admits(file) && !outer.Admits(file)) {
				t.Fatal("the outer list is said to cover the inner one, but it misses the file")
			}
		}
	})
}

// A matcher that starts afresh for each folder would run into the time-out of go test.
func TestAVeryDeepPath(t *testing.T) {
	list := New([]string{"*.key", "**/secrets/**", "a/**/b/", "!a/**/c"})
	folders := strings.Repeat("a/", 200_000)
	if list.Match(folders+"b") || !list.Match(folders+"b/c") || !list.Admits(folders+"x.key") {
		t.Error("got a wrong answer")
	}
}

func BenchmarkMatchByDepth(b *testing.B) {
	list := New([]string{"*.key", "**/secrets/**", ".github/workflows/", "a/**/b/"})
	for _, depth := range []int{4, 200, 2000} {
		file := strings.Repeat("a/", depth) + "file.go"
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			for b.Loop() {
				list.Match(file)
			}
		})
	}
}
