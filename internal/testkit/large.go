package testkit

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"
)

// LargePath is the path of the i-th file of a [LargeRepository].
func LargePath(i int) string { return fmt.Sprintf("src/%d/%d/file%d.txt", i/2500, i/50%50, i) }

// LargeRepository commits n distinct files of 1 KiB, 50 to a folder, and the
// given ones, to a new repository at dir, and checks them out.
func LargeRepository(t testing.TB, dir string, n int, more Files) {
	t.Helper()
	var stream bytes.Buffer
	stream.WriteString("commit refs/heads/main\ncommitter test <test@example.invalid> 0 +0000\ndata 0\n")
	add := func(path string, content []byte) {
		fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
	}
	for i := range n {
		add(LargePath(i), bytes.Repeat(fmt.Appendf(nil, "%063d\n", i), 16))
	}
	for path, text := range more {
		add(path, []byte(text))
	}
	Git(t, dir, "init", "-q")
	cmd := exec.Command("git", "fast-import", "--quiet", "--depth=0")
	cmd.Dir, cmd.Stdin = dir, &stream
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git fast-import: %v\n%s", err, out)
	}
	Git(t, dir, "read-tree", "-u", "--reset", "HEAD")
}
