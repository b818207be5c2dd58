package testkit

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// Cached returns a folder that outlives the tests, filled once per recipe.
func Cached(t testing.TB, name, recipe string, fill func(dir string)) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.UserCacheDir()
	check(err)
	dir := filepath.Join(root, "gatekeeper-test", fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(recipe))))
	check(os.MkdirAll(filepath.Dir(dir), 0o755))
	lock := flock.New(dir + ".lock")
	check(lock.Lock())
	defer lock.Close()
	if _, err := os.Stat(dir); err != nil {
		draft := dir + ".new"
		check(os.RemoveAll(draft))
		check(os.Mkdir(draft, 0o755))
		fill(draft)
		check(os.Rename(draft, dir))
	}
	return dir
}
