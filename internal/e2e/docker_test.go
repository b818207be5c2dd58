//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/engine"
)

// dockerProject has one gate, whose only check runs script on a docker host.
func dockerProject(t *testing.T, e *engine.Engine, hostLines, wallClock, script string) *project {
	t.Helper()
	p := newProject(t, testkit.Files{"gate.hcl": fmt.Sprintf(`
host "docker" "d" {
  image = %q
  %s
}
gate "g" {
  limits { wall_clock = %q }
  check "c" {
    run = %s
  }
}`, engine.Image, hostLines, wallClock, heredoc(script))})
	p.Env = append(p.Env, "DOCKER_HOST="+e.Host)
	return p
}

func dockerTarget(e *engine.Engine) target {
	return target{
		Provider: catalog.Docker, Isolation: gate.Container, Env: []string{"DOCKER_HOST=" + e.Host},
		Block: func(name string, lines ...string) string {
			return fmt.Sprintf("host \"docker\" %q {\nimage = %q\n%s\n}\n", name, engine.Image, strings.Join(lines, "\n"))
		},
		Left: func(p *project) []string { return e.Containers(p.t) },
	}
}

// reaperOf returns the pid of the reaper that apply started.
func reaperOf(t *testing.T, apply *process) int {
	t.Helper()
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", apply.Cmd.Process.Pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if args, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.Contains(string(args), "__reaper") {
				pid, _ := strconv.Atoi(child)
				return pid
			}
		}
	}
	t.Fatal("apply has no reaper")
	return 0
}

func TestDocker(t *testing.T) {
	t.Parallel()
	e := engine.Start(t)
	empty := func() bool { return len(e.Containers(t)) == 0 }
	const linger = `echo "now $((1 + 1))"; sleep 600`

	t.Run("plan pulls nothing and apply records the digest", func(t *testing.T) {
		p := dockerProject(t, e, `prepare = ["echo $FROM_IMAGE >/etc/prepared"]`, "2m", `
			test "$FROM_IMAGE" = yes
			[[ $PATH = *:/opt/image/bin:* ]]
			grep -x yes /etc/prepared
			grep -q '^NoNewPrivs:.1' /proc/self/status
			test "$(grep -c '^Cap.*0000000000000000$' /proc/self/status)" = 5
			test -z "$(env | grep -E '^(container|DOCKER_HOST)=')"`)
		p.run("plan").exits(0).says(engine.Image)
		if _, err := e.Client.ImageInspect(t.Context(), engine.Image); err == nil || !empty() {
			t.Error("plan made an image or a container")
		}
		r := p.apply().says("pulling " + engine.Image).ends()
		if r.Host.ImageDigest != e.Digest || r.Host.Isolation != gate.Container || !r.Teardown.Confirmed || !empty() {
			t.Errorf("host %+v, teardown %+v, containers %v", r.Host, r.Teardown, e.Containers(t))
		}
	})

	t.Run("conformance", func(t *testing.T) {
		conform(t, dockerTarget(e))
	})

	t.Run("reconnect", func(t *testing.T) { relayedDocker(t, e).survivesCuts(t) })

	t.Run("a server that the agent leaves is seen", func(t *testing.T) {
		p := newProject(t, testkit.Files{"gate.hcl": fmt.Sprintf(`
host "docker" "d" { image = %q }
gate "g" {
  task = "serve"
  limits { wall_clock = "2m" }
  policy { allowed_paths = ["**"] }
  agent {
    run = %s
  }
  check "c" { run = "true" }
}`, engine.Image, heredoc(traced+`
touch made
perl -MSocket -e 'socket S, PF_INET, SOCK_STREAM, 0; bind S, sockaddr_in(8080, INADDR_LOOPBACK); listen S, 1 or die; fork and exit; sleep 600'`))})
		p.Env = append(p.Env, "DOCKER_HOST="+e.Host)
		p.apply().ends(gate.ServerLeft)
	})

	t.Run("the example passes", func(t *testing.T) {
		example, err := os.ReadFile(filepath.Join(testkit.ModuleRoot(t), "examples/docker/gate.hcl"))
		if err != nil {
			t.Fatal(err)
		}
		p := newProject(t, testkit.Files{"gate.hcl": strings.Replace(string(example), "python:3.13", engine.Image, 1)})
		p.Env = append(p.Env, "DOCKER_HOST="+e.Host)
		holds := p.withDebugLog()
		p.apply().ends()
		holds("api=docker method=POST", "/containers/create status=201")
	})

	t.Run("with apply and its reaper killed, the container goes by itself", func(t *testing.T) {
		p := dockerProject(t, e, "", "10m", linger)
		apply := p.startApply().await("now 2")
		if err := syscall.Kill(reaperOf(t, apply), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		apply.signal(syscall.SIGKILL).wait()
		eventually(t, time.Minute, "the container to go", empty)
		p.run("destroy").exits(0).says("destroyed gatekeeper-")
	})

	t.Run("with apply frozen, the container goes at its expiry", func(t *testing.T) {
		p := dockerProject(t, e, "boot_timeout = \"7s\"\nmax_lifetime = \"8s\"", "7s", linger)
		apply := p.startApply()
		eventually(t, patience, "the check or the verdict", func() bool {
			return strings.Contains(apply.Output(), "now 2") || strings.Contains(apply.Output(), "BLOCKED") || strings.Contains(apply.Output(), "FAIL")
		})
		if !strings.Contains(apply.Output(), "now 2") || apply.Cmd.Process.Signal(syscall.SIGSTOP) != nil {
			t.Skipf("the machine is too busy to start a check within the host's lifetime:\n%s", apply.wait().Output())
		}
		eventually(t, time.Minute, "the container to go", empty)
		if apply.signal(syscall.SIGCONT).wait(); apply.Exit == 0 || !p.receipt("g").Teardown.Confirmed {
			t.Errorf("exit %d:\n%s", apply.Exit, apply.Output())
		}
	})

	t.Run("gc takes expired containers, and only with --docker", func(t *testing.T) {
		seed := func(name string, expires time.Time) string {
			made, err := e.Client.ContainerCreate(t.Context(), client.ContainerCreateOptions{Name: name, Config: &container.Config{
				Image:  engine.Image,
				Labels: map[string]string{provider.LabelRun: "old", provider.LabelExpires: strconv.FormatInt(expires.Unix(), 10)},
			}})
			if err != nil {
				t.Fatal(err)
			}
			return made.ID
		}
		past := time.Now().Add(-time.Minute)
		seed("gatekeeper-old-1", past)
		spared := []string{seed("gatekeeper-old-2", time.Now().Add(time.Hour)), seed("not-ours", past)}
		p := dockerProject(t, e, "", "2m", "true")
		p.run("gc").exits(2).says("nowhere to look")
		p.run("gc", "--docker", "--dry-run").exits(0).says("docker at "+e.Host+": 1 expired, 1 not yet", "would delete container gatekeeper-old-1")
		p.run("gc", "--docker").exits(0).says("deleted container gatekeeper-old-1")

		seed("gatekeeper-old-3", past)
		p.apply().says("deleted the expired container gatekeeper-old-3").ends()
		if left := e.Containers(t); !slices.Equal(slices.Sorted(slices.Values(left)), slices.Sorted(slices.Values(spared))) {
			t.Errorf("the containers are %v, want %v", left, spared)
		}
	})
}
