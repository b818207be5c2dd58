package docker

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/testkit"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

// Open dials nothing, so these endpoints are only ever names.
func TestTheEngineIsChosenAsDockerChoosesIt(t *testing.T) {
	home := filepath.Join(t.TempDir(), "Zoë's home")
	testkit.Write(t, home, ".docker/config.json", "\ufeff{\"currentContext\": \"desktop\"}\r\n")
	for _, name := range []string{"desktop", "colima"} {
		testkit.Write(t, home, fmt.Sprintf(".docker/contexts/meta/%x/meta.json", sha256.Sum256([]byte(name))),
			`{"Name": "`+name+`", "Endpoints": {"docker": {"Host": "unix:///`+name+`.sock"}}}`)
	}
	testkit.Write(t, home, "damaged/config.json", "{")
	testkit.Write(t, home, "empty/config.json", "")
	for _, c := range []struct {
		env           env
		want, wantErr string
	}{
		{env: env{}, want: "unix:///desktop.sock"},
		{env: env{"DOCKER_CONTEXT": "colima"}, want: "unix:///colima.sock"},
		{env: env{"DOCKER_CONTEXT": "colima", "DOCKER_HOST": "unix:///set.sock"}, want: "unix:///set.sock"},
		{env: env{"DOCKER_CONTEXT": "default"}, want: "unix:///var/run/docker.sock"},
		{env: env{"DOCKER_CONFIG": filepath.Join(home, "absent")}, want: "unix:///var/run/docker.sock"},
		{env: env{"DOCKER_CONFIG": filepath.Join(home, "empty")}, want: "unix:///var/run/docker.sock"},
		{env: env{"DOCKER_CONFIG": filepath.Join(home, "damaged")}, wantErr: "damaged/config.json"},
		{env: env{"DOCKER_CONTEXT": "nonesuch"}, wantErr: `context "nonesuch"`},
		{env: env{"DOCKER_HOST": "ssh://me@build.invalid"}, wantErr: "only unix:// and tcp://"},
	} {
		c.env["HOME"] = home
		p, err := Open(provider.Options{Getenv: c.env.get})
		switch {
		case c.wantErr != "":
			if r, ok := errors.AsType[gate.Reason](err); !ok || !strings.Contains(r.Message, c.wantErr) || r.Hint == "" {
				t.Errorf("%v: error %v, want %q and a hint", c.env, err, c.wantErr)
			}
		case err != nil:
			t.Errorf("%v: %v", c.env, err)
		case p.(provider.Disposable).Account().Endpoint != c.want:
			t.Errorf("%v: chose %s, want %s", c.env, p.(provider.Disposable).Account().Endpoint, c.want)
		}
	}
}

func TestATLSEngineIsVerified(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") }))
	defer server.Close()
	trusting := t.TempDir()
	testkit.Write(t, trusting, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	for certs, trusted := range map[string]bool{trusting: true, t.TempDir(): false} {
		p, err := Open(provider.Options{Getenv: env{
			"DOCKER_HOST": "tcp://" + server.Listener.Addr().String(), "DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": certs,
		}.get})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := p.(provider.Disposable).List(t.Context()); (err == nil) != trusted {
			t.Errorf("trusted %v: %v", trusted, err)
		}
	}
}

func TestAnEngineThatIsDown(t *testing.T) {
	p := open(t, "unix://"+filepath.Join(t.TempDir(), "no.sock"))
	_, err := p.Check(t.Context(), gate.Host{Image: "debian:13"})
	if r, ok := errors.AsType[gate.Reason](err); !ok || !strings.Contains(r.Message, "no.sock") || !strings.Contains(r.Hint, "DOCKER_HOST") {
		t.Errorf("Check: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	made := provider.Resource{Kind: kindContainer, ID: "0123456789ab", Name: "gatekeeper-r-1"}
	td := p.Destroy(ctx, provider.Claim{Run: "r", Name: made.Name, Notes: provider.Notes{Made: []provider.Resource{made}}})
	if td.Confirmed || len(td.Left) != 1 || td.Left[0].ID != made.ID {
		t.Errorf("Destroy = %+v", td)
	}
	if _, err := p.Check(t.Context(), gate.Host{Image: "Debian 13"}); err == nil || !strings.Contains(err.Error(), "not an image's name") {
		t.Errorf("Check of a bad name: %v", err)
	}
}

func TestTheDigestIsThatOfTheNamedRepository(t *testing.T) {
	known := []string{"mirror.invalid/debian@sha256:aa", "docker.io/library/debian@sha256:bb"}
	for name, want := range map[string]string{
		"debian:13": "sha256:bb", "mirror.invalid/debian": "sha256:aa", "debian@sha256:cc": "sha256:cc", "built-here": "sha256:id",
	} {
		if got := digestOf(name, "sha256:id", known); got != want {
			t.Errorf("digestOf(%q) = %s, want %s", name, got, want)
		}
	}
}
