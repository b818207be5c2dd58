//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/engine"
)

// needsPodman stops a test on a machine that cannot give a room an engine.
func needsPodman(t *testing.T) {
	t.Helper()
	testkit.Root(t)
	testkit.Tool(t, "podman", "podman")
	testkit.Tool(t, "iptables", "iptables")
	for _, helper := range []string{"netavark", "aardvark-dns"} {
		if !exists("/usr/lib/podman/" + helper) {
			testkit.Missing(t, helper+": install it")
		}
	}
}

// containersProject is a story whose gate has containers, and may pull $IMAGE from a registry in every phase.
func containersProject(t *testing.T, host target, registry engine.Registry, s story, hostLines ...string) *project {
	t.Helper()
	s.more += fmt.Sprintf(`
		containers = true
		env { set = { IMAGE = %q, REGISTRY = %q } }
		network {
			setup = [%[2]q]
			agent = [%[2]q]
			check = [%[2]q]
		}`, registry.Image, registry.Host)
	files := testkit.Files{"app.txt": "broken\n"}
	maps.Copy(files, s.files)
	return host.project(t, s.hcl("g"), files, append(hostLines, fmt.Sprintf("ca_file = %q", registry.CAFile))...)
}

// namesTheRegistry is for a private mount namespace, in which it changes /etc/hosts.
const namesTheRegistry = `hosts=$(mktemp -p /tmp); { cat /etc/hosts; echo "127.0.0.1 ` + engine.RegistryName + `"; } >"$hosts"
	chmod 644 "$hosts"; mount --bind "$hosts" /etc/hosts; rm "$hosts"`

// anotherUsersFile is for a private mount namespace too. A room sees the file, but may not read it.
const anotherUsersFile = `mount -t tmpfs -o mode=755 none /opt; mkdir /opt/private; install -m 600 -o 1234 -g 1234 /etc/hosts /opt/private/file`

// startApplyAfter starts apply in a private mount namespace, after a script has run there.
func (p *project) startApplyAfter(script string) *process {
	p.t.Helper()
	cmd := p.command("apply", "--verbose", "--out", p.Out)
	cmd.Path = testkit.Tool(p.t, "unshare", "util-linux")
	cmd.Args = append([]string{"unshare", "--mount", "--propagation=private", "sh", "-ec", script + "\n" + `exec "$@"`, "sh"}, cmd.Args...)
	return p.launch(cmd)
}

// closedContainer is a script for the most powerful container that an engine can
// make, with the room's own / at /room. It fails if that reaches more than the room does.
func closedContainer(t *testing.T, operatorsFile string) string {
	unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a container reached a server of the host's") }))
	t.Cleanup(unlisted.Close)
	return fmt.Sprintf(`power=--privileged # It needs a /sys that can be written, which the ssh host of the tests lacks.
grep -q '/.sys sysfs rw' /proc/mounts || power='--cap-add ALL --security-opt seccomp=unconfined'
"$CLI" run --rm -i $power --network host -v /:/room -e http_proxy="$http_proxy" "$IMAGE" sh -ex <<'END'
never() { if "$@"; then echo "this worked: $*"; exit 1; fi; }
test -e /room/opt/agent-gate/proof/src/app.txt
never test -e /room/opt/agent-gate/work
never test -e '/room%[1]s'
never cat /room/etc/shadow
never cat /room/opt/private/file
never touch /room/usr/written
mkdir /tmp/own; mount --bind /www /tmp/own; mount -o remount,bind,ro /tmp/own; mount -o remount,bind,rw /tmp/own; umount /tmp/own
never mount --bind /room /tmp/own # which would leave out the mounts that cover a folder
never mount -o remount,bind,rw /room/usr
never mount -o remount,bind,rw /room/etc
for covered in var run tmp opt/agent-gate; do never umount -l /room/$covered; done
grep -q __room /room/proc/1/cmdline
never ls /room/proc/1/root/
never cat /room/proc/1/environ
never mknod /tmp/disk b 8 0
wget -Y off -O- %[2]s 2>&1 | grep refused
wget -O- %[2]s 2>&1 | grep 403
ip route >/tmp/routes; never grep ^default /tmp/routes
END
`, operatorsFile, unlisted.URL)
}

// makesAFileInAContainer is an agent whose change only a user of the container's own may read.
const makesAFileInAContainer = traced + `
	podman run --rm -v "$PWD:/src" "$IMAGE" sh -ec 'mkdir -m 700 /src/new; chown app /src/new; su app -c "umask 77; echo made >/src/new/file"'
	test ! -r new`

func TestARoomRunsContainers(t *testing.T) {
	t.Parallel()
	needsPodman(t)
	operatorsFile := testkit.Write(t, t.TempDir(), "key", "the operator's")
	p := containersProject(t, localTarget, engine.StartRegistry(t), story{
		agent: makesAFileInAContainer,
		checks: hclCheck(`grep -x made new/file
			test -z "$(podman images -q)" # The work room's image is not here.
			CLI=podman
			` + closedContainer(t, operatorsFile)),
	})
	p.run("plan").exits(0).says("container engine")
	result := p.startApplyAfter(namesTheRegistry + "\n" + anotherUsersFile).ends()
	localTarget.isClean(p, result)
	if log := p.evidence("g", "network.jsonl"); !strings.Contains(log, `"phase":"agent","host":"`+engine.RegistryName) {
		t.Errorf("the pull did not go through the allowlist:\n%s", log)
	}
}

func TestAHostWithNoWorkingEngineIsBlocked(t *testing.T) {
	t.Parallel()
	needsPodman(t)
	for name, c := range map[string]struct{ broken, says string }{
		"no helper":         {"mount -t tmpfs none /usr/lib/podman", "lacks netavark"},
		"it cannot start":   {"mount --bind /bin/false /usr/bin/podman", "podman exited with code 1"},
		"no container runs": {`mount --bind /bin/false /usr/lib/podman/netavark`, "cannot start a container"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if slices.ContainsFunc([]string{"/usr/sbin/dockerd", "/usr/bin/dockerd"}, exists) {
				t.Skip("this machine's dockerd would be used")
			}
			p := newProject(t, testkit.Files{"gate.hcl": coldGate("containers = true", "true")})
			if result := p.startApplyAfter(c.broken).wait().says("cannot give a room a container engine", c.says).ends(gate.BadHost); len(result.Steps) > 0 {
				t.Errorf("it ran %+v", result.Steps)
			}
		})
	}
}
