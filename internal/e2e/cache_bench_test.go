//go:build linux

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

// costedFix is a project with a bug, its fix, and the commands that prove the fix.
type costedFix struct {
	files, fix    testkit.Files
	install, test string // by hand
	blocks        string // of the gate
	env           []string
}

func goFix(*testing.B) costedFix {
	const source = `package slug

import (
	"encoding/json"
	"regexp"
	"strings"
)

func Slug(title string) string { return %s }

func JSON(title string) ([]byte, error) { return json.Marshal(strings.ToLower(Slug(title))) }
`
	const replace = `regexp.MustCompile("\\W+").ReplaceAllString(title, "-")`
	return costedFix{
		files: testkit.Files{"go.mod": "module slug\n\ngo 1.22\n", "slug.go": fmt.Sprintf(source, replace), "slug_test.go": `package slug

import "testing"

func TestEnds(t *testing.T) {
	if got := Slug("a b!"); got != "a-b" {
		t.Fatal(got)
	}
}
`},
		fix:     testkit.Files{"slug.go": fmt.Sprintf(source, "strings.Trim("+replace+`, "-")`)},
		install: "go mod download",
		test:    "go test ./...",
		blocks: hclCached("build", "go test -run '^$' ./...", `key = ["go.mod"]`, `paths = ["~/.cache/go-build"]`, "whole_checkout = true", keepAWeek) +
			`tests "unit" {
				framework  = "go"
				red_before = true
			}`,
	}
}

func nodeFix(b *testing.B) costedFix {
	said, err := exec.Command("npm", "config", "get", "registry").Output()
	registry, _ := url.Parse(strings.TrimSpace(string(said)))
	if err != nil || registry == nil {
		testkit.Missing(b, "npm")
	}
	const source = "const _ = require('lodash');\nconst express = require('express');\nexports.app = express();\nexports.slug = (title) => _.%s(title);\n"
	const install = "npm ci --no-audit --no-fund"
	fix := costedFix{
		files: testkit.Files{
			".gitignore":   "node_modules\n",
			"package.json": `{"scripts": {"test": "mocha"}, "dependencies": {"express": "4.21.2", "lodash": "4.17.21"}, "devDependencies": {"mocha": "10.8.2", "eslint": "8.57.1"}}`,
			"slug.js":      fmt.Sprintf(source, "snakeCase"),
			"test/slug.js": "const assert = require('assert');\nconst { slug } = require('../slug');\nit('uses dashes', () => {\n  assert.strictEqual(slug('a b!'), 'a-b');\n});\n",
		},
		fix:     testkit.Files{"slug.js": fmt.Sprintf(source, "kebabCase")},
		install: install,
		test:    "npm test",
		env:     []string{"npm_config_registry=" + registry.String(), "NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt", "npm_config_update_notifier=false"},
		blocks: hclCached("packages", install, `key = ["package.json", "package-lock.json"]`, `paths = ["node_modules"]`, keepAWeek) +
			fmt.Sprintf(`network { setup = [%q] }
			env { allow = ["npm_config_registry", "NODE_EXTRA_CA_CERTS", "npm_config_update_notifier"] }
			tests "unit" {
				framework  = "mocha"
				run        = "npm test"
				red_before = true
			}`, registry.Host),
	}
	dir := b.TempDir()
	testkit.Write(b, dir, "package.json", fix.files["package.json"])
	if out, err := exec.Command("npm", "install", "--package-lock-only", "--no-audit", "--prefix", dir).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	lock, err := os.ReadFile(filepath.Join(dir, "package-lock.json"))
	if err != nil {
		b.Fatal(err)
	}
	fix.files["package-lock.json"] = string(lock)
	return fix
}

// BenchmarkCache compares the CPU time of proving a fix by hand, from cold, with
// that of a gate: first from cold, and then with its kept cache.
func BenchmarkCache(b *testing.B) {
	for name, describe := range map[string]func(*testing.B) costedFix{"go": goFix, "node": nodeFix} {
		b.Run(name, func(b *testing.B) {
			fix := describe(b)
			fix.files["gate.hcl"] = "gate \"g\" {\nlimits { wall_clock = \"30m\" }\npatch { ref = \"change\" }\n" + fix.blocks + "\n}"
			var hand, cold, kept float64
			for b.Loop() {
				p := newProject(b, fix.files)
				p.Env = append(append(p.Env, fix.env...), "GATEKEEPER_CACHE="+b.TempDir())
				testkit.Git(b, p.Dir, "switch", "-qc", "change")
				testkit.Commit(b, p.Dir, fix.fix)
				testkit.Git(b, p.Dir, "switch", "-q", "main")
				cold += cpuSeconds(b, p.command("apply", "--out", p.Out))
				kept += cpuSeconds(b, p.command("apply", "--out", p.Out))
				byHand := exec.Command("bash", "-ec", fmt.Sprintf("%s; if %s; then exit 1; fi; git switch -q change; %[2]s", fix.install, fix.test))
				byHand.Dir = p.Dir
				byHand.Env = p.Env
				hand += cpuSeconds(b, byHand)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(hand/float64(b.N), "cpu-s-by-hand")
			b.ReportMetric(cold/hand, "cold/hand")
			b.ReportMetric(kept/hand, "kept/hand")
		})
	}
}

// cpuSeconds runs a command that must succeed. Its time includes that of every process below it.
func cpuSeconds(b *testing.B, cmd *exec.Cmd) float64 {
	b.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%q: %v\n%s", cmd.Args, err, out)
	}
	if testing.Verbose() {
		b.Logf("%s", out)
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}
