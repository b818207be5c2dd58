//go:build linux

package e2e

import (
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/sshhost"
)

const (
	proxyPassword = "pass-of-the-proxy"
	// proxySource is the address from which the proxy connects, so a server can tell who did.
	proxySource = "127.0.0.9"
)

// companyProxy is a tinyproxy on loopback that asks for a password.
type companyProxy struct {
	address string
	log     lockedBuffer
}

func startCompanyProxy(t *testing.T) *companyProxy {
	program := testkit.Tool(t, "tinyproxy", "tinyproxy-bin")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	free.Close()
	proxy := &companyProxy{address: free.Addr().String()}
	config := fmt.Sprintf("Listen 127.0.0.1\nPort %d\nBind %s\nBasicAuth me %s\nLogLevel Info\n", free.Addr().(*net.TCPAddr).Port, proxySource, proxyPassword)
	cmd := exec.CommandContext(t.Context(), program, "-d", "-c", testkit.Write(t, t.TempDir(), "tinyproxy.conf", config))
	cmd.Stdout = &proxy.log
	cmd.Stderr = &proxy.log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's end kills it.
	eventually(t, patience, "tinyproxy", func() bool { return strings.Contains(proxy.log.String(), "Accepting connections") })
	return proxy
}

func (c *companyProxy) env(password string) []string {
	address := "http://me:" + password + "@" + c.address
	return []string{"HTTPS_PROXY=" + address, "http_proxy=" + address}
}

// caFileOf returns a server's certificate as an editor on Windows saves it, with a key after it.
func caFileOf(server *httptest.Server) string {
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("not for a room")})...)
	return "\ufeff" + strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "\r\n")
}

func TestConnectionsLeaveThroughTheOperatorsProxy(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	testkit.Tool(t, "python3", "python3")
	testkit.Tool(t, "node", "nodejs")
	proxy := startCompanyProxy(t)
	saysWho := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "from", r.RemoteAddr, r.Header) })
	secure, plain, excepted, unlisted := httptest.NewTLSServer(saysWho), httptest.NewServer(saysWho), httptest.NewServer(saysWho), httptest.NewServer(saysWho)
	for _, server := range []*httptest.Server{secure, plain, excepted, unlisted} {
		t.Cleanup(server.Close)
	}
	caFile := testkit.Write(t, t.TempDir(), "company root.crt", caFileOf(secure))
	project := func(t *testing.T, host, script, password string) *project {
		t.Parallel()
		s := story{
			more:   fmt.Sprintf("network { check = [%q, %q, %q] }", secure.Listener.Addr(), plain.Listener.Addr(), excepted.Listener.Addr()),
			checks: hclCheck("unset NO_PROXY no_proxy\n" + script),
		}
		p := newProject(t, testkit.Files{"ca.crt": caFileOf(secure), "gate.hcl": "host \"local\" \"h\" {\ntools = [\"node\"]\n" + host + "\n}\n" + s.hcl("g")})
		p.Env = append(append(p.Env, proxy.env(password)...), "NO_PROXY=other.example,"+excepted.Listener.Addr().String())
		return p
	}
	both := fmt.Sprintf("proxy = true\nca_file = %q", caFile)

	t.Run("with its password and the company's certificate", func(t *testing.T) {
		p := project(t, both, fmt.Sprintf(`curl -fsS %[1]s | grep 'from %[5]s:'
			curl -fsS %[2]s | grep 'from %[5]s:'
			curl -fsS %[3]s | grep 'from 127.0.0.1:'
			test "$(curl -s -o /dev/null -w '%%{http_code}' %[4]s)" = 403
			env -i https_proxy="$https_proxy" curl -fsS %[1]s
			python3 -c 'import urllib.request; urllib.request.urlopen("%[1]s")'
			{ git ls-remote %[1]s/repo 2>&1 || true; } | grep 'is this a git repository' # which it says only after the handshake
			node -e 'require("http").request(process.env.HTTPS_PROXY, {method: "CONNECT", path: "%[6]s"}).on("connect", (_, socket) =>
				require("tls").connect({socket, host: "127.0.0.1"}, () => process.exit(0))).end()'
			env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true
			test "$(grep -c PRIVATE "$SSL_CERT_FILE")" = 0`, secure.URL, plain.URL, excepted.URL, unlisted.URL, proxySource, secure.Listener.Addr()), proxyPassword)
		plan := p.run("plan").exits(0).says("HTTPS_PROXY", "company root.crt")
		apply := p.apply()
		apply.ends()
		seen := plan.Output() + apply.Output()
		_ = fs.WalkDir(os.DirFS(p.Out), ".", func(name string, _ fs.DirEntry, _ error) error {
			text, _ := fs.ReadFile(os.DirFS(p.Out), name)
			seen += string(text)
			return nil
		})
		if strings.Contains(seen, proxyPassword) || strings.Contains(seen, "Proxy-Authorization") || !strings.Contains(seen, "SSL_CERT_FILE=") {
			t.Errorf("the password was shown, or the room's variables were not:\n%s", p.evidence("g", "logs/proof-check-unit.log"))
		}
		if strings.Contains(proxy.log.String(), unlisted.Listener.Addr().String()) {
			t.Error("the proxy was asked for a host that is not allowed")
		}
		// A replay takes neither from the evidence.
		p.run("replay", p.Out).exits(1)
	})
	t.Run("not unless the host says so", func(t *testing.T) {
		p := project(t, `ca_file = "ca.crt"`, "curl -fsS "+secure.URL+" | grep 'from 127.0.0.1:'", proxyPassword)
		if r := p.apply().ends(); r.Inputs.Files["ca.crt"] == "" {
			t.Errorf("the receipt does not pin a ca_file in the repository: %v", r.Inputs.Files)
		}
	})
	t.Run("an unknown certificate is refused", func(t *testing.T) {
		project(t, "proxy = true", "curl -sS "+secure.URL+" || test $? = 60; test -z \"$SSL_CERT_FILE\"", proxyPassword).apply().ends()
	})
	t.Run("a wrong password is not the change's fault", func(t *testing.T) {
		project(t, both, "curl -fsS "+secure.URL, "wrong").apply().says("the host's proxy answered 40").ends(gate.Unreachable)
	})
	t.Run("a bad address is not shown", func(t *testing.T) {
		run := project(t, both, "true", "12/"+proxyPassword).apply().says("HTTPS_PROXY is not the address")
		if run.ends(gate.BadConfig); strings.Contains(run.Output(), proxyPassword) {
			t.Error("the password was shown")
		}
	})
	t.Run("a file that holds no certificate", func(t *testing.T) {
		project(t, `ca_file = "gate.hcl"`, "true", "").apply().says("holds no certificate").ends(gate.BadConfig)
	})
}

func TestPackagesComeThroughTheOperatorsProxy(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "apt-get", "apt")
	proxy, h := startCompanyProxy(t), sshhost.Start(t, sshhost.AsRoot)
	mirror := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.RemoteAddr, proxySource+":") {
			http.Error(w, "only through the proxy", http.StatusForbidden)
			return
		}
		http.FileServer(http.Dir(h.Root()+"/usr/src/debs")).ServeHTTP(w, r)
	}))
	t.Cleanup(mirror.Close)
	h.Must(t, localPackage+"echo 'deb [trusted=yes] "+mirror.URL+" ./' >/etc/apt/sources.list; grep -rli proxy /etc/apt/apt.conf* | xargs -r rm")
	caFile := testkit.Write(t, t.TempDir(), "ca.crt", caFileOf(mirror))
	p := sshTarget(h).project(t, checkOnly("hello-gate"), nil, `packages = ["hello-gate"]`, "proxy = true", fmt.Sprintf("ca_file = %q", caFile))
	p.Env = append(p.Env, proxy.env(proxyPassword)...)
	p.apply().ends()
}

func TestAPresetComesThroughTheOperatorsProxy(t *testing.T) {
	t.Parallel()
	proxy, r := startCompanyProxy(t), startRegistry(t)
	p := r.project(t, "host \"local\" \"h\" {\nproxy = true\ntools = [\"node\", \"npm\"]\n}\n", "1.2.3", t.TempDir())
	p.Env = append(p.Env, proxy.env(proxyPassword)...)
	p.apply().ends()
	if !strings.Contains(proxy.log.String(), r.url+"/codex.tgz") {
		t.Errorf("the proxy was not asked for the package:\n%s", proxy.log.String())
	}
}
