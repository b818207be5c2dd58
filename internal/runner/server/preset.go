//go:build linux

package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/egress"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/wire"
)

// installer installs one preset for one gate.
type installer struct {
	*wire.Install
	server *server
	log    io.Writer
}

// install makes sure that the host has a preset, and says what it has.
func (s *server) install(ctx context.Context, log io.Writer, request *wire.Install) (wire.Reply, error) {
	in := installer{request, s, log}
	if err := in.needNode(ctx); err != nil {
		return wire.Reply{}, err
	}
	tools, err := in.missingTools(ctx)
	if err != nil {
		return wire.Reply{}, err
	}
	in.Script = tools + in.Script
	// What one registry served is never taken for another's.
	source := sha256.Sum256([]byte(in.Registry + "\n" + in.Script))
	key := fmt.Sprintf("%s-%s-%x", in.Name, runtime.GOARCH, source[:6])
	err = s.host.presets.fill(ctx, key, func(dir string) (string, error) {
		return filepath.Join(dir, "src"), in.download(ctx, dir)
	})
	if err != nil {
		return wire.Reply{}, err
	}
	root, err := os.OpenRoot(s.host.presets.path(key))
	if err != nil {
		return wire.Reply{}, err
	}
	defer root.Close()
	var manifest struct{ Version string }
	text, err := root.ReadFile(path.Join("node_modules", in.Package, "package.json"))
	if err = cmp.Or(err, json.Unmarshal(text, &manifest)); err != nil {
		return wire.Reply{}, fmt.Errorf("read the installed version: %w", err)
	}
	return wire.Reply{Installed: wire.Installed{Key: key, Version: manifest.Version}}, nil
}

// needNode gives a disposable host its distribution's Node if it has none, and
// checks the one that a room finds.
func (in installer) needNode(ctx context.Context) error {
	s := in.server
	hint := `install it there; or add "nodejs" and "npm" to the host's packages; or, on the local host, add "node" and "npm" to tools`
	if s.stage == "" {
		hint = "use an image that has it or whose distribution does; or install it in prepare"
		s.host.gettingNode.Lock()
		defer s.host.gettingNode.Unlock()
		if _, err := exec.LookPath("npm"); err != nil {
			if err := s.host.installPackages(ctx, in.log, []string{"nodejs", "npm", "ca-certificates"}); err != nil {
				return err
			}
		}
	}
	version, err := in.ask(ctx, "command -v npm >/dev/null && node --version || true")
	if err != nil {
		return err
	}
	var major int
	if _, err := fmt.Sscanf(version, "v%d.", &major); err != nil || major < in.Node {
		return gate.Reasonf(gate.BadHost, "%s needs npm and Node %d or later, and the host has %.40s", in.Package, in.Node, cmp.Or(version, "none")).
			WithHint("%s", hint)
	}
	return nil
}

// missingTools returns the bash that installs the tools that a room does not
// find. A disposable host first tries its distribution's package.
func (in installer) missingTools(ctx context.Context) (script string, _ error) {
	for _, tool := range in.Tools {
		present, err := in.succeeds(ctx, tool.Present)
		if err == nil && !present && tool.Package != "" && in.server.stage == "" {
			present = in.addPackage(ctx, tool.Package)
		}
		if err != nil {
			return "", err
		}
		if !present {
			script += tool.Install
		}
	}
	return script, nil
}

func (in installer) addPackage(ctx context.Context, name string) (added bool) {
	host := in.server.host
	host.gettingNode.Lock()
	defer host.gettingNode.Unlock()
	err := host.installPackages(ctx, in.log, []string{name})
	if err != nil {
		fmt.Fprintf(in.log, "gatekeeper: going on without the distribution's %s: %v\n", name, err)
	}
	return err == nil
}

func (in installer) succeeds(ctx context.Context, script string) (bool, error) {
	said, err := in.ask(ctx, "if { "+script+"; } >/dev/null 2>&1; then echo yes; fi")
	return said == "yes", err
}

// ask returns what a script prints in a room with no network.
func (in installer) ask(ctx context.Context, script string) (string, error) {
	dir, err := os.MkdirTemp(in.server.host.dir, "room")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir) // the room has ended
	var said bytes.Buffer
	err = in.run(ctx, dir, script, nil, &said)
	return strings.TrimSpace(said.String()), err
}

func (in installer) download(ctx context.Context, dir string) (err error) {
	address := in.Registry
	if address == "" {
		if address, err = in.ask(ctx, "npm config get registry 2>/dev/null"); err != nil {
			return fmt.Errorf("ask the host's npm for its registry: %w", err)
		}
	}
	registry, err := url.Parse(address)
	if err != nil || registry.Host == "" {
		return fmt.Errorf("npm's registry %.100q is not a URL", address)
	}
	fmt.Fprintf(in.log, "gatekeeper: installing %s from %s\n", in.Name, registry.Host)
	return in.run(ctx, dir, in.Script, registry, in.log)
}

// run runs a script as the gate's user in a room of its own, laid out in dir,
// that holds nothing of the gate's and reaches only the registry.
func (in installer) run(ctx context.Context, dir, script string, registry *url.URL, output io.Writer) error {
	host := in.server.host
	ctx, user, release, err := in.server.holdUser(ctx, in.User)
	if err != nil {
		return err
	}
	defer release()
	spec, err := (&openRoom{host: host, user: user, top: wire.PresetDir}).layOut(dir)
	if err != nil {
		return err
	}
	r, err := room.Open(spec)
	if err != nil {
		return err
	}
	defer r.Close()
	env := host.baseEnv(user)
	if registry != nil {
		proxy := egress.Serve(r.Proxy, host.out.network, func(c gate.Connection) {
			if c.Why != "" {
				fmt.Fprintf(in.log, "gatekeeper: %s: %s\n", c.Host, c.Why)
			}
		})
		defer proxy.Close()
		if err := proxy.SetPhase(gate.PhaseSetup, []string{registry.Host}); err != nil {
			return err
		}
		env = append(env, egress.Env(r.Proxy.Addr().(*net.TCPAddr), room.Hostname, nil, "")...)
		env = append(env, "NO_PROXY=", "no_proxy=", "npm_config_registry="+registry.String(), "npm_config_fetch_retry_mintimeout=1000", "npm_config_fetch_retry_maxtimeout=5000")
		// Node trusts only its own list of authorities, unless it is told the system's.
		if bundle := systemBundle(); bundle != "" {
			env = append(env, "NODE_EXTRA_CA_CERTS="+bundle)
		}
	}
	code, err := r.Run(ctx, room.Program{
		Argv: []string{host.bash, "-e", "-o", "pipefail", "-c", script}, Env: lastWins(env), Dir: wire.PresetDir,
	}, nil, output)
	if err = cmp.Or(ctx.Err(), err); err == nil && code != 0 {
		err = fmt.Errorf("npm or the package exited with %d", code)
	}
	return err
}

// setAside deletes files with these names from where commands start and from
// each folder above it. Like a setup's changes, that stays out of the patch.
func (r *openRoom) setAside(names []string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.user.As(func() (err error) {
		for dir := path.Clean(r.start); ; dir = path.Dir(dir) {
			for _, name := range names {
				if _, missing := r.checkout.Lstat(path.Join(dir, name)); missing == nil {
					r.touched = true
					err = errors.Join(err, r.checkout.RemoveAll(path.Join(dir, name)))
				}
			}
			if dir == path.Dir(dir) {
				return err
			}
		}
	})
}
