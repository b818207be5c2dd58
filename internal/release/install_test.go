//go:build install

package release

import (
	_ "embed"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

//go:embed testdata/view.sh
var view string

// TestInstall follows docs/install.md as a new user would, after "make dist".
func TestInstall(t *testing.T) {
	testkit.Root(t)
	testkit.Tool(t, "newuidmap", "uidmap")
	testkit.Tool(t, "gcc", "gcc")
	const unpack = `mkdir -p ~/.local/lib/gatekeeper ~/.local/bin
		(cd /mnt/dist && sha256sum --check --quiet SHA256SUMS)
		tar -xzf /mnt/dist/gatekeeper-*-linux-$ARCH.tar.gz -C ~/.local/lib/gatekeeper --strip-components=1
		ln -s ~/.local/lib/gatekeeper/gatekeeper ~/.local/bin/`
	const runners = `test -x "$dir/gatekeeper-runner-linux-amd64"; test -x "$dir/gatekeeper-runner-linux-arm64"`
	for _, way := range []struct{ name, asRoot, asUser, at string }{
		{name: "archive", asUser: unpack + "; dir=~/.local/lib/gatekeeper; " + runners, at: "/home/newcomer/.local/bin/gatekeeper"},
		{name: "deb", asRoot: "dpkg -i /mnt/dist/gatekeeper_*_$ARCH.deb", asUser: "dir=/usr/lib/gatekeeper; " + runners, at: "/usr/bin/gatekeeper"},
		{name: "go install", at: "/home/newcomer/go/bin/gatekeeper", asUser: `git clone -q file:///mnt/gatekeeper.git
			(cd gatekeeper && CGO_ENABLED=1 GOPROXY=file:///mnt/modules GOSUMDB=off go install ./cmd/gatekeeper)
			ldd ~/go/bin/gatekeeper | grep libc.so
			rm -rf gatekeeper`},
	} {
		t.Run(way.name, func(t *testing.T) {
			goEnv, err := exec.Command("go", "env", "GOROOT", "GOMODCACHE").Output()
			if err != nil {
				t.Fatal(err)
			}
			goRoot, modules, _ := strings.Cut(strings.TrimSpace(string(goEnv)), "\n")
			cmd := exec.Command("unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "bash", "-ec", view)
			cmd.Env = []string{
				"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "ARCH=" + runtime.GOARCH, "CHECKOUT=" + testkit.ModuleRoot(t),
				"GO=" + goRoot, "MODULES=" + filepath.Join(modules, "cache/download"),
				"AS_ROOT=" + way.asRoot, "AS_USER=" + way.asUser + "\n" + firstRun,
			}
			out, err := cmd.CombinedOutput()
			t.Logf("%s", out)
			for _, want := range []string{"installed at " + way.at + "\n", "a broken commit exits 1\n"} {
				if err != nil || !strings.Contains(string(out), want) {
					t.Fatalf("%v; want %q", err, want)
				}
			}
		})
	}
}

const firstRun = `
test "$(id -u)" != 0
echo "installed at $(command -v gatekeeper)"
gatekeeper version
git config --global user.name newcomer
git config --global user.email newcomer@example.invalid
mkdir 'my project'; cd 'my project'
git init -q -b main
go mod init hello
printf 'package hello\n\nimport "testing"\n\nfunc TestHello(t *testing.T) {}\n' >hello_test.go
git add -A; git commit -qm first
gatekeeper init
gatekeeper apply --out ~/evidence
gatekeeper verify ~/evidence --expect pass
sed -i 's/{}/{ t.Fail() }/' hello_test.go
git commit -qam broken
gatekeeper apply || echo "a broken commit exits $?"
`
