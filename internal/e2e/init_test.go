//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// newcomer is a project whose operator has this machine's own tools, registries
// and certificates. prepare runs in it, and what it leaves is committed.
func newcomer(t *testing.T, files testkit.Files, prepare ...string) *project {
	t.Helper()
	p := newProject(t, files)
	home, err := os.UserHomeDir()
	if err != nil {
		t.Fatal(err)
	}
	p.Env = append(append(os.Environ(), p.Env...), "HOME="+home)
	if len(prepare) > 0 {
		cmd := exec.Command(prepare[0], prepare[1:]...)
		cmd.Dir = p.Dir
		if out, err := cmd.CombinedOutput(); err != nil {
			testkit.Missing(t, "a registry that answers "+strings.Join(prepare, " ")+":\n"+string(out))
		}
		testkit.Commit(t, p.Dir, nil)
	}
	return p
}

// passesUntil requires the gate that init writes to pass, and to fail once a
// file has one text in place of another. It returns the receipt of the pass.
func passesUntil(p *project, file, text, broken string) *receipt.Result {
	p.t.Helper()
	p.run("init").exits(0).says("wrote gate.hcl")
	p.run("fmt", "--check").exits(0)
	passed := p.apply().ends()
	content, err := os.ReadFile(filepath.Join(p.Dir, file))
	if err != nil {
		p.t.Fatal(err)
	}
	testkit.Commit(p.t, p.Dir, testkit.Files{file: strings.Replace(string(content), text, broken, 1)})
	p.apply().ends(gate.CheckFailed)
	return passed
}

func judgedEachTest(t *testing.T, result *receipt.Result) {
	t.Helper()
	if !slices.Contains(result.Proof, "tests") {
		t.Errorf("the proof is only %v", result.Proof)
	}
}

func downloadedInSetup(p *project) {
	p.t.Helper()
	if log := p.evidence("test", receipt.FileNetwork); !strings.Contains(log, `"allowed":true`) || strings.Contains(log, `"phase":"check"`) {
		p.t.Errorf("want downloads in setup alone:\n%s", log)
	}
}

func TestInitPassesInAGoProject(t *testing.T) {
	p := newcomer(t, testkit.Files{
		"go.mod":    "module demo\n\ngo 1.22\n\nrequire github.com/agext/levenshtein v1.2.1\n",
		"a.go":      "package demo\n\nimport \"github.com/agext/levenshtein\"\n\nvar far = levenshtein.Distance(\"a\", \"b\", nil)\n",
		"a_test.go": "package demo\n\nimport \"testing\"\n\nfunc TestFar(t *testing.T) {\n\tif far != 1 {\n\t\tt.Fail()\n\t}\n}\n",
	}, "go", "mod", "tidy")
	p.run("init").exits(0).says("a Go project")
	// A cold room compiles the standard library, which a busy machine does slowly.
	run := p.startApply()
	select {
	case <-run.done:
	case <-time.After(3 * patience):
	}
	result := run.ends()
	judgedEachTest(t, result)
	downloadedInSetup(p)
	if log := p.evidence("test", result.Checks[1].Log); !strings.Contains(log, "ok  \tdemo") {
		t.Errorf("the tests did not run:\n%s", log)
	}
}

func TestInitPassesInANodeProject(t *testing.T) {
	testkit.Tool(t, "npm", "npm")
	p := newcomer(t, testkit.Files{
		"package.json": `{"name": "demo", "scripts": {"test": "node --test"}, "dependencies": {"ms": "2.1.3"}}`,
		"test.js":      nodeTestOfMs,
	}, "npm", "install", "--package-lock-only", "--no-audit")
	judgedEachTest(t, passesUntil(p, "test.js", "1000", "999"))
	downloadedInSetup(p)
}

const nodeTestOfMs = `require("node:test")("a second", () => require("assert").equal(require("ms")("1s"), 1000))`

// The project is a workspace in a subfolder, and its script calls pnpm.
func TestInitPassesInAPnpmWorkspace(t *testing.T) {
	testkit.Tool(t, "npm", "npm")
	p := newcomer(t, testkit.Files{
		"web/package.json":            `{"packageManager": "pnpm@10.28.0", "scripts": {"test": "pnpm --recursive test"}}`,
		"web/pnpm-workspace.yaml":     "packages: [packages/*]\n",
		"web/packages/a/package.json": `{"name": "a", "scripts": {"test": "node --test"}, "dependencies": {"ms": "2.1.3"}}`,
		"web/packages/a/test.js":      nodeTestOfMs,
	})
	p.run("init").exits(0).says("a Node project in web")
	judgedEachTest(t, p.apply().ends())
}

func TestInitPassesWithTestKeysAndAVersionFromATag(t *testing.T) {
	testkit.Tool(t, "make", "make")
	p := newcomer(t, testkit.Files{
		"Makefile":   "test:\n\tgit describe --tags | grep v1-1-\n\tcat test/a.pem test/b.pem\n",
		"test/a.pem": "",
		"test/b.pem": "",
	})
	testkit.Git(t, p.Dir, "tag", "v1")
	testkit.Commit(t, p.Dir, testkit.Files{"later.txt": ""})
	passesUntil(p, "Makefile", "v1-1-", "v2")
}

func TestInitPassesInAPythonProject(t *testing.T) {
	testkit.Tool(t, "python3", "python3")
	passesUntil(newcomer(t, testkit.Files{
		"app.py":            "ANSWER = 42\n",
		"tests/test_app.py": "import unittest, app\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(app.ANSWER, 42)\n",
	}), "app.py", "42", "41")
}

func TestInitPassesInARustProject(t *testing.T) {
	testkit.Tool(t, "cargo", "cargo")
	result := passesUntil(newcomer(t, testkit.Files{
		"Cargo.toml": "[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
		"src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
	}), "src/lib.rs", "1 + 1", "1 + 2")
	judgedEachTest(t, result)
}

// TestInitFindsAToolchainInAPrivateHome installs Node as a version manager would.
func TestInitFindsAToolchainInAPrivateHome(t *testing.T) {
	node := testkit.Tool(t, "node", "nodejs")
	npm, err := filepath.EvalSymlinks(testkit.Tool(t, "npm", "npm"))
	if err != nil {
		t.Fatal(err)
	}
	p := newProject(t, testkit.Files{
		"package.json": `{"name": "demo", "scripts": {"test": "node test.js"}}`,
		"test.js":      `require("assert").match(process.execPath, /my-node/)`,
	})
	prefix := filepath.Join(p.Home, ".versions", "my-node")
	install := exec.Command("sh", "-ec", `umask 022; mkdir -p "$1/bin" "$1/lib/node_modules"; cp -L "$2" "$1/bin/node"
		cp -RL "$3" "$1/lib/node_modules/npm"; ln -s ../lib/node_modules/npm/bin/npm-cli.js "$1/bin/npm"`,
		"sh", prefix, node, filepath.Dir(filepath.Dir(npm)))
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	p.Env = append(p.Env, "PATH="+prefix+"/bin:"+os.Getenv("PATH"))
	p.run("init").exits(0)
	p.run("audit").exits(0).says("host.tools", "node, npm")
	p.apply().ends()
}

func TestInitNeverOverwrites(t *testing.T) {
	p := newProject(t, testkit.Files{"gate.hcl": "mine"})
	p.run("init").exits(2).says("already exists")
	p.run("init", "nowhere").exits(2).says("not a folder")
	if status := testkit.Git(t, p.Dir, "status", "--porcelain"); status != "" {
		t.Error(status)
	}
}
