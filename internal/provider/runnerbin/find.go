// Package runnerbin finds the runner that is sent to a host, and
// prepares it for the journey.
package runnerbin

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"gatekeeper/internal"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/memo"
)

// machines maps each GOARCH that a host may have to its ELF machine.
var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// Find returns the path of a static Linux runner for a GOARCH: one that is
// installed or, failing that, one built from the source of this one.
func Find(ctx context.Context, arch string) (string, error) {
	if _, ok := machines[arch]; !ok {
		return "", gate.Reasonf(gate.BadHost, "there is no runner for %s hosts", arch).
			WithHint("use an amd64 or arm64 host")
	}
	if path := installed(executables(), arch); path != "" {
		return path, nil
	}
	return build(ctx, sourceRoot(), arch)
}

// Installed returns the runners that need no building.
func Installed() []*Binary {
	var all []*Binary
	for arch := range machines {
		if path := installed(executables(), arch); path != "" {
			if b, err := Load(path); err == nil {
				all = append(all, b)
			}
		}
	}
	return all
}

// executables returns this program's real path, then the path it was run by.
var executables = sync.OnceValue(func() []string {
	self, _ := os.Executable()
	called, _ := exec.LookPath(os.Args[0])
	target, _ := filepath.EvalSymlinks(self)
	paths := slices.Compact([]string{target, self, called})
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
})

// Small returns the path of an installed gatekeeper-runner for a GOARCH, or "".
func Small(arch string) string { return small(executables(), arch) }

func fileName(arch string) string { return "gatekeeper-runner-linux-" + arch }

func small(executables []string, arch string) string {
	return firstUsable(beside(executables, fileName(arch), "gatekeeper-runner"), arch)
}

// installed prefers the small runner. The whole of gatekeeper can be one too.
func installed(executables []string, arch string) string {
	if path := small(executables, arch); path != "" {
		return path
	}
	if len(executables) > 0 && runsOn(executables[0], arch) {
		return executables[0]
	}
	return firstUsable(beside(executables, "gatekeeper-linux-"+arch), arch)
}

// beside lists the places where files of these names may be installed.
func beside(executables []string, names ...string) (paths []string) {
	for _, executable := range executables {
		dir := filepath.Dir(executable)
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, "..", "lib", "gatekeeper", name))
		}
	}
	return paths
}

func firstUsable(paths []string, arch string) string {
	for _, path := range paths {
		if runsOn(path, arch) && !ofAnotherBuild(path, arch) {
			return path
		}
	}
	return ""
}

func runsOn(path, arch string) bool {
	b, err := Load(path)
	return err == nil && b.Arch == arch && b.static
}

var builds memo.Map[string, string]

// ofAnotherBuild asks a runner for its build, so that one which an earlier
// install left behind is passed over. A runner that cannot run on this machine
// is asked on the host, and refused there.
func ofAnotherBuild(path, arch string) bool {
	if runtime.GOOS != "linux" || runtime.GOARCH != arch {
		return false
	}
	go internal.RunnerBuild() // while the runner works out its own
	theirs, _ := builds.Get(context.Background(), path, func() (string, error) {
		cmd := exec.Command(path, internal.BuildCommand)
		cmd.Env = []string{}
		out, _ := cmd.Output() // one that gives no answer is of another build
		return strings.TrimSpace(string(out)), nil
	})
	return theirs != internal.RunnerBuild()
}

// sourceRoot returns the checkout that this program was compiled in, if it is
// still there. The working folder is never tried: it is the code under test.
func sourceRoot() string {
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(filepath.Dir(file), "..", "..", "..")
	if _, err := os.Stat(file); err != nil || !filepath.IsAbs(file) {
		return ""
	}
	return root
}

var (
	building sync.Mutex
	built    = map[string]string{}
)

func build(ctx context.Context, root, arch string) (string, error) {
	name := fileName(arch)
	goTool, err := exec.LookPath("go")
	if err != nil || root == "" {
		return "", gate.Reasonf(gate.BadHost, "a linux/%s host needs the runner %s, which is not installed", arch, name).
			WithHint("put %s from the release archive beside gatekeeper, or build it in gatekeeper's source with: "+
				"CGO_ENABLED=0 GOOS=linux GOARCH=%s go build -o %s ./cmd/gatekeeper-runner", name, arch, name)
	}
	building.Lock()
	defer building.Unlock()
	if path, ok := built[arch]; ok {
		return path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("build %s: %w", name, err)
	}
	// One folder for each checkout; go build leaves an up-to-date file alone.
	path := filepath.Join(cache, "gatekeeper", digest(root), name)
	cmd := exec.CommandContext(ctx, goTool, "build", "-ldflags=-s -w", "-o", path, "./cmd/gatekeeper-runner")
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOFLAGS=", "GOWORK=off")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", gate.Reasonf(gate.BadHost, "cannot build %s in %s: %v\n%s", name, root, err, strings.TrimSpace(string(out))).
			WithHint("put %s from the release archive beside gatekeeper", name)
	}
	built[arch] = path
	return path, nil
}
