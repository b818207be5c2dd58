package glob

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

// Each case has a folder and a .gitignore of its own, so that git runs once.
func TestMatchAgreesWithGit(t *testing.T) {
	testkit.Tool(t, "git", "git")
	dir := t.TempDir()
	testkit.Git(t, dir, "init", "-q")
	rng := rand.New(rand.NewPCG(1, 1))
	join := func(from []string, most int, sep string) string {
		parts := make([]string, 1+rng.IntN(most))
		for i := range parts {
			parts[i] = from[rng.IntN(len(from))]
		}
		return strings.Join(parts, sep)
	}
	tokens := []string{
		"a", "a", "b", "ab", ".x", "é", "/", "/", "/", "*", "*", "**", "**/", "/**", "?", "!", " ", `\ `, `\*`, `\\`, `\!`, `\`, "#", "{a,b}", "{",
		"[ab]", "[!a]", "[^a]", "[a-b]", "[]a]", "[a-]", "[b-a]", "[[:alpha:]]", "[![:digit:]]", "[[:nope:]]", "[/]", "[", "]", "[é]", `[\]]`,
	}
	names := []string{"a", "a", "b", "b", "ab", "a.x", ".x", "é", "a b", "a ", "*", `\`, "!a", "#", "{a,b}", "]", "-", "1", "A", "\xff"}
	// Against its own manual, git 2.39 reads "a**/b" as "a" and then "**/b".
	gitQuirk := regexp.MustCompile(`^[^*?[\\]*[^*?[\\/]\*\*`)
	var texts, paths []string
	const each = 30
	for i := range 1500 {
		var text string
		for range 1 + rng.IntN(3) {
			line := join(tokens, 4, "")
			if gitQuirk.MatchString(line) {
				continue
			}
			text += []string{"", "", "!"}[rng.IntN(3)] + line + []string{"\n", "\r\n"}[rng.IntN(2)]
		}
		texts = append(texts, text)
		testkit.Write(t, dir, strconv.Itoa(i)+"/.gitignore", text)
		for range each {
			paths = append(paths, strconv.Itoa(i)+"/"+join(names, 3, "/"))
		}
	}
	cmd := exec.Command("git", "-c", "core.ignoreCase=false", "-c", "core.excludesFile=", "check-ignore", "--no-index", "-z", "--stdin")
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(strings.Join(paths, "\x00")), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	ignored := strings.Split(string(out), "\x00")
	slices.Sort(ignored)
	if len(ignored) < len(paths)/20 {
		t.Fatalf("git ignored only %d of %d paths", len(ignored), len(paths))
	}
	wrong := 0
	for i, path := range paths {
		_, want := slices.BinarySearch(ignored, path)
		_, file, _ := strings.Cut(path, "/")
		if got := Parse(texts[i/each]).Match(file); got != want {
			if wrong++; wrong <= 20 {
				t.Errorf("%q on %q: got %v, git says %v", texts[i/each], file, got, want)
			}
		}
	}
	if wrong > 0 {
		t.Errorf("%d of %d differ", wrong, len(paths))
	}
}

func TestAdmits(t *testing.T) {
	for _, tc := range []struct{ patterns, admitted, refused string }{
		{"src", "src src/a src/a/b", ".github/src/x srcs a/src"},
		{"*.go", "a.go", "x/a.go"},
		{"**/*.go", "a.go x/y/a.go", "a.py"},
		{"**", "a .github/x a/b/c", ""},
		{"src/", "src/a", "src"},
		{"src !src/gen", "src/a", "src/gen src/gen/a"},
		{"** !**/conftest.py", "a/b.py", "conftest.py a/conftest.py"},
		{"src !src/gen src/gen/keep", "src/gen/keep", "src/gen/a"},
		{"** !tests tests/new.py", "tests/new.py a", "tests/old.py"},
		{"src !*_test.go !tests/", "src/a.go", "src/a_test.go src/x/a_test.go src/tests/t"},
		{"** !/conftest.py", "a/conftest.py", "conftest.py"},
		{"!a", "", "a b"},
		{"", "", "a"},
	} {
		list := Rooted(strings.Fields(tc.patterns))
		for want, files := range map[bool]string{true: tc.admitted, false: tc.refused} {
			for _, file := range strings.Fields(files) {
				if list.Admits(file) != want {
					t.Errorf("%q admits %q: want %v", tc.patterns, file, want)
				}
			}
		}
	}
}

func TestValidate(t *testing.T) {
	for _, text := range []string{"", "!", "/", "./src", "a/../b", "a//b", "[a", `a\`, "[[:nope:]]", "*.{js,ts}", `tests\t`} {
		if Validate(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	for _, text := range []string{"a", "!a/", "/a/**/b", "{", ".env.*", "[[:digit:]]", "[]]", `\{a,b}`, "{{name}}/a", `a\*`} {
		if err := Validate(text); err != nil {
			t.Error(err)
		}
	}
}

func TestParseTakesFilesAsSaved(t *testing.T) {
	list := Parse("\ufeffa\r\n# b\r\n\r\nc")
	if !list.Match("a") || !list.Match("c") || list.Match("# b") {
		t.Errorf("%+v", list)
	}
}

// A name comes from an agent and a pattern from a .gitignore of any origin.
func TestManyStarsDoNotBacktrackForEver(t *testing.T) {
	list := New([]string{strings.Repeat("*a", 30) + "b", strings.Repeat("**/a/", 30) + "b"})
	if list.Match(strings.Repeat("a", 200)) || list.Match(strings.Repeat("a/", 200)+"c") {
		t.Error("matched")
	}
}
