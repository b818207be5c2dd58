package docker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/runner/pid1"
	testengine "gatekeeper/internal/testkit/engine"
)

// In a container this binary stands in for gatekeeper, with the real first
// process and a runner that runs the first line that it is sent.
func TestMain(m *testing.M) {
	var err error
	switch {
	case slices.Contains(os.Args, pid1.Command):
		err = pid1.Run(os.Args[2:])
	case slices.Contains(os.Args, provider.RunnerCommand):
		cmd := exec.Command("bash", "-c", `read -r line; eval "$line"`)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		err = cmd.Run()
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func open(t *testing.T, host string) provider.Disposable {
	t.Helper()
	p, err := Open(provider.Options{
		Getenv: func(name string) string { return map[string]string{"DOCKER_HOST": host}[name] },
		Runner: func(context.Context, string) (string, error) { return os.Executable() },
	})
	if err != nil {
		t.Fatal(err)
	}
	return p.(provider.Disposable)
}

type fixture struct {
	*testengine.Engine
	p     provider.Disposable
	hosts int
}

func (f *fixture) request(lifetime time.Duration) *provider.Request {
	f.hosts++
	req := &provider.Request{
		Claim:    provider.Claim{Run: "r1", Name: fmt.Sprint("gatekeeper-r1-", f.hosts), Expires: time.Now().Add(lifetime)},
		Host:     gate.Host{Provider: catalog.Docker, Image: testengine.Image},
		Progress: func(string) {},
	}
	req.Note = func(n provider.Notes) error { req.Notes = n; return nil }
	return req
}

func (f *fixture) create(t *testing.T, req *provider.Request) provider.Host {
	t.Helper()
	t.Cleanup(func() {
		if td := f.p.Destroy(context.Background(), req.Claim); !td.Confirmed {
			t.Errorf("teardown: %+v", td)
		}
	})
	host, err := f.p.Create(t.Context(), *req)
	if err != nil {
		t.Fatal(err)
	}
	return host
}

// run starts a container whose runner runs script.
func (f *fixture) run(t *testing.T, req *provider.Request, script string) io.ReadWriteCloser {
	t.Helper()
	stream, err := f.create(t, req).Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { stream.Close() })
	if _, err := fmt.Fprintln(stream, script); err != nil {
		t.Fatal(err)
	}
	return stream
}

func (f *fixture) awaitEmpty(t *testing.T) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); len(f.Containers(t)) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("the container is still there")
		}
	}
}

func awaitLine(t *testing.T, r io.Reader, want string) {
	t.Helper()
	if got, err := bufio.NewReader(r).ReadString('\n'); got != want+"\n" {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func TestEngine(t *testing.T) {
	f := &fixture{Engine: testengine.Start(t)}
	f.p = open(t, f.Host)

	t.Run("an absent image is pulled by create, not by check", func(t *testing.T) {
		req := f.request(time.Hour)
		if facts, err := f.p.Check(t.Context(), req.Host); err != nil || facts.ImageDigest != "" || facts.Arch == "" {
			t.Fatalf("Check = %+v, %v", facts, err)
		}
		var progress []string
		req.Progress = func(s string) { progress = append(progress, s) }
		facts := f.create(t, req).Facts()
		if facts.ImageDigest != f.Digest || facts.Isolation != gate.Container || facts.Name != req.Name {
			t.Errorf("facts = %+v, want digest %s", facts, f.Digest)
		}
		if len(progress) == 0 || progress[0] != "pulling "+testengine.Image {
			t.Errorf("progress = %q", progress)
		}
		t.Log(progress)
		if facts, _ := f.p.Check(t.Context(), req.Host); facts.ImageDigest != f.Digest {
			t.Errorf("Check after the pull = %+v", facts)
		}
	})

	t.Run("an image that the registry lacks is named", func(t *testing.T) {
		req := f.request(time.Hour)
		req.Host.Image += "-nonesuch"
		_, err := f.p.Create(t.Context(), *req)
		if r, ok := errors.AsType[gate.Reason](err); !ok || !strings.Contains(r.Message, "cannot pull "+req.Host.Image) || r.Hint == "" {
			t.Errorf("Create: %v", err)
		}
	})

	t.Run("nothing is created that the journal does not hold", func(t *testing.T) {
		req := f.request(time.Hour)
		req.Note = func(provider.Notes) error { return errors.New("disk full") }
		if _, err := f.p.Create(t.Context(), *req); err == nil || len(f.Containers(t)) > 0 {
			t.Errorf("Create: %v; containers %v", err, f.Containers(t))
		}
	})

	t.Run("the runner is root with the image's ENV and ten capabilities", func(t *testing.T) {
		req := f.request(time.Hour)
		stream := f.run(t, req, `echo $(id -u) $FROM_IMAGE $(grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status); cat`)
		awaitLine(t, stream, "0 yes CapBnd: 00000000002015eb NoNewPrivs: 0 Seccomp: 2")
		got, err := f.Client.ContainerInspect(t.Context(), req.Name, client.ContainerInspectOptions{})
		if err != nil {
			t.Fatal(err)
		}
		c := got.Container
		if c.HostConfig.Privileged || len(c.Mounts) > 0 || len(c.HostConfig.Devices) > 0 || c.HostConfig.LogConfig.Type != "none" {
			t.Errorf("privileged %v, mounts %v, devices %v, log %v", c.HostConfig.Privileged, c.Mounts, c.HostConfig.Devices, c.HostConfig.LogConfig)
		}
	})

	t.Run("the stream carries any bytes, and its end removes the container", func(t *testing.T) {
		stream := f.run(t, f.request(time.Hour), "echo ready; cat")
		awaitLine(t, stream, "ready")
		bulk := make([]byte, 16<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(bulk)
		// Alone in a write, the first two are the keys that detach a terminal.
		for _, sent := range [][]byte{{0x10}, {0x11}, bulk} {
			go func() { _, _ = stream.Write(sent) }()
			timer := time.AfterFunc(time.Minute, func() { stream.Close() })
			got := make([]byte, len(sent))
			if n, err := io.ReadFull(stream, got); !timer.Stop() || !bytes.Equal(got, sent) {
				t.Fatalf("of %d bytes %d came back, or others: %v", len(sent), n, err)
			}
		}
		stream.Close()
		f.awaitEmpty(t)
	})

	t.Run("a runner's last words are in the error", func(t *testing.T) {
		_, err := io.ReadAll(f.run(t, f.request(time.Hour), "echo out of luck >&2; exit 7"))
		if err == nil || !strings.Contains(err.Error(), "out of luck") {
			t.Errorf("Read: %v", err)
		}
	})

	t.Run("at expiry it removes itself, whatever the runner does", func(t *testing.T) {
		// The script is not sent: the runner waits for it for ever.
		stream, err := f.create(t, f.request(2*time.Second)).Connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		f.awaitEmpty(t)
		if _, err := io.ReadAll(stream); err == nil || !strings.Contains(err.Error(), "max_lifetime") {
			t.Errorf("Read: %v", err)
		}
	})

	t.Run("destroy takes its own container and no other", func(t *testing.T) {
		mine, sibling := f.request(time.Hour), f.request(time.Hour)
		awaitLine(t, f.run(t, mine, "trap '' TERM; echo ready; sleep 600"), "ready")
		f.create(t, sibling)
		marks := containerOptions(mine.Claim, "").Config.Labels
		for name, labels := range map[string]map[string]string{
			"gatekeeper-unmarked": nil,
			"inherited-labels":    marks,
			"gatekeeper-no-date":  {provider.LabelRun: "r1", provider.LabelExpires: "soon"},
		} {
			made, err := f.Client.ContainerCreate(t.Context(), client.ContainerCreateOptions{
				Name: name, Config: &container.Config{Image: testengine.Image, Labels: labels},
			})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				_, _ = f.Client.ContainerRemove(context.Background(), made.ID, client.ContainerRemoveOptions{})
			})
		}
		for range 2 {
			if td := f.p.Destroy(t.Context(), mine.Claim); !td.Confirmed || len(f.Containers(t)) != 4 {
				t.Fatalf("Destroy = %+v; containers %v", td, f.Containers(t))
			}
		}
		listed, err := f.p.List(t.Context())
		if err != nil || len(listed) != 1 || listed[0].Name != sibling.Name || listed[0].Expires.Unix() != sibling.Expires.Unix() {
			t.Fatalf("List = %+v, %v", listed, err)
		}
		if td := f.p.Delete(t.Context(), listed); !td.Confirmed || len(f.Containers(t)) != 3 {
			t.Errorf("Delete = %+v; containers %v", td, f.Containers(t))
		}
	})

	t.Run("a create that got no answer is waited for", func(t *testing.T) {
		req := f.request(time.Hour)
		claim := req.Claim
		claim.Notes.InFlight = time.Now().Add(time.Hour)
		soon, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if td := f.p.Destroy(soon, claim); td.Confirmed || len(td.Left) != 1 {
			t.Fatalf("Destroy, with nothing to see yet = %+v", td)
		}
		f.create(t, req)
		if td := f.p.Destroy(t.Context(), claim); !td.Confirmed || len(f.Containers(t)) > 0 {
			t.Errorf("Destroy = %+v; containers %v", td, f.Containers(t))
		}
	})
}
