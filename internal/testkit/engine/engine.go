// Package engine starts a real container engine for a test, with a registry
// that serves it one image. Both live in namespaces of their own, with no
// network but a loopback, and end with the test's process.
package engine

import (
	"cmp"
	"context"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"gatekeeper/internal/testkit"
)

// Image is Debian with git and curl. The engine has to pull it.
const Image = "localhost:5000/" + repository + ":" + tag

//go:embed engine.sh
var script string

// Engine is a running engine.
type Engine struct {
	Host   string // for DOCKER_HOST
	Digest string // of Image, as the registry serves it
	Client *client.Client
}

// Start starts podman's Docker-compatible service or, where GATEKEEPER_ENGINE
// is "dockerd", Debian's docker.io.
func Start(t testing.TB) *Engine {
	t.Helper()
	testkit.Root(t)
	kind := cmp.Or(os.Getenv("GATEKEEPER_ENGINE"), "podman")
	programs := ""
	switch kind {
	case "podman":
		testkit.Tool(t, "podman", "podman")
		testkit.Tool(t, "crun", "crun")
	case "dockerd":
		programs = unpacked(t, "docker.io", "containerd", "runc")
	default:
		t.Fatalf("GATEKEEPER_ENGINE is %q: want podman or dockerd", kind)
	}
	testkit.Tool(t, "ip", "iproute2")
	store, digest := registryStore(t, debian)

	// Not t.TempDir: a socket's path is short.
	dir, err := os.MkdirTemp("", "engine")
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(testkit.Tool(t, "unshare", "util-linux"),
		"--mount", "--propagation=private", "--pid", "--fork", "--mount-proc", "--net", "--ipc", "--uts", "sh", "-ec", script)
	cmd.Env = []string{
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "KIND=" + kind, "DIR=" + dir, "PROGRAMS=" + programs,
		"STORE=" + store, "REGISTRY=" + filepath.Join(unpacked(t, "docker-registry"), "usr/bin/docker-registry"),
	}
	cmd.Stdout, cmd.Stderr = log, log
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() {
		lifeline.Close()
		<-ended // and with it every mount, all of which were its own
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the engine's log ends:\n%s", text[max(0, len(text)-4000):])
		}
		os.RemoveAll(dir)
	})

	e := &Engine{Host: "unix://" + filepath.Join(dir, "api.sock"), Digest: digest}
	if e.Client, err = client.New(client.WithHost(e.Host)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Client.Close() })
	for giveUp := time.After(2 * time.Minute); ; {
		if _, err = e.Client.Ping(t.Context(), client.PingOptions{NegotiateAPIVersion: true}); err == nil {
			return e
		}
		select {
		case <-ended:
			t.Fatalf("%s ended as it started", kind)
		case <-giveUp:
			t.Fatalf("%s does not answer: %v", kind, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Containers returns the ids of all the engine's containers, running or not.
func (e *Engine) Containers(t testing.TB) []string {
	t.Helper()
	listed, err := e.Client.ContainerList(context.Background(), client.ContainerListOptions{All: true})
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, c := range listed.Items {
		ids = append(ids, c.ID)
	}
	return ids
}
