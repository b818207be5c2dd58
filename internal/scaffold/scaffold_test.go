package scaffold_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/scaffold"
	"gatekeeper/internal/testkit"
)

// draft returns the gate that is drafted for a project, as JSON.
func draft(t *testing.T, goos string, files testkit.Files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		testkit.Write(t, dir, name, text)
	}
	text := scaffold.New(t.Context(), dir, goos).Text
	path := testkit.Write(t, dir, "gate.hcl", string(text))
	file, err := hclconfig.Load(path, hclconfig.Options{})
	if err != nil || len(file.Warnings) > 0 {
		t.Fatalf("%s\n%v %v", text, err, file)
	}
	if before, after, _ := hclconfig.Format(path); string(before) != string(after) {
		t.Errorf("it is not formatted:\n%s", before)
	}
	encoded, err := json.Marshal(file.Gates[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func holds(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if part, absent := strings.CutPrefix(want, "no "); strings.Contains(got, part) == absent {
			t.Errorf("want %s in\n%s", want, got)
		}
	}
}

func TestEachKindOfProjectWithNoToolsAtHand(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("PIP_INDEX_URL", "")
	for _, c := range []struct {
		files testkit.Files
		want  []string
	}{
		{testkit.Files{"go.mod": ""}, []string{`"golang:1"`, "GOPATH=", "go mod download", `"setup":["*"]`}},
		{testkit.Files{"go.mod": "", "vendor/modules.txt": ""}, []string{"go test", "no download", `"network":{}`}},
		{testkit.Files{"Cargo.toml": ""}, []string{`"rust:1"`, "cargo fetch", "cargo test"}},
		{testkit.Files{"package.json": "\ufeff" + `{"scripts": {"test": "t", "build": "b"}}`, "package-lock.json": ""}, []string{`"node:lts"`, "npm ci", "npm run build", "npm test"}},
		{testkit.Files{"package.json": `{"packageManager": "pnpm@9.1.0+sha1.0"}`, "pnpm-lock.yaml": ""}, []string{"npx --yes pnpm@9.1.0 install", "node --test"}},
		{testkit.Files{"app.py": ""}, []string{`"python:3"`, "compileall", `"network":{}`}},
		{testkit.Files{"my tests/test_a.py": "TestCase", "app.py": ""}, []string{"unittest discover -s 'my tests'", "no pip"}},
		{testkit.Files{"requirements.txt": "a", "tests/test_a.py": "def test_a(): pass"}, []string{"pip install -r requirements.txt pytest", "pypi.org"}},
		{testkit.Files{"pyproject.toml": "[build-system]\n[project.optional-dependencies]\ntest = []"}, []string{"-e '.[test]'"}},
		{testkit.Files{"tests.py": "TestCase"}, []string{"unittest discover -s ."}},
		{testkit.Files{"src/pkg/a.py": "", "tests/unit/test_a.py": "TestCase"}, []string{`"PYTHONPATH":"src"`, "discover -s tests/unit"}},
		{testkit.Files{"Makefile": "test:\n"}, []string{"make test"}},
		{testkit.Files{}, []string{"exit 1"}},
	} {
		holds(t, draft(t, "darwin", c.files), append(c.want, `"provider":"docker"`)...)
		holds(t, draft(t, "linux", c.files), `"provider":"local"`)
	}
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
	t.Setenv("NODE_EXTRA_CA_CERTS", testkit.Write(t, t.TempDir(), "ca.crt", ""))
	holds(t, draft(t, "linux", testkit.Files{"go.mod": "module a\n"}), "SSL_CERT_FILE", "no NODE_EXTRA_CA_CERTS")
}
