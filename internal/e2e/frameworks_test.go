//go:build linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

// toolchain is what a gate needs to run one real test framework without a network.
type toolchain struct {
	framework string
	run       string
	host      string   // a host block, if the system's folders are not enough
	setup     string   // blocks of the gate
	env       []string // for gatekeeper itself
}

func toolchainOf(t testing.TB, framework string) toolchain {
	t.Helper()
	testkit.Root(t)
	c := toolchain{framework: framework}
	var tools, path []string
	// A room sees the folder "share" beside the "bin" of any tool.
	share := func(prefix string) string {
		tools = append(tools, "test-data")
		path = append(path, filepath.Join(prefix, "bin"))
		return filepath.Join(prefix, "share")
	}
	switch framework {
	case "pytest":
		testkit.Tool(t, "/usr/bin/pytest", "python3-pytest")
		c.run = "python3 -m pytest -q tests"
	case "go":
		tools = append(tools, "go")
		c.run = "go test ./..."
		c.setup = hclCommand("setup", "cache", fmt.Sprintf("mkdir ~/.cache\ncp -rs --no-preserve=mode %q ~/.cache/go-build\nprintf '%%s\\n' '%s' >>$GATE_ENV",
			share(warmGoCache(t)), strings.Join(goEnv(), "' '")))
	case "cargo":
		testkit.Tool(t, "cargo", "cargo")
		tools = append(tools, "cargo")
		c.run = "cargo test"
		if home, err := exec.Command("rustup", "show", "home").Output(); err == nil {
			c.env = append(c.env, "RUSTUP_HOME="+strings.TrimSpace(string(home)))
		}
	default:
		testkit.Tool(t, "npm", "npm")
		tools = append(tools, "node")
		c.run = "npm test"
		script := "echo npm_config_update_notifier=false >>$GATE_ENV\n"
		if framework == "node" {
			script += "npm install --no-audit --no-fund"
		} else {
			script += fmt.Sprintf("mkdir node_modules\nln -s %q/node_modules/{*,.bin} node_modules\n", share(sharedModules(t))) +
				"if grep -q postinstall package.json; then npm run postinstall; fi"
		}
		c.setup = hclCommand("setup", "install", script)
	}
	if len(tools) > 0 {
		c.host = fmt.Sprintf("host \"local\" \"tools\" {\ntools = [\"%s\"]\n}\n", strings.Join(tools, `", "`))
	}
	c.env = append(c.env, "PATH="+strings.Join(append(path, os.Getenv("PATH")), ":"))
	return c
}

// sharedData returns the prefix of a tool named test-data, whose folder "share" fill has filled.
func sharedData(t testing.TB, name, recipe string, fill func(share string)) string {
	t.Helper()
	return testkit.Cached(t, name, recipe, func(dir string) {
		if err := os.Chmod(testkit.Write(t, dir, "bin/test-data", "#!/bin/sh\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		testkit.Write(t, dir, "share/.keep", "")
		fill(filepath.Join(dir, "share"))
	})
}

func sharedModules(t testing.TB) string {
	t.Helper()
	modules := testkit.NodeModules(t)
	return sharedData(t, "room-npm", modules, func(share string) { outputOf(t, exec.Command("cp", "-al", modules, share)) })
}

// goEnv has a room compile as these tests were compiled, so that it can use the same cache entries.
func goEnv() []string {
	return []string{"CGO_ENABLED=0", "GOFLAGS=" + strings.TrimSpace(os.Getenv("GOFLAGS")+" -vet=off")}
}

// warmGoCache copies the standard library's entries out of the user's build
// cache. Without them, each room would spend 15 seconds on compiling it.
func warmGoCache(t testing.TB) string {
	t.Helper()
	goCommand := func(args ...string) *exec.Cmd {
		cmd := exec.Command("go", args...)
		cmd.Env = append(os.Environ(), goEnv()...)
		return cmd
	}
	return sharedData(t, "room-go", fmt.Sprint(runtime.Version(), goEnv()), func(share string) {
		cache := outputOf(t, goCommand("env", "GOCACHE"))
		copyFiles := exec.Command("cp", "--parents", "--target-directory", share)
		copyFiles.Dir = cache
		listed := outputOf(t, goCommand("list", "-export", "-deps", "-f", "{{.BuildID}} {{.Export}}", "testing", "testing/internal/testdeps", "os/exec"))
		for line := range strings.Lines(listed) {
			id, export, _ := strings.Cut(strings.TrimSpace(line), " ")
			// A build id starts with the name of the entry that points to the compiled package.
			id, _, _ = strings.Cut(id, "/")
			action, err := base64.RawURLEncoding.DecodeString(id)
			if err != nil || export == "" {
				continue
			}
			entries, _ := filepath.Glob(fmt.Sprintf("%s/%x/%x*-a", cache, action[:1], action))
			for _, file := range append(entries, export) {
				copyFiles.Args = append(copyFiles.Args, strings.TrimPrefix(file, cache+"/"))
			}
		}
		outputOf(t, copyFiles)
	})
}

func outputOf(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd.Path, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// project commits files, and a gate named g that has these blocks.
func (c toolchain) project(t testing.TB, files testkit.Files, blocks string) *project {
	t.Helper()
	p := newProject(t, files)
	p.Env = append(p.Env, c.env...)
	testkit.Write(t, p.Dir, "gate.hcl", fmt.Sprintf("%sgate \"g\" {\nlimits { wall_clock = \"20m\" }\n%s%s}\n", c.host, c.setup, blocks))
	return p
}

// block returns a check or a tests block that must go from red to green.
func (c toolchain) block(kind string, attributes ...string) string {
	if kind == "tests" {
		attributes = append(attributes, fmt.Sprintf("framework = %q", c.framework))
	}
	return hclCommand(kind, "unit", c.run, append(attributes, "red_before = true")...)
}
