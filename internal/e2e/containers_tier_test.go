//go:build linux && containers

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/engine"
	"gatekeeper/internal/testkit/sshhost"
)

func init() { patience = 15 * time.Minute }

// containerClients returns a folder with docker-compose, and with the test in testdata/testcontainers as a program.
func containerClients(t *testing.T) string {
	t.Helper()
	run := func(dir string, args ...string) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		testkit.Missing(t, "micromamba, to install docker-compose")
	}
	compose := testkit.Cached(t, "compose", "docker-compose", func(dir string) {
		run(dir, "micromamba", "create", "-q", "-y", "-p", filepath.Join(dir, "env"), "-c", "conda-forge", "docker-compose")
	})
	dir := t.TempDir()
	run(dir, "install", "-m", "755", filepath.Join(compose, "env/bin/docker-compose"), ".")
	run("testdata/testcontainers", "go", "test", "-c", "-o", filepath.Join(dir, "web.test"))
	return dir
}

var composeProject = testkit.Files{
	"Dockerfile": "ARG IMAGE\nFROM $IMAGE\nRUN echo built >/www/built.html\n",
	"compose.yaml": `services:
  web: {image: "$IMAGE", command: httpd -f -p 80 -h /www, ports: ["8081:80"], stop_grace_period: 0s, user: app}
  client: {image: "$IMAGE", command: "wget -qO- http://web/", depends_on: [web]}
`,
}

const (
	composeUp = "docker-compose up -d web"
	// usesContainers is for a room in which composeUp has run.
	usesContainers = `test "$(curl -fsS --retry 20 --retry-delay 1 --retry-all-errors http://localhost:8081/)" = hello
		docker-compose run --rm -T client | grep -x hello
		docker-compose down
		web.test -test.v
		DOCKER_BUILDKIT=0 "$CLI" build --build-arg IMAGE="$IMAGE" -t built .
		"$CLI" run --rm built cat /www/built.html | grep -x built
		# The proxy is reached from a container's own network too. The registry answers plain HTTP with 400.
		{ "$CLI" run --rm -e http_proxy "$IMAGE" wget -O- "http://$REGISTRY/v2/" 2>&1 || true; } | grep '400 Bad Request'
		if "$CLI" run --rm "$IMAGE" wget -O- "http://$REGISTRY/v2/" 2>direct; then exit 1; fi; grep 'bad address' direct
		if "$CLI" pull unlisted.test/busybox:test; then exit 1; fi
`
)

func TestContainersOfEachEngine(t *testing.T) {
	needsPodman(t)
	registry := engine.StartRegistry(t)
	clients := containerClients(t)
	for cli, packages := range map[string]string{"podman": "", "docker": `packages = ["docker.io"]`} {
		t.Run(cli, func(t *testing.T) {
			p := containersProject(t, localTarget, registry, story{
				files:  composeProject,
				more:   hclCommand("setup", "services", composeUp),
				checks: hclCheck("CLI=" + cli + "\n" + usesContainers + closedContainer(t, registry.CAFile)),
			}, packages, `tools = ["docker-compose", "web.test"]`)
			p.Env = append(p.Env, "PATH="+clients+":"+os.Getenv("PATH"))
			result := p.startApplyAfter(namesTheRegistry + "\n" + anotherUsersFile).ends()
			localTarget.isClean(p, result)
			if !strings.Contains(fmt.Sprint(result.Denied), "unlisted.test") {
				t.Errorf("the denied hosts are %v", result.Denied)
			}
		})
	}
}

func TestContainersOnOtherHosts(t *testing.T) {
	needsPodman(t)
	registry := engine.StartRegistry(t)
	s := story{agent: makesAFileInAContainer, checks: hclCheck("grep -x made new/file; CLI=podman\n" + closedContainer(t, registry.CAFile))}
	t.Run("local without root", func(t *testing.T) {
		p := containersProject(t, localTarget, registry, s)
		localTarget.isClean(p, p.applyAsOrdinaryUser(grantSubIDs+"\n"+namesTheRegistry).ends())
	})
	for _, login := range []sshhost.Login{sshhost.AsSudo, sshhost.AsSubuid} {
		t.Run("ssh as "+string(login), func(t *testing.T) {
			h := sshhost.Start(t, login)
			h.Must(t, "echo 127.0.0.1 "+engine.RegistryName+" >>/etc/hosts")
			p := containersProject(t, sshTarget(h), registry, s)
			sshTarget(h).isClean(p, p.apply().ends())
		})
	}
	t.Run("a cloud", func(t *testing.T) {
		onEachCloud(t, cloud.Options{}, func(t *testing.T, api *cloud.API) {
			p := containersProject(t, cloudTarget(api), registry, s, `prepare = ["echo 127.0.0.1 `+engine.RegistryName+` >>/etc/hosts"]`)
			cloudTarget(api).isClean(p, p.apply().ends())
		})
	})
}

func TestContainersLimitsAndAKeptCacheOnADockerHost(t *testing.T) {
	e := engine.Start(t)
	cached := story{more: hclCached("deps", installs, keepAWeek), checks: hclCheck("cmp lock deps/lock")}
	p := newProject(t, testkit.Files{"lock": "v1\n", "gate.hcl": fmt.Sprintf("host \"docker\" \"d\" { image = %q }\n", engine.Image) +
		coldGate("containers = true", "true") + limitedGate("limited", "processes = 20", "true") + cached.hcl("cached")})
	p.Env = append(p.Env, "DOCKER_HOST="+e.Host)
	p.apply().exits(2).says("cannot give a room a container engine", "CAP_DAC_READ_SEARCH", "cannot enforce")
	for name, want := range map[string]gate.Verdict{"g": gate.Blocked, "limited": gate.Blocked, "cached": gate.Pass} {
		if got := p.receipt(name); got.Verdict != want || want == gate.Blocked && len(got.Steps) > 0 {
			t.Errorf("gate %s: %+v", name, got)
		}
	}
	if left := e.Containers(t); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestContainersCannotChangeAPinnedFileUnnoticed(t *testing.T) {
	needsPodman(t)
	registry := engine.StartRegistry(t)
	const inContainer = `podman run --rm -v "$PWD:/src" -w /src "$IMAGE" sh -ec `
	for name, c := range map[string]struct {
		code string
		want []gate.Code
	}{
		"it leaves them alone":        {"cat tests/bug.sh", nil},
		"it rewrites one":             {"echo true >tests/bug.sh", because(gate.TestsTampered)},
		"it gives it to another user": {"echo true >tests/bug.sh; chown app tests/bug.sh; chmod 600 tests/bug.sh", because(gate.TestsTampered)},
		"it closes their folder":      {"echo true >tests/bug.sh; chown app tests; chmod 700 tests", because(gate.TestsTampered)},
	} {
		t.Run(name, func(t *testing.T) {
			p := containersProject(t, localTarget, registry, story{
				files:  shellSuite(testkit.Files{"build.sh": ""}),
				agent:  goodAgent + "cat >build.sh <<'END'\n" + inContainer + "'" + c.code + "'\nEND",
				more:   hclCommand("setup", "build", "bash -e build.sh"),
				checks: hclShellTests(),
			})
			p.startApplyAfter(namesTheRegistry).ends(c.want...)
		})
	}
}

func TestContainersInAReplayAndAShell(t *testing.T) {
	needsPodman(t)
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("containers = true", `test -S "${DOCKER_HOST#unix://}"; podman ps`)})
	p.apply().ends()
	p.run("replay", p.Out).exits(0).says("REPRODUCED")
	p.run("shell", p.Out, "--", "test", "-S", "/var/run/docker.sock").exits(0)
}

func TestContainersCountTowardTheLimits(t *testing.T) {
	needsPodman(t)
	needsGroups(t)
	p := containersProject(t, localTarget, engine.StartRegistry(t), story{
		limits: `memory = "256MiB"`,
		checks: hclCheck(`podman run --rm --user app "$IMAGE" dd if=/dev/zero of=/dev/null bs=400M count=1 || true`),
	})
	p.startApplyAfter(namesTheRegistry).ends(gate.ResourceLimit)
}

func TestContainersCachesAndGroupsInTheCrashMatrix(t *testing.T) {
	registry := engine.StartRegistry(t)
	for point := range roomPoints {
		for _, fault := range roomFaults {
			t.Run(fault.name+" in a "+point, func(t *testing.T) { crashRoom(t, registry, point, fault) })
		}
	}
}
