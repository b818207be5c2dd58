// Package engine knows how to run the host's dockerd or podman inside a room.
// The engine is an ordinary command of the room's user. It is root only in the
// room's user namespace, so it sees and reaches no more than the room does.
package engine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
)

// Where a room finds its engine.
const (
	Socket = "/run/docker.sock"
	Dir    = gate.RoomRoot + "/engine" // holds the images, the containers and the log
)

// dockerEnv holds the variables that lead a room's tools to either engine.
var dockerEnv = []string{
	"DOCKER_HOST=unix://" + Socket,
	// Testcontainers would look for ports elsewhere if the host is itself a container.
	"TESTCONTAINERS_HOST_OVERRIDE=localhost",
	// Its clean-up would need an image from Docker Hub, and the end of the room does the same.
	"TESTCONTAINERS_RYUK_DISABLED=true",
}

// podmanEnv makes the podman command a client of the engine, with the same defaults for a container.
var podmanEnv = []string{"CONTAINER_HOST=unix://" + Socket, "CONTAINERS_CONF=" + Dir + "/containers.conf"}

// Engine is an engine that the host has.
type Engine struct {
	Name string
	// Script starts it. It is for bash, as the room's user, with the room's user namespace as its input.
	Script string
	// RoomEnv is for the room's commands.
	RoomEnv []string
	// Dirs are the paths at which it must find its own folder: [Dir], and any that it cannot be told to avoid.
	Dirs []string
}

// podmanHelpers are the folders in which distributions keep netavark and aardvark-dns.
var podmanHelpers = []string{"/usr/local/libexec/podman", "/usr/local/lib/podman", "/usr/libexec/podman", "/usr/lib/podman"}

// Find returns dockerd if it is on PATH, and otherwise podman.
func Find() (Engine, error) {
	has := func(command string) bool {
		_, err := exec.LookPath(command)
		return err == nil
	}
	switch {
	case has("dockerd"):
		return Engine{"dockerd", inNamespace(dockerd), dockerEnv, []string{Dir}}, nil
	case !has("podman"):
		return Engine{}, errors.New("it has neither dockerd nor podman")
	}
	// Without the second, containers start but cannot find each other by name.
	for _, helper := range []string{"netavark", "aardvark-dns"} {
		installed := slices.ContainsFunc(podmanHelpers, func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, helper))
			return err == nil
		})
		if !installed {
			return Engine{}, fmt.Errorf("its podman lacks %s", helper)
		}
	}
	script := fmt.Sprintf(podman, strings.Join(podmanHelpers, `", "`))
	return Engine{"podman", inNamespace(script), slices.Concat(dockerEnv, podmanEnv), []string{Dir, "/var/cache/containers"}}, nil
}

// inNamespace wraps a script so that it runs as root of the user namespace, in a copy of the room's mounts.
func inNamespace(script string) string {
	return "exec >" + Dir + "/" + LogName + " 2>&1\n" +
		`exec nsenter --user=/proc/self/fd/0 --preserve-credentials unshare --mount "$BASH" -ec '` + "\nexec </dev/null" + script + "'"
}

// LogName is the file in [Dir] that holds all that the engine prints.
const LogName = "engine.log"

// The scripts hold no single quote. Each keeps the host's own settings for its engine out of the room.
const (
	dockerd = `
test ! -d /etc/docker || mount -t tmpfs tmpfs /etc/docker
export XDG_RUNTIME_DIR=/run
exec dockerd --rootless --host unix://` + Socket + ` --group 0 --data-root ` + Dir + `/data --log-level warn
`
	podman = `
mount -t tmpfs -o ro tmpfs /sys/fs/cgroup # crun refuses a mix of both versions, even where it uses neither
export CONTAINERS_CONF=$HOME/containers.conf CONTAINERS_STORAGE_CONF=$HOME/storage.conf
cat >"$CONTAINERS_CONF" <<END
[containers]
cgroups = "disabled"
default_sysctls = ["net.ipv4.ip_unprivileged_port_start=0"] # as Docker has it
default_ulimits = []
http_proxy = false
keyring = false
log_driver = "k8s-file"
netns = "bridge"
[network]
network_backend = "netavark"
network_config_dir = "$HOME/networks"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
helper_binaries_dir = ["%s"]
END
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$HOME/data"
runroot = "/run/containers/storage"
END
exec podman system service --time 0 unix://` + Socket + `
`
)
