package runnerbin

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gatekeeper/internal"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

// source writes a checkout whose command prints word.
func source(t *testing.T, word string) string {
	root := t.TempDir()
	testkit.Write(t, root, "go.mod", "module gatekeeper\n")
	testkit.Write(t, root, "cmd/gatekeeper-runner/main.go", fmt.Sprintf("package main\nimport \"syscall\"\nfunc main() { syscall.Write(1, []byte(%q)) }\n", word))
	return root
}

func compile(t *testing.T, root, path string, flags ...string) *Binary {
	t.Helper()
	cmd := exec.Command("go", append(append([]string{"build", "-o", path}, flags...), "./cmd/gatekeeper-runner")...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	b, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestInstalledLayouts(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("it runs programs for linux/amd64")
	}
	dir := t.TempDir()
	static, stale, dynamic := filepath.Join(dir, "static"), filepath.Join(dir, "stale"), "/bin/sh"
	compile(t, source(t, internal.RunnerBuild()), static)
	compile(t, source(t, "an earlier build"), stale)
	mac := testkit.Write(t, dir, "mac", "not an ELF file")
	const self, release = "bin/gatekeeper", "gatekeeper-runner-linux-amd64"
	for _, c := range []struct{ self, runner, at, arch, want string }{
		{static, static, "elsewhere", "amd64", self},
		{static, static, "bin/gatekeeper-runner", "amd64", "bin/gatekeeper-runner"},
		{static, static, "bin/" + release, "amd64", "bin/" + release},
		{static, stale, "bin/gatekeeper-runner", "amd64", self},
		{static, dynamic, "bin/gatekeeper-runner", "amd64", self},
		{static, static, "bin/gatekeeper-runner-linux-arm64", "arm64", ""}, // its name lies
		{dynamic, static, "elsewhere", "amd64", ""},
		{dynamic, stale, "bin/" + release, "amd64", ""},
		{dynamic, static, "bin/gatekeeper-linux-amd64", "amd64", "bin/gatekeeper-linux-amd64"},
		{mac, static, "lib/gatekeeper/" + release, "amd64", "lib/gatekeeper/" + release},
		{mac, static, "links/" + release, "amd64", "links/" + release},
	} {
		prefix := t.TempDir() + "/"
		for name, from := range map[string]string{self: c.self, c.at: c.runner} {
			text, _ := os.ReadFile(from)
			if err := os.Chmod(testkit.Write(t, prefix, name, string(text)), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		got := installed([]string{prefix + self, prefix + "links/gatekeeper"}, c.arch)
		if strings.TrimPrefix(got, prefix) != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestNameFollowsTheContent(t *testing.T) {
	a, b := source(t, "a"), source(t, "b")
	for _, flag := range []string{"-ldflags=", "-ldflags=-buildid=", "-ldflags=-buildid=release"} {
		name := func(root string) string { return compile(t, root, filepath.Join(t.TempDir(), "runner"), flag).Name }
		if first, again, other := name(a), name(a), name(b); first != again || first == other {
			t.Errorf("%s: got %s and %s for one program, %s for another", flag, first, again, other)
		}
	}
}

func TestBuildOrSayHow(t *testing.T) {
	if _, err := build(t.Context(), "", "amd64"); !strings.Contains(gate.ReasonOf(err, "").Hint, "GOARCH=amd64 go build") {
		t.Errorf("got %v with no source", err)
	}
	if _, err := Find(t.Context(), "riscv64"); gate.ReasonOf(err, "").Code != gate.BadHost {
		t.Errorf("got %v for riscv64", err)
	}
	if root := sourceRoot(); root != testkit.ModuleRoot(t) {
		t.Errorf("the source is at %q", root)
	}

	goCache, _ := exec.Command("go", "env", "GOCACHE").Output()
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Cleanup(func() { clear(built) })
	path, err := build(t.Context(), source(t, "a"), "amd64")
	if err != nil || installed([]string{path}, "amd64") != path {
		t.Errorf("built %q: %v", path, err)
	}
}

func TestCompressedUnpacksToTheFile(t *testing.T) {
	for _, size := range []int64{1, 1 << 20, 3<<20 + 1} {
		file := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(file)
		compressed, err := compress(bytes.NewReader(file), size)
		if err != nil {
			t.Fatal(err)
		}
		r, err := gzip.NewReader(bytes.NewReader(compressed))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, file) {
			t.Errorf("%d bytes do not come back: %v", size, err)
		}
	}
}
