//go:build linux

package e2e

import (
	"fmt"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/sshhost"
)

func TestConformanceOnLocal(t *testing.T) {
	t.Parallel()
	conform(t, localTarget)
}

func TestConformanceOnSSH(t *testing.T) {
	t.Parallel()
	for _, login := range []sshhost.Login{sshhost.AsRoot, sshhost.AsSudo, sshhost.AsSubuid} {
		t.Run(string(login), func(t *testing.T) {
			t.Parallel()
			conform(t, sshTarget(sshhost.Start(t, login)))
		})
	}
}

func TestConformanceOnClouds(t *testing.T) {
	onEachCloud(t, cloud.Options{}, func(t *testing.T, api *cloud.API) { conform(t, cloudTarget(api)) })
}

var localTarget = target{
	Provider: gate.Local, Isolation: gate.Namespaces,
	Block: func(name string, lines ...string) string {
		return fmt.Sprintf("host \"local\" %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
	},
	Left: func(p *project) []string {
		left, _ := filepath.Glob(filepath.Join(p.Temp, "gatekeeper-host-*"))
		if _, err := user.Lookup(gate.RoomUser); err == nil {
			left = append(left, "the user "+gate.RoomUser)
		}
		return left
	},
}

func sshTarget(h *sshhost.Host) target {
	// The user exists only in a runner's view, so each process's is searched.
	const probe = `find /var/tmp /tmp /home /opt -mindepth 1 -maxdepth 1 \( -name 'gatekeeper*' -o -name 'agent*gate*' \)
		grep -ls ^agentgate /proc/[0-9]*/root/etc/passwd || true; pgrep -ax sleep || true`
	return target{
		Provider: catalog.SSH, Isolation: gate.Namespaces, Block: h.Block,
		Left: func(p *project) []string { return strings.Fields(h.Must(p.t, probe)) },
	}
}

func cloudTarget(api *cloud.API) target {
	return target{
		Provider: api.Name, Isolation: gate.VM, Block: api.HostBlock, Env: api.Env(),
		Left: func(*project) (left []string) {
			for _, item := range api.Ledger() {
				left = append(left, item.String())
			}
			return left
		},
	}
}
