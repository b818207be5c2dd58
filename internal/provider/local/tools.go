package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
)

// FindTools implements [provider.ToolFinder].
func (machine) FindTools(ctx context.Context, names []string, dir string) ([]provider.Tool, error) {
	var tools []provider.Tool
	for _, name := range names {
		found, err := Locate(ctx, name, dir)
		if err != nil {
			return nil, err
		}
		if found.Bin != "" {
			tools = append(tools, found)
		}
	}
	return tools, nil
}

// locators ask a tool where it really is, since version managers put shims on
// PATH. Each prints its installation's prefix.
var locators = map[string][]string{
	"go":      {"go", "env", "GOROOT"},
	"gofmt":   {"go", "env", "GOROOT"},
	"node":    nodePrefix,
	"npm":     nodePrefix,
	"npx":     nodePrefix,
	"cargo":   rustPrefix,
	"rustc":   rustPrefix,
	"python":  pythonPrefix("python"),
	"python3": pythonPrefix("python3"),
	"pip":     pythonPrefix("python3"),
	"pip3":    pythonPrefix("python3"),
	"ruby":    {"ruby", "-e", "puts RbConfig::CONFIG['prefix']"},
}

var (
	nodePrefix = []string{"node", "-p", "path.resolve(process.execPath, '../..')"}
	rustPrefix = []string{"rustc", "--print", "sysroot"}
)

func pythonPrefix(python string) []string {
	return []string{python, "-I", "-c", "import sys; print(sys.base_prefix)"}
}

// installed names what an installation's prefix holds. Its etc and var are the operator's.
var installed = []string{"bin", "lib", "lib64", "libexec", "include", "share", "conf", "jmods", "release", "ssl"}

func findTool(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", gate.Reasonf(gate.BadHost, "tools names %q, which is not on PATH", name).
			WithHint("install it, or remove it from tools")
	}
	return filepath.Abs(path)
}

// Locate finds the installation of a command on the operator's PATH. dir is
// where version managers should look for their choice of version.
func Locate(ctx context.Context, name, dir string) (provider.Tool, error) {
	onPath, err := findTool(name)
	if err != nil {
		return provider.Tool{}, err
	}
	file, err := filepath.EvalSymlinks(onPath)
	if err != nil {
		return provider.Tool{}, err
	}
	prefix := filepath.Dir(filepath.Dir(file))
	switch locator, known := locators[name]; {
	case known:
		cmd := exec.CommandContext(ctx, locator[0], locator[1:]...)
		cmd.Dir = dir
		out, err := cmd.Output()
		if err != nil {
			return provider.Tool{}, fmt.Errorf("ask %s where it is installed: %w", locator[0], err)
		}
		if prefix, err = filepath.EvalSymlinks(strings.TrimSpace(string(out))); err != nil {
			return provider.Tool{}, fmt.Errorf("find the installation of %s: %w", name, err)
		}
		if locator[0] == "go" { // a GOROOT is all installation
			return public(provider.Tool{Bin: filepath.Join(prefix, "bin"), Paths: []string{prefix}})
		}
	case strings.HasPrefix(file, filepath.Dir(filepath.Dir(onPath))+"/lib/") && !personal(filepath.Dir(filepath.Dir(onPath))):
		prefix = filepath.Dir(filepath.Dir(onPath)) // a link from bin into lib, as npm makes
	case filepath.Base(filepath.Dir(file)) != "bin" || filepath.Base(file) != name || personal(prefix):
		return public(provider.Tool{Bin: filepath.Dir(onPath), Paths: []string{onPath}}) // a lone program
	}
	found := provider.Tool{Bin: filepath.Join(prefix, "bin")}
	if prefix == "/" || prefix == "/usr" || prefix == "/usr/local" {
		return provider.Tool{}, nil // every room has it
	}
	for _, part := range installed {
		if personal(prefix) && part != "bin" && part != "lib" && part != "include" {
			continue
		}
		if _, err := os.Stat(filepath.Join(prefix, part)); err == nil {
			found.Paths = append(found.Paths, filepath.Join(prefix, part))
		}
	}
	return public(found)
}

// personal reports whether prefix is a folder of the operator's own things,
// which only happens to have a bin.
func personal(prefix string) bool {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	return slices.ContainsFunc([]string{".", ".local", ".cargo", "go"}, func(dir string) bool {
		return prefix == filepath.Join(home, dir)
	})
}

// public refuses an installation that the room's user could not read.
func public(found provider.Tool) (provider.Tool, error) {
	for _, path := range found.Paths {
		info, err := os.Stat(path)
		if err != nil {
			return found, err
		}
		if info.Mode()&0o004 == 0 {
			return found, gate.Reasonf(gate.BadHost, "a room's user could not read %s", path).
				WithHint("run: chmod -R o+rX %q (the folders above it may stay private)", path)
		}
	}
	return found, nil
}
