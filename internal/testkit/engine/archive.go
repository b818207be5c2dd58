package engine

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

// Programs returns a folder that holds the files of Debian packages, which are not installed.
func Programs(t testing.TB, packages ...string) string {
	t.Helper()
	return unpacked(t, packages...)
}

// Archive returns a file that containerd can import. It holds [Image], and the
// same files as localhost/pause:test, which only sleeps.
func Archive(t testing.TB) string {
	t.Helper()
	const pauseConfig = `{"Entrypoint": ["/bin/sleep", "infinity"]}`
	type entry struct {
		Config           string
		RepoTags, Layers []string
	}
	return filepath.Join(testkit.Cached(t, "images", imageConfig+pauseConfig+strings.Join(bootstrap, " "), func(dir string) {
		check(t, os.Link(rootFS(t), filepath.Join(dir, "layer.tar")))
		layer := describe(t, rootFS(t), "")
		var entries []entry
		for name, config := range map[string]string{Image: imageConfig, "localhost/pause:test": pauseConfig} {
			file := fmt.Sprintf("config%d.json", len(entries))
			testkit.Write(t, dir, file, fmt.Sprintf(
				`{"architecture": %q, "os": "linux", "config": %s, "rootfs": {"type": "layers", "diff_ids": [%q]}}`, runtime.GOARCH, config, layer.Digest))
			entries = append(entries, entry{file, []string{name}, []string{"layer.tar"}})
		}
		text, err := json.Marshal(entries)
		check(t, err)
		testkit.Write(t, dir, "manifest.json", string(text))
		run(t, dir, "sh", "-ec", "tar --remove-files -cf images.tar *.json layer.tar")
	}), "images.tar")
}
