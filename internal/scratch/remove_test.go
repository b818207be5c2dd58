package scratch

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestRemoveAllTakesAnyDepthAndFollowsNoLink(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	outside, top := t.TempDir(), t.TempDir()
	check(os.WriteFile(filepath.Join(outside, "kept"), nil, 0o600))
	dir, err := os.OpenRoot(top)
	check(err)
	for range 300 {
		check(dir.Mkdir("d", 0o700))
		check(dir.Symlink(outside, "link"))
		inner, err := dir.OpenRoot("d")
		check(err)
		dir.Close()
		dir = inner
	}
	dir.Close()

	var limit syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 100, Max: limit.Max}))
	err = RemoveAll(top)
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(err)
	if _, err := os.Lstat(top); err == nil {
		t.Error("the folder is still there")
	}
	_, err = os.Lstat(filepath.Join(outside, "kept"))
	check(err)
}
