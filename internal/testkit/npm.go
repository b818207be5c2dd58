package testkit

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// NodeModules returns a node_modules folder that holds Jest, Vitest and Mocha.
func NodeModules(t testing.TB) string {
	t.Helper()
	npm := Tool(t, "npm", "npm")
	install := []string{"install", "--prefix=.", "--no-audit", "--no-fund", "--ignore-scripts", "--legacy-peer-deps", "jest@30", "vitest@4", "vite@7", "mocha@11", "chai@4"}
	return filepath.Join(Cached(t, "npm", strings.Join(install, " "), func(dir string) {
		cmd := exec.Command(npm, install...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			Missing(t, "the test runners from npm: "+string(out))
		}
	}), "node_modules")
}
