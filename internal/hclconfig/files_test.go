package hclconfig_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/testkit"
)

func TestOnlyWhatCouldBeCommittedIsRead(t *testing.T) {
	outside := folder(t)
	repo := filepath.Join(outside, "re po")
	testkit.Write(t, outside, "private", "x")
	testkit.Commit(t, repo, testkit.Files{
		".gitignore": ".env\nbuild/\n", ".env": "x", "build/out": "x", "top.txt": "\ufefftop\r\n",
		"ci/tasks/a.md": "a", "ci/tasks/.env": "x", "ci/t.tpl": "${upper(n)}",
	})
	testkit.Commit(t, filepath.Join(repo, "build/nested"), testkit.Files{"f": "x"})
	testkit.Write(t, repo, "ci/tasks/untracked.md", "u")
	dir := filepath.Join(repo, "ci")
	for link, target := range map[string]string{"out": "../../private", "up": outside, "env": "../.env", "cfg": "../.git/config", "in": "../top.txt"} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Fatal(err)
		}
	}
	if err := syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	with := func(line string) (*hclconfig.File, error) {
		return hclconfig.Load(testkit.Write(t, dir, "gate.hcl", inGate(line)), hclconfig.Options{})
	}
	for name, want := range map[string]string{
		"../../private": "outside", outside + "/private": "outside", "out": "a link leads", "up/private": "a link leads",
		"../.git/config": "inside .git", "cfg": "inside .git", "../.env": "git ignores it", "env": "git ignores it",
		"../build/out": "git ignores it", "../build/nested/f": "git ignores it", "fifo": "not a regular file", "none": "no such file",
	} {
		for _, line := range []string{`task_file = "` + name + `"`, `task = file("` + name + `")`, `task = templatefile("` + name + `", {})`} {
			_, err := with(line)
			wantError(t, err, want)
		}
	}
	for _, args := range []string{`"../..", "*"`, `".", "../../*"`, `"up", "*"`, `"../.git", "*"`, `"../build/nested", "*"`} {
		_, err := with(`task = jsonencode(fileset(` + args + `))`)
		wantError(t, err, "cannot read")
	}
	_, err := with(`task = join("", [for f in fileset(".", "env") : file(f)])`)
	wantError(t, err, "git ignores it")

	file, err := with(`task = join(" ", concat([file("in"), templatefile("t.tpl", { n = "x" })], tolist(fileset(".", "tasks/*"))))`)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "task", string(file.Gates[0].Task), "top\n X tasks/a.md tasks/untracked.md")
	equal(t, "reads", file.Gates[0].Config.Reads, []string{dir + "/in", dir + "/t.tpl", repo + "/top.txt"})
}

func TestWithoutGitOnlyTheFolderIsRead(t *testing.T) {
	dir := folder(t)
	testkit.Write(t, dir, "private", "x")
	testkit.Write(t, dir, "in/a/b.md", "b")
	_, err := hclconfig.Load(testkit.Write(t, dir, "in/gate.hcl", inGate(`task_file = "../private"`)), hclconfig.Options{})
	wantError(t, err, "outside")
	file, err := hclconfig.Load(testkit.Write(t, dir, "in/gate.hcl", inGate(`task = join("", [for f in fileset(".", "**/*.md") : file(f)])`)), hclconfig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "task", string(file.Gates[0].Task), "b")
}
