//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/setupcache"
	"gatekeeper/internal/runner/shortage"
	"gatekeeper/internal/runner/sysview"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/scratch"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// host is what all the rooms of a prepared host have in common.
type host struct {
	dir       string // the scratch folder, as the runner sees it
	bash, git string
	imageEnv  []string
	toolPath  []string
	path      string
	tools     []room.Bind
	cover     []string
	memory    *shortage.Memory
	out       wayOut

	presets     cache
	gettingNode sync.Mutex

	tryingEngine sync.Mutex
	engineWorks  bool // a room's engine has run a container

	setups     setupcache.Store
	cannotKeep error // why no setup's cache can outlive the run
}

func (s *server) prepare(ctx context.Context, c call, p *wire.Prepare) (wire.Reply, error) {
	defer close(s.prepared)
	s.host, s.hostErr = s.makeHost(ctx, c, p)
	return wire.Reply{Arch: runtime.GOARCH}, s.hostErr
}

func (s *server) makeHost(ctx context.Context, log io.Writer, p *wire.Prepare) (*host, error) {
	if p.Build != internal.RunnerBuild() {
		return nil, gate.Reasonf(gate.BadHost, "the runner is of another build of gatekeeper").
			WithHint("install gatekeeper-runner-linux-%s from the same release as gatekeeper", runtime.GOARCH)
	}
	if len(p.Packages) > 0 && s.stage == sysview.Rootless {
		return nil, gate.Reasonf(gate.BadHost, "packages needs root").
			WithHint("use --sudo (on an ssh host, a user with passwordless sudo), or install them yourself and drop packages")
	}
	dir, err := scratch.Make(scratch.Parent(p.TempDir), scratch.Host, p.ID)
	if err != nil {
		return nil, err
	}
	s.scratch = dir
	s.removing.Go(dir.Sweep)
	go s.watch(dir, p.Lifetime)

	h := &host{dir: dir.Path, path: systemPath, cover: []string{"/var/lib/cloud"}}
	h.memory = shortage.OpenMemory(s.stage != sysview.Rootless)
	if p.ImageEnv {
		h.inheritImage(os.Environ())
	}
	if err := os.Setenv("PATH", h.path+":"+systemPath); err != nil {
		return nil, err
	}
	if s.stage != "" {
		if err := h.enterView(s.stage, p, log); err != nil {
			return nil, err
		}
	}
	if !h.presets.lasts {
		h.presets.dir = filepath.Join(h.dir, "presets")
	}
	if h.out, err = newWayOut(p); err != nil {
		return nil, err
	}
	packages := p.Packages
	if s.stage == "" {
		packages = append(missingEssentials(), packages...)
	}
	if err := h.installPackages(ctx, log, packages); err != nil {
		return nil, err
	}
	if missing := missingEssentials(); len(missing) > 0 {
		return nil, gate.Reasonf(gate.BadHost, "the host lacks %s", strings.Join(missing, " and ")).
			WithHint("a host needs bash, git and useradd in the system's PATH: install them there")
	}
	h.bash, _ = exec.LookPath("bash")
	h.git, _ = exec.LookPath("git")
	for _, command := range p.Commands {
		if err := runAsRoot(ctx, log, nil, h.bash, "-e", "-o", "pipefail", "-c", command); err != nil {
			return nil, fmt.Errorf("prepare command %q: %w", command, err)
		}
	}
	if s.stage != "" {
		for _, data := range sysview.PackageData() {
			h.tools = append(h.tools, room.Bind{From: sysview.Written(data), To: data})
		}
	}
	if h.setups.Keeps() {
		h.setups.SetMachine(h.describePrograms())
	}
	return h, errors.Join(h.showCertificates(), os.MkdirAll(gate.RoomRoot, 0o755), os.Mkdir(h.stored(""), 0o700))
}

// watch ends the runner at its deadline, or when a later runner evicts it.
func (s *server) watch(dir *scratch.Dir, lifetime time.Duration) {
	defer s.quit()
	for deadline := time.Now().Add(lifetime); time.Now().Before(deadline); {
		time.Sleep(min(time.Second, time.Until(deadline)))
		if dir.Evicted() {
			return
		}
	}
}

// inheritImage keeps an image's ENV, without what the engine added to it.
func (h *host) inheritImage(environ []string) {
	for _, entry := range environ {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "PATH":
			h.path = value
		case "HOME", "HOSTNAME", "TERM", "container", "PWD", "OLDPWD", "SHLVL", "_":
		default:
			h.imageEnv = append(h.imageEnv, entry)
		}
	}
}

func (h *host) enterView(stage sysview.Stage, p *wire.Prepare, log io.Writer) error {
	spec := sysview.Spec{Stage: stage, Writable: len(p.Packages) > 0, Scratch: h.dir}
	if p.KeepCaches {
		h.keepCaches(p.Cache, stage)
	}
	if p.Presets {
		var err error
		if spec.Cache, err = lastingCache(p.Cache, "presets", stage); err == nil {
			h.presets = cache{dir: sysview.Cache, lasts: true}
		} else {
			fmt.Fprintf(log, "gatekeeper: presets will not be kept for the next run: %v\n", err)
		}
	}
	for _, tool := range p.Tools {
		if !slices.Contains(h.toolPath, tool.Bin) {
			h.toolPath = append(h.toolPath, tool.Bin)
		}
		spec.Show = append(spec.Show, tool.Paths...)
	}
	slices.Sort(spec.Show) // a folder before what is in it
	spec.Show = slices.Compact(spec.Show)
	for i, path := range spec.Show {
		h.tools = append(h.tools, room.Bind{From: sysview.Shown(i), To: path})
	}
	h.dir = sysview.Scratch
	h.cover = append([]string{"/var"}, slices.DeleteFunc(p.Hide, isSystem)...)
	return sysview.Build(spec)
}

// isSystem reports whether hiding dir would take the system with it, as the
// home of a service's account can: /, /bin or /usr/sbin.
func isSystem(dir string) bool {
	return strings.Count(dir, "/") < 2 || dir == "/usr/local" || dir == "/usr/lib" || dir == "/usr/share" ||
		slices.Contains(filepath.SplitList(systemPath), dir)
}

// stored returns the path of something that Put stored.
func (h *host) stored(name string) string { return filepath.Join(h.dir, "stored", name) }

func (h *host) put(name string, size int64, body io.Reader) error {
	if name != filepath.Base(name) {
		return fmt.Errorf("%q is not a file name", name)
	}
	f, err := os.OpenFile(h.stored(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, body, size)
	return errors.Join(err, f.Close())
}
