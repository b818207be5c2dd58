package scaffold_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/scaffold"
	"gatekeeper/internal/testkit"
)

// draft returns the gate that is drafted for a project, as JSON, and then the notes.
func draft(t *testing.T, goos string, files testkit.Files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		testkit.Write(t, dir, name, text)
	}
	return draftIn(t, goos, dir)
}

func draftIn(t *testing.T, goos, dir string) string {
	t.Helper()
	d := scaffold.New(t.Context(), dir, goos)
	path := testkit.Write(t, dir, "gate.hcl", string(d.Text))
	defer os.Remove(path)
	file, err := hclconfig.Load(path, hclconfig.Options{})
	if err != nil || len(file.Warnings) > 0 {
		t.Fatalf("%s\n%v %v", d.Text, err, file)
	}
	if before, after, _ := hclconfig.Format(path); string(before) != string(after) {
		t.Errorf("it is not formatted:\n%s", before)
	}
	encoded, err := json.Marshal(file.Gates[0])
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(encoded), `\u0026`, "&") + "\nnote: " + strings.Join(d.Notes, "\nnote: ")
}

func holds(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if part, absent := strings.CutPrefix(want, "no "); strings.Contains(got, part) == absent {
			t.Errorf("want %s in\n%s", want, got)
		}
	}
}

type example struct {
	files testkit.Files
	want  []string
}

// withNoTools drafts each example for a container and for this machine.
func withNoTools(t *testing.T, examples []example) {
	t.Helper()
	t.Setenv("PATH", t.TempDir())
	t.Setenv("PIP_INDEX_URL", "")
	for _, e := range examples {
		holds(t, draft(t, "darwin", e.files), append(e.want, `"provider":"docker"`)...)
		holds(t, draft(t, "linux", e.files), `"provider":"local"`)
	}
}

const (
	goTest     = "package a\r\n\r\nfunc TestA(t *testing.T) {}"
	pyTest     = "def test_a(): pass"
	byExitCode = "in place of a tests block"
)

func framework(name string) string { return `"framework":"` + name + `"` }

func TestGoAndRust(t *testing.T) {
	withNoTools(t, []example{
		{testkit.Files{"go.mod": "", "go.sum": "", "a_test.go": goTest}, []string{`"golang:1"`, "GOPATH=", "go mod download", "~/go/pkg/mod", `"setup":["*"]`, framework("go"), "no " + byExitCode}},
		{testkit.Files{"go.mod": "", "vendor/modules.txt": ""}, []string{"go test", "no download", `"network":{}`, "no framework", "note: no tests were found"}},
		{testkit.Files{"go.work": "use (\n./a\n\"./b c\"\n)", "a/go.mod": "", "b c/go.mod": "", "tool/go.mod": "", "a/a_test.go": goTest},
			[]string{"go test ./a/... './b c/...'", "the projects in tool:"}},
		{testkit.Files{"Cargo.toml": "[workspace]", "a/Cargo.toml": "", "a/src/lib.rs": "#[tokio::test]"}, []string{`"rust:1"`, "cargo fetch", framework("cargo"), "no the projects in"}},
		{testkit.Files{"Cargo.toml": ""}, []string{"cargo test", byExitCode, `no "cache"`}},
		{testkit.Files{"Cargo.toml": "[dev-dependencies]\na = '1'"}, []string{"~/.cargo/registry"}},
	})
}

func TestNodeFrameworks(t *testing.T) {
	var examples []example
	for scripts, want := range map[string]string{
		`"test": "jest --ci"`: framework("jest"),
		`"test": "node --no-warnings node_modules/jest/bin/jest.js"`:         framework("jest"),
		`"test": "react-scripts test"`:                                       framework("jest"),
		`"test": "pnpm lint && vitest run", "lint": "eslint jest.config.js"`: framework("vitest"),
		`"test": "run-s test:*", "test:jest": "nyc mocha"`:                   framework("mocha"),
		`"test": "npm run a", "a": "yarn b", "b": "npm test; c8 tsx --test"`: framework("node"),
		`"test": "make unit"`:                         framework("mocha"),
		`"test": "echo no test specified"`:            framework("node"),
		`"test": "mocha && jest"`:                     "runs jest and mocha",
		`"test": "xo && ava", "old": "jest"`:          "the test runner ava, so",
		`"test": "tap"`:                               "the test runner tap, so",
		`"test": "node test.js"`:                      byExitCode,
		`"test": "node --test dist/", "build": "tsc"`: `"run":"npm run build && npm test"`,
		`"test": "mocha", "pretest": "npm run build", "build": "tsc -p dist"`: "no npm run build",
	} {
		files := testkit.Files{"package.json": "\ufeff{\"scripts\": {" + scripts + "}}", "test.js": "", "Makefile": "unit:\n\t./node_modules/.bin/mocha"}
		examples = append(examples, example{files, []string{want}})
	}
	withNoTools(t, append(examples, example{testkit.Files{"package.json": `{"scripts": {"test": "jest"}}`}, []string{"note: no tests were found"}}))
}

func TestNodePackageManagersAndWorkspaces(t *testing.T) {
	const member = `{"scripts": {"test": "vitest"}}`
	withNoTools(t, []example{
		{testkit.Files{"package.json": `{"scripts": {"test": "t", "build": "b"}, "dependencies": {"a": "1"}}`, "package-lock.json": ""},
			[]string{`"node:lts"`, "npm ci", `"run":"npm run build"`, `"run":"npm test"`, `"paths":["node_modules"]`,
				`"key":["package.json","package-lock.json","npm-shrinkwrap.json",".npmrc","binding.gyp"]`}},
		{testkit.Files{"package.json": `{"scripts": {"prepare": "tsc"}, "devDependencies": {"a": "1"}}`}, []string{"--ignore-scripts", `"paths":["~/.npm"]`}},
		{testkit.Files{"package.json": `{"dependencies": {"a": "file:a"}}`}, []string{"npm install", `no "cache"`, "note: the packages have no cache"}},
		{testkit.Files{"package.json": `{"packageManager": "pnpm@9.1.0+sha1.0"}`, "package-lock.json": ""}, []string{"~/.local pnpm@9.1.0 && pnpm install"}},
		{testkit.Files{"package.json": "{}", "pnpm-lock.yaml": "lockfileVersion: '6.0'"}, []string{"pnpm@8 ", "--frozen-lockfile"}},
		{testkit.Files{"package.json": "{}", "yarn.lock": ""}, []string{"yarn@1 ", "--frozen-lockfile"}},
		{testkit.Files{"package.json": "{}", "yarn.lock": "__metadata:\r\n  version: 6\r\n  resolution: \"@a/b@https://git.example/b.git\""}, []string{`"git.example"`, "@yarnpkg/cli-dist@3 ", "--immutable"}},
		{testkit.Files{"package.json": `{"workspaces": {"packages": ["p/*"]}}`, "p/a/package.json": member, "p/a/a.test.js": ""},
			[]string{"npm run --workspaces --if-present test", framework("vitest"), "no the projects in"}},
		{testkit.Files{
			"package.json": `{"scripts": {"test": "pnpm -r test"}}`, "pnpm-workspace.yaml": "packages: [./p/**, '!p/b']",
			"p/a/package.json": member, "p/b/package.json": "{}", "p/a/a.test.js": "",
		}, []string{`"run":"pnpm test"`, framework("vitest"), "the projects in p/b:"}},
		{testkit.Files{"package.json": "{}", ".npmrc": "@a:registry=https://a.example/\n//a.example/:_authToken=${A_TOKEN}"}, []string{`"a.example"`, `secrets = ["A_TOKEN"]`}},
	})
}

func TestPython(t *testing.T) {
	withNoTools(t, []example{
		{testkit.Files{"app.py": ""}, []string{`"python:3"`, "compileall", `"network":{}`, byExitCode}},
		{testkit.Files{"my tests/test_a.py": "TestCase", "app.py": ""}, []string{"unittest discover -s 'my tests'", "no pip", "note: the tests use unittest"}},
		{testkit.Files{"src/pkg/a.py": "", "tests/unit/test_a.py": "TestCase"}, []string{`"PYTHONPATH":"src"`, "discover -s tests/unit"}},
		{testkit.Files{"tests.py": "TestCase"}, []string{"unittest discover -s ."}},
		{testkit.Files{"tests.py": "TestCase", "requirements-dev.txt": "pytest"}, []string{framework("pytest")}},
		{testkit.Files{"requirements.txt": "a", "tests/test_a.py": pyTest}, []string{"pip install -r requirements.txt pytest", "pypi.org", `"paths":["~/venv"]`, framework("pytest")}},
		{testkit.Files{"requirements.txt": "-e .", "tests/test_a.py": pyTest}, []string{`no "cache"`, "note: the packages have no cache"}},
		{testkit.Files{"pyproject.toml": "[build-system]\n[project.optional-dependencies]\ntest = []"}, []string{"-e '.[test]'"}},
		{testkit.Files{"pyproject.toml": "[dependency-groups]\ndev = [{include-group = 'tests'}]\ntests = ['a']"}, []string{"--group tests"}},
		{testkit.Files{"pyproject.toml": "[dependency-groups]\ntest = []", "uv.lock": `registry = "https://py.example/simple"`}, []string{"uv sync --frozen", "--group test", "py.example"}},
		{testkit.Files{"pyproject.toml": "[tool.poetry.group.test.dependencies]\na = '1'"}, []string{"poetry install --no-interaction --with test"}},
		{testkit.Files{"pyproject.toml": "[", "Pipfile": ""}, []string{"note: pyproject.toml does not parse", "note: Pipfile was not used"}},
	})
}

func TestMakeAndCMake(t *testing.T) {
	withNoTools(t, []example{
		{testkit.Files{"Makefile": "test:\n"}, []string{"make test", byExitCode}},
		{testkit.Files{"Makefile": "test:\n", "test/a.c": ""}, []string{"make --always-make test"}},
		{testkit.Files{"Makefile": ".PHONY: test\ntest:\n", "test/a.c": ""}, []string{"make test"}},
		{testkit.Files{"Makefile": "test := a\nall check: a\n", "a.c": "", "tool.py": ""}, []string{"make check", "build-essential"}},
		{testkit.Files{"CMakeLists.txt": "option(A_BUILD_TESTS \"\" OFF)\nenable_testing()\nFetchContent_Declare(a GIT_REPOSITORY https://git.example/a)", "a/CMakeLists.txt": ""},
			[]string{"-DA_BUILD_TESTS=ON", "ctest", `"setup":["git.example"]`, "does not know CTest", "no the projects in"}},
		{testkit.Files{"CMakeLists.txt": ""}, []string{"cmake --build", "no ctest", "note: no tests were found"}},
		{testkit.Files{}, []string{"exit 1"}},
	})
}

func TestProjectsInSubfolders(t *testing.T) {
	const jest = `{"scripts": {"test": "jest"}}`
	withNoTools(t, []example{
		{testkit.Files{"package.json": "{}", "api/go.mod": "", "api/a_test.go": goTest, "wéb app/package.json": jest, "wéb app/a.test.js": "", "examples/a/go.mod": ""},
			[]string{`"name":"api-test"`, `"dir":"api"`, `"dir":"wéb app"`, framework("go"), framework("jest"), "no examples", "may lack the tools of node:lts"}},
		{testkit.Files{"a-b/go.mod": "", "a/b/go.mod": ""}, []string{`"name":"a-b-test"`, `"name":"a-b-test-2"`}},
		{testkit.Files{"go.mod": "", "package.json": jest, "ui/package.json": jest}, []string{"note: package.json was not used", "the projects in ui:"}},
		{testkit.Files{"package.json": "{}", "pyproject.toml": "", "test_a.py": pyTest}, []string{framework("pytest")}},
	})
}

func TestOnlyCommittedFilesCount(t *testing.T) {
	dir := t.TempDir()
	testkit.Commit(t, dir, testkit.Files{"Makefile": "test:"})
	testkit.Write(t, dir, "go.mod", "module a")
	holds(t, draftIn(t, "linux", dir), "make test")
}

func TestFilesThatLookLikeCredentials(t *testing.T) {
	dir := t.TempDir()
	testkit.Commit(t, dir, testkit.Files{"app/Makefile": "test:", "lib/testdata/a.pem": "", "lib/testdata/b.pem": "", "app/__tests__/.env": "", "latest/prod.pem": ""})
	holds(t, draftIn(t, "linux", filepath.Join(dir, "app")),
		`"keep":["/app/__tests__/.env","/lib/testdata/*.pem"]`, `"exclude":["/latest/prod.pem"]`, "source.keep sends them", "source.exclude leaves them out")
}

func TestHistoryWhereTheVersionComesFromATag(t *testing.T) {
	dir := t.TempDir()
	commitAndDelete := func(name string) {
		testkit.Commit(t, dir, testkit.Files{name: "key"})
		testkit.Git(t, dir, "rm", name)
		testkit.Commit(t, dir, nil)
	}
	testkit.Commit(t, dir, testkit.Files{"Makefile": "test:"})
	commitAndDelete("test/old.pem")
	holds(t, draftIn(t, "linux", dir), "no history", "no old.pem")

	testkit.Commit(t, dir, testkit.Files{"Makefile": "VERSION := $(shell git describe)\ntest:"})
	holds(t, draftIn(t, "linux", dir), `"history":"all"`, `"keep":["/test/old.pem"]`)

	shallow := t.TempDir()
	testkit.Git(t, shallow, "clone", "--depth=1", "file://"+dir, ".")
	holds(t, draftIn(t, "linux", shallow), `no "history":`, "git fetch --unshallow")

	commitAndDelete("id_rsa")
	holds(t, draftIn(t, "linux", dir), `no "history":`, "may be credentials: id_rsa")
}

func TestPrivateGoModules(t *testing.T) {
	t.Setenv("GOPRIVATE", "*.corp.example")
	holds(t, draft(t, "linux", testkit.Files{"go.mod": "module own.corp.example/a\nrequire git.corp.example/lib v1.0.0\n"}),
		`"GOPRIVATE":"*.corp.example"`, `"git.corp.example"`, "no own.corp.example", "there: git.corp.example/lib")
}

func TestScopedRegistriesAndCertificatesOfNpm(t *testing.T) {
	testkit.Tool(t, "npm", "npm")
	home := t.TempDir()
	ca := testkit.Write(t, home, "ca.crt", "")
	settings := "@used:registry=https://used.example/\n@other:registry=https://other.example/\n//used.example/:_authToken=hunter2\n"
	t.Setenv("npm_config_userconfig", testkit.Write(t, home, ".npmrc", settings))
	t.Setenv("npm_config_cafile", ca)
	holds(t, draft(t, "linux", testkit.Files{"package.json": `{"dependencies": {"@used/a": "1"}}`}),
		`"used.example"`, "@used:registry=https://used.example/", "no other.example", "no hunter2", "certificates in "+ca)
}

func TestMirrorsAreAskedOfTheTools(t *testing.T) {
	t.Setenv("GOPROXY", "https://me:pass@go.example:8443/mod,direct")
	t.Setenv("GOSUMDB", "off")
	holds(t, draft(t, "linux", testkit.Files{"go.mod": "module a\n"}),
		`"setup":["go.example:8443"]`, `"GOPROXY":"https://go.example:8443/mod,direct"`, `"GOSUMDB":"off"`, "no me:pass")
	t.Setenv("GOENV", "off")
	t.Setenv("GOPROXY", "")
	t.Setenv("GOSUMDB", "")
	holds(t, draft(t, "linux", testkit.Files{"go.mod": "module a\n"}), "no GOPROXY", "no GOSUMDB", `"setup":["`)

	testkit.Tool(t, "npm", "npm")
	t.Setenv("npm_config_registry", "https://npm.example/")
	holds(t, draft(t, "linux", testkit.Files{"package.json": "{}", "package-lock.json": `{"resolved": "https://other.example/a.tgz"}`}),
		`"setup":["npm.example","other.example"]`, `"npm_config_registry":"https://npm.example/"`)

	testkit.Tool(t, "cargo", "cargo")
	config := "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+https://crates.example/i/'\n"
	holds(t, draft(t, "linux", testkit.Files{"Cargo.toml": "", ".cargo/config.toml": config}), `"setup":["crates.example"]`, "sparse+https://crates.example/i/")
}

func TestAskingNpmSendsNoRequest(t *testing.T) {
	testkit.Tool(t, "npm", "npm")
	registry := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("npm asked for %s", r.URL) }))
	defer registry.Close()
	t.Setenv("npm_config_registry", registry.URL)
	t.Setenv("npm_config_cache", t.TempDir()) // where it notes its last search for an update
	t.Setenv("npm_config_update_notifier", "true")
	t.Setenv("CI", "false")
	holds(t, draft(t, "linux", testkit.Files{"package.json": "{}"}), registry.URL)
}

func TestOnlyCertificatesThatARoomSeesAreAllowed(t *testing.T) {
	t.Setenv("SSL_CERT_FILE", "/usr/bin/env")
	inHome := testkit.Write(t, t.TempDir(), "ca.crt", "")
	t.Setenv("NODE_EXTRA_CA_CERTS", inHome)
	holds(t, draft(t, "linux", testkit.Files{"go.mod": "module a\n"}), "SSL_CERT_FILE", "no NODE_EXTRA_CA_CERTS", "certificates in "+inHome)
}
