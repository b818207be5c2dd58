package main

import (
	"fmt"
	"os"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/digitalocean"
	"gatekeeper/internal/provider/docker"
	"gatekeeper/internal/provider/hetzner"
	"gatekeeper/internal/provider/kubernetes"
	"gatekeeper/internal/provider/local"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/provider/ssh"
)

// providers has the code of each provider that the catalog describes.
var providers = map[string]provider.Open{
	catalog.DigitalOcean: digitalocean.Open,
	catalog.Hetzner:      hetzner.Open,
	catalog.Kubernetes:   kubernetes.Open,
	catalog.Docker:       docker.Open,
	gate.Local:           local.Open,
	catalog.SSH:          ssh.Open,
}

// openProvider returns a function that opens providers by name.
func openProvider(sudo bool) func(name string) (provider.Provider, error) {
	return func(name string) (provider.Provider, error) {
		open, ok := providers[name]
		if !ok {
			return nil, fmt.Errorf("there is no provider %q", name)
		}
		return open(provider.Options{Getenv: os.Getenv, Sudo: sudo, Runner: runnerbin.Find})
	}
}
