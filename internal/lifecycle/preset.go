package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/preset"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/wire"
)

// installedPreset is the gate's preset, once the host has it.
type installedPreset struct {
	preset.Preset
	key string
}

func usesPreset(g *gate.Gate) bool { return g.Agent != nil && g.Agent.Preset != "" }

// presetCache returns the folder that the operator has chosen for a host's presets and kept caches, if any.
func (s *hostSession) presetCache() string {
	dir := s.run.getenv("GATEKEEPER_CACHE")
	if dir == "" || !catalog.Of(s.host).ThisMachine {
		return ""
	}
	dir, _ = filepath.Abs(dir) // without a working folder, the usual place will do
	return dir
}

// npmRegistry returns the registry that the operator's npm names. With no npm
// here it is empty, and the host's npm decides.
func (r *run) npmRegistry() (string, error) {
	address := r.getenv("npm_config_registry")
	if address == "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		// --global leaves out the .npmrc of the repository under test.
		cmd := exec.CommandContext(ctx, "npm", "config", "get", "registry", "--global", "--no-update-notifier", "--logs-max=0")
		cmd.Dir = "/"
		out, err := cmd.Output()
		if errors.Is(err, exec.ErrNotFound) {
			return "", nil
		}
		if err != nil {
			return "", gate.Reasonf(gate.BadConfig, "npm config get registry: %v", err).WithHint("set npm_config_registry to the registry's URL")
		}
		address = strings.TrimSpace(string(out))
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.User != nil {
		return "", gate.Reasonf(gate.BadConfig, "npm's registry is not a URL without credentials").
			WithHint("none are sent to a host: set npm_config_registry to a registry that needs no login")
	}
	return address, nil
}

func (s *hostSession) install(ctx context.Context, i wire.Install, log io.Writer) (wire.Installed, error) {
	return s.client.Install(ctx, i, log)
}

// installPreset has the host install the gate's preset, unless it has it already.
func (j *job) installPreset(ctx context.Context) (none installedPreset, _ error) {
	if !usesPreset(j.gate) {
		return none, nil
	}
	p, err := preset.For(*j.gate.Agent)
	if err != nil {
		return none, err
	}
	registry, err := j.run.registry()
	if err != nil {
		return none, err
	}
	j.progress("installing %s %s", p.Name, p.Version)
	limit := j.gate.Host.BootTimeout
	ctx, cancel := context.WithTimeout(ctx, limit.Std())
	defer cancel()
	var tools []wire.PresetTool
	for _, tool := range p.Tools {
		tools = append(tools, wire.PresetTool(tool))
	}
	var said tail
	installed, err := j.host.install(ctx, wire.Install{
		User: j.user, Name: p.Name + "-" + p.Version, Package: p.Package, Node: p.Node, Registry: registry, Script: p.Install(), Tools: tools,
	}, writerFunc(func(p []byte) {
		said.add(p)
		j.emit(event.Event{Type: event.Output, Output: p})
	}))
	log := j.keepLog("install", said)
	if err == nil {
		j.result.Agent = &receipt.AgentFacts{Preset: p.Name, Version: installed.Version}
		return installedPreset{p, installed.Key}, nil
	}
	reason := gate.ReasonOf(fmt.Errorf("cannot install %s@%s: %w", p.Package, p.Version, err), gate.BadHost)
	switch reason.Log = log; {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		reason = reason.WithHint("it took longer than the host's boot_timeout of %s: try again, or raise that", limit)
	case reason.Code == gate.BadHost && reason.Hint == "":
		reason = reason.WithHint("check that the version exists, and that the host reaches the registry that `npm config get registry` prints here")
	}
	return none, reason
}
