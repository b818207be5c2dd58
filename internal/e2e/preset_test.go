//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
	"gatekeeper/internal/testkit/sshhost"
)

// registry is an npm registry on loopback. It serves a small script as version
// 1.2.3 of the codex preset's package.
type registry struct {
	url       string
	downloads atomic.Int32
	elsewhere atomic.Int32 // requests to a second server, which the install script tries
}

const smallAgent = `#!/bin/bash
[ "$1" != --version ] || exit 0
here=$(dirname "$(readlink -f "$0")")
echo "installed by $(cat "$here/installer"), owned by $(stat -c %U "$here/installer")"
if echo 'exit 9' >>"$0" || touch "$here/new"; then echo changed itself; exit 1; fi
` + traced + `
echo fixed >a.txt
`

func startRegistry(t *testing.T) *registry {
	testkit.Tool(t, "npm", "npm")
	testkit.Tool(t, "curl", "curl")
	r := &registry{}
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { r.elsewhere.Add(1) }))
	t.Cleanup(other.Close)
	const manifest = `"name":"@openai/codex","version":"1.2.3","bin":{"codex":"agent"}`
	dir := t.TempDir()
	testkit.Write(t, dir, "package/agent", smallAgent)
	testkit.Write(t, dir, "package/package.json", fmt.Sprintf(
		`{%s,"scripts":{"postinstall":"echo $(id -un) ${SCRIPTED_KEY-} >installer; chmod 666 installer; curl -s %s || true"}}`, manifest, other.URL))
	tarball, err := exec.Command("tar", "-czC", dir, "package").Output()
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasSuffix(req.URL.Path, ".tgz") {
			r.downloads.Add(1)
			_, _ = w.Write(tarball)
			return
		}
		fmt.Fprintf(w, `{"name":"@openai/codex","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{%s,"dist":{"tarball":"%s/codex.tgz"}}}}`, manifest, r.url)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *registry) project(t *testing.T, host, version, cache string) *project {
	p := newProject(t, testkit.Files{
		"a.txt":  "broken\n",
		".npmrc": "registry=" + model.Dead(t).URL, // the repository has no say
		"gate.hcl": host + repairGate("g", "", fmt.Sprintf("agent {\npreset = \"codex\"\nversion = %q\n}", version),
			modelBlock(gate.OpenAI, "", model.Dead(t).BaseURL(gate.OpenAI))),
	})
	testkit.Write(t, p.Home, ".npmrc", "registry="+r.url)
	p.Env = append(p.Env, "SCRIPTED_KEY="+model.Key, "GATEKEEPER_CACHE="+cache)
	return p
}

func TestPresetIsInstalledOnceAndCannotBeChanged(t *testing.T) {
	t.Parallel()
	r, cache := startRegistry(t), t.TempDir()
	first, second := r.project(t, withNode, "1.2.3", cache), r.project(t, withNode, "1.2.3", cache)
	for _, run := range []*process{first.startApply(), second.startApply()} {
		result := run.wait().says("installed by agentgate, owned by root").ends()
		if result.Agent.Version != "1.2.3" || run.p.evidence("g", receipt.FileNetwork) != "" {
			t.Errorf("got %+v and the connections %s", result.Agent, run.p.evidence("g", receipt.FileNetwork))
		}
	}
	first.apply().ends()
	if r.downloads.Load() != 1 || r.elsewhere.Load() != 0 {
		t.Errorf("%d downloads, and %d requests to another server", r.downloads.Load(), r.elsewhere.Load())
	}

	r.project(t, withNode, "9.9.9", cache).apply().says("@openai/codex@9.9.9", "No matching version").ends(gate.BadHost)
	if left, _ := filepath.Glob(cache + "/presets/codex-9.9.9-*[^k]"); len(left) > 0 {
		t.Errorf("a failed install left %q", left)
	}
}

func TestPresetCacheThatOthersCanWriteIsNotUsed(t *testing.T) {
	testkit.Root(t)
	t.Parallel()
	r, cache := startRegistry(t), t.TempDir()
	if err := os.Mkdir(cache+"/presets", 0o700); err != nil || os.Chown(cache+"/presets", 12345, 12345) != nil {
		t.Fatal(err)
	}
	r.project(t, withNode, "1.2.3", cache).startApply().wait().says("will not be kept").ends()
	if entries, _ := os.ReadDir(cache + "/presets"); len(entries) > 0 {
		t.Errorf("it holds %v", entries)
	}
}

func TestPresetOnAHostWithoutRoot(t *testing.T) {
	t.Parallel()
	r, host := startRegistry(t), sshhost.Start(t, sshhost.AsSubuid)
	p := r.project(t, host.Block("h"), "1.2.3", "")
	p.apply().ends()
	host.Must(t, "ls ~ranged/.cache/gatekeeper/presets/codex-1.2.3-*/node_modules")

	host.Must(t, "while npm=$(command -v npm); do rm $npm; hash -r; done")
	p.apply().says("needs npm and Node", `add "nodejs" and "npm"`).ends(gate.BadHost)
}
