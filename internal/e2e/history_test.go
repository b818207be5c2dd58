//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"gatekeeper/internal/testkit"
)

func TestRoomsGetTagsAndTheHistoryThatTheGateAsksFor(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, check, planned string }{
		"the commit's own tag": {"", `test "$(git tag)" = v2; test "$(git describe)" = v2; test "$(git rev-list --count HEAD)" = 1`, ""},
		"a stand-in's tag":     {`exclude = ["app.txt"]`, `test "$(git describe)" = v2; test ! -e app.txt`, ""},
		"one ancestor":         {"history = 1", `test "$(git tag)" = v2; test "$(git rev-list --count HEAD)" = 2`, "their tags: 1"},
		"all ancestors": {`history = "all"`, `git describe HEAD^ | grep '^v1-1-g'; test "$(git rev-parse --is-shallow-repository)" = false
			git cat-file --batch-all-objects --batch >all; test "$(grep -ac 'the later fi[x]' all)" = 0`, "their tags: all"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := story{more: "source {\nsha = \"v2\"\n" + c.source + "\n}", checks: hclCheck("git fsck --strict; " + c.check)}.project(t)
			testkit.Git(t, p.Dir, "tag", "-m", "first", "v1")
			testkit.Commit(t, p.Dir, nil)
			testkit.Commit(t, p.Dir, nil)
			testkit.Git(t, p.Dir, "tag", "-m", "second", "v2")
			testkit.Commit(t, p.Dir, testkit.Files{"app.txt": "the later fix\n"})
			testkit.Git(t, p.Dir, "tag", "v3")
			p.run("plan").exits(0).says(c.planned)
			p.apply().ends()
			p.run("replay", filepath.Join(p.Out, "g")).exits(0)
		})
	}
}
