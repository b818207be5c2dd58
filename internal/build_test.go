package internal

import (
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheBuildCoversEveryPackageOfTheRunner(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "./runner/server")
	list.Env = append(os.Environ(), "GOOS=linux")
	out, err := list.Output()
	if err != nil || !strings.Contains(string(out), "gatekeeper/internal/gate\n") {
		t.Fatalf("%v\n%s", err, out)
	}
	for name := range strings.FieldsSeq(string(out)) {
		if dir, ours := strings.CutPrefix(name, "gatekeeper/internal/"); ours {
			if found, _ := fs.Glob(runnerSource, dir+"/*.go"); len(found) == 0 {
				t.Errorf("the runner uses %s: add %s/*.go to runnerSource", name, dir)
			}
		}
	}
}

func TestTheBuildFollowsTheCodeButNotTheTests(t *testing.T) {
	build := func(code, test string) string {
		return hashSource(fstest.MapFS{"a/a.go": {Data: []byte(code)}, "a/a_test.go": {Data: []byte(test)}})
	}
	if build("1", "1") == build("2", "1") || build("1", "1") != build("1", "2") {
		t.Errorf("got %s, then %s for other code and %s for another test", build("1", "1"), build("2", "1"), build("1", "2"))
	}
}
