package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/moby/client"

	"gatekeeper/internal/debuglog"
	"gatekeeper/internal/gate"
)

// endpoint is where an engine listens.
type endpoint struct {
	host  string
	certs string // the folder of ca.pem, cert.pem and key.pem; empty without TLS
}

// findEndpoint chooses as the docker command does: DOCKER_HOST, DOCKER_CONTEXT,
// the current context, the default socket.
func findEndpoint(getenv func(string) string) (endpoint, error) {
	config := cmp.Or(getenv("DOCKER_CONFIG"), filepath.Join(getenv("HOME"), ".docker"))
	if host := getenv("DOCKER_HOST"); host != "" {
		if getenv("DOCKER_TLS_VERIFY") == "" && getenv("DOCKER_TLS") == "" {
			return endpoint{host: host}, nil
		}
		return endpoint{host, cmp.Or(getenv("DOCKER_CERT_PATH"), config)}, nil
	}
	name := getenv("DOCKER_CONTEXT")
	if name == "" {
		var file struct{ CurrentContext string }
		if err := readJSON(filepath.Join(config, "config.json"), &file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return endpoint{}, gate.Reasonf(gate.BadHost, "cannot tell the current Docker context: %v", err).
				WithHint("fix that file, or set DOCKER_HOST")
		}
		name = file.CurrentContext
	}
	if name == "" || name == "default" {
		return endpoint{host: client.DefaultDockerHost}, nil
	}
	return readContext(config, name)
}

func readContext(config, name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	if err := readJSON(filepath.Join(config, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, gate.Reasonf(gate.BadHost, "cannot read the Docker context %q: %v", name, err).
			WithHint(`choose one of "docker context ls", or set DOCKER_HOST`)
	}
	return endpoint{meta.Endpoints.Docker.Host, existing(filepath.Join(config, "contexts", "tls", id, "docker"))}, nil
}

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The docker command reads an empty file as no settings.
	if text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")); text != "" {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// existing returns path, or "" when nothing is there.
func existing(path string) string {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}

func (at endpoint) client() (*client.Client, error) {
	log := debuglog.API{Name: "docker"}
	logRequest := func(req *http.Request) error {
		log.Request(req)
		return nil
	}
	opts := []client.Opt{client.WithHost(at.host), client.WithHTTPRequestHook(logRequest), client.WithHTTPResponseHook(log.Reply)}
	switch scheme, _, _ := strings.Cut(at.host, "://"); {
	case scheme != "unix" && scheme != "tcp":
		return nil, gate.Reasonf(gate.BadHost, "cannot use the Docker engine at %q: only unix:// and tcp:// are supported", at.host).
			WithHint(`write unix:// before a socket's path; for an engine behind SSH, forward its socket with "ssh -NL /tmp/docker.sock:/var/run/docker.sock HOST" and set DOCKER_HOST=unix:///tmp/docker.sock`)
	case scheme == "tcp" && at.certs != "":
		// The engine's certificate is always verified: secrets pass through it.
		pem := func(name string) string { return existing(filepath.Join(at.certs, name+".pem")) }
		opts = append(opts, client.WithTLSClientConfig(pem("ca"), pem("cert"), pem("key")))
	}
	api, err := client.New(opts...)
	if err != nil {
		return nil, gate.Reasonf(gate.BadHost, "cannot use the Docker engine at %q: %v", at.host, err)
	}
	return api, nil
}
