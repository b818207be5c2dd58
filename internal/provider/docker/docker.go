// Package docker makes hosts of containers, in any engine that speaks Docker's API.
package docker

import (
	"context"
	"fmt"
	"time"

	"github.com/moby/moby/client"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
)

// answerTimeout bounds a call that a healthy engine answers at once.
const answerTimeout = 30 * time.Second

type engine struct {
	api     *client.Client
	runner  func(ctx context.Context, arch string) (string, error)
	pulling chan struct{} // held during a pull, so that gates share one
}

// Open returns the engine that the docker command would use.
func Open(opts provider.Options) (provider.Provider, error) {
	at, err := findEndpoint(opts.Getenv)
	if err != nil {
		return nil, err
	}
	api, err := at.client()
	if err != nil {
		return nil, err
	}
	return &engine{api: api, runner: opts.Runner, pulling: make(chan struct{}, 1)}, nil
}

func (e *engine) Account() provider.Account { return provider.Account{Endpoint: e.api.DaemonHost()} }

func (e *engine) Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error) {
	facts := receipt.HostFacts{Provider: catalog.Docker, Isolation: gate.Container, Image: host.Image, Shared: host.Shared}
	if err := checkReference(host.Image); err != nil {
		return facts, err
	}
	arch, _, err := e.platform(ctx)
	if err != nil {
		return facts, err
	}
	facts.Arch = arch
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	img, found, err := e.findImage(ctx, host.Image)
	if found {
		facts.Arch, facts.ImageDigest = img.arch, img.digest
	}
	return facts, err
}

// platform returns the engine's architecture and a runner for it. That runner
// also serves an emulated image, since an emulator cannot make namespaces.
func (e *engine) platform(ctx context.Context) (arch, runner string, err error) {
	ask, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	version, err := e.api.ServerVersion(ask, client.ServerVersionOptions{})
	if err != nil {
		return "", "", e.unreachable(err)
	}
	if version.Os != "linux" {
		return "", "", gate.Reasonf(gate.BadHost, "the Docker engine at %s runs %s containers", e.api.DaemonHost(), version.Os).
			WithHint("switch it to Linux containers")
	}
	if runner, err = e.runner(ctx, version.Arch); err != nil {
		return "", "", fmt.Errorf("find a runner for the Docker engine: %w", err)
	}
	return version.Arch, runner, nil
}

func (e *engine) unreachable(err error) error {
	return gate.Reasonf(gate.BadHost, "cannot use the Docker engine at %s: %v", e.api.DaemonHost(), err).
		WithHint(`start it and see that "docker version" works for you, or point DOCKER_HOST at another`)
}
