package framework

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

func init() { frameworks["go"] = goTest{} }

// goTest is the go test command.
type goTest struct{}

func (goTest) Usual() Usual {
	return Usual{
		Run:   "go test ./...",
		Paths: []string{"*_test.go", "testdata/"},
		Help:  `the command must run "go test", and must call go by that name and not by a path, as in run = "go test ./..."`,
	}
}

func (goTest) Prepare(run Run) Prepared {
	names := map[string][]string{}
	for _, test := range run.Only {
		if test.File == "" || test.LoadFailure {
			return prepareShim(run, "go", "")
		}
		dir := path.Join(run.Top, path.Dir(test.File))
		names[dir] = append(names[dir], goTopLevel(test.Name))
	}
	var only strings.Builder
	for _, dir := range slices.Sorted(maps.Keys(names)) {
		fmt.Fprintf(&only, "%s\n^(%s)$\n", dir, strings.Join(names[dir], "|"))
	}
	return prepareShim(run, "go", only.String())
}

// goTopLevel returns the name of the function that a test or subtest is in.
func goTopLevel(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}
