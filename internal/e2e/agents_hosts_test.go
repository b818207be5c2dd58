//go:build linux

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/model"
	"gatekeeper/internal/testkit/sshhost"
)

func TestAgentOnACloud(t *testing.T) {
	t.Parallel()
	api := cloud.Start(t, "hetzner", cloud.Options{})
	m := model.Start(t, repair()...)
	p := codex.project(t, m, api.HostBlock("h"), "", nil)
	p.Env = append(p.Env, api.Env()...)
	codex.repaired(p.apply(), m)
	if left := api.Ledger(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestAgentOnAnSSHHostNeverHasTheKey(t *testing.T) {
	t.Parallel()
	host := sshhost.Start(t, sshhost.AsRoot)
	host.Must(t, "touch /run/started")
	// search names the kinds of place that hold a text: files written since the
	// start, those that only a room or the runner's view sees among them, and
	// every process's environment and arguments.
	search := func(text string) string {
		pattern := "[" + text[:1] + "]" + text[1:] // which does not match the search's own arguments
		found, err := host.Run(`set +e # not every view has every folder
			found() { xargs -0r grep -lsa -e '` + pattern + `' | sed "s/.*/$1/"; }
			# Each view is entered by its oldest process, which outlasts the search.
			roots=$(for p in $(ls -dv /proc/[0-9]* 2>/dev/null); do echo "$(readlink $p/ns/mnt) $p/root"; done | sort -uk1,1 | grep ^mnt | cut -d' ' -f2)
			{
			for r in $roots; do
				find $r/etc $r/home $r/root $r/run $r/tmp $r/var/tmp $r/var/log $r/var/cache $r/opt/agent-gate $r/dev/shm \
					-name presets -prune -o -name preset -prune -o -name cache -prune -o -type f -newer /run/started -print0
			done | found file
			printf '%s\0' /proc/[0-9]*/environ | found environment
			printf '%s\0' /proc/[0-9]*/cmdline | found arguments
			} 2>/dev/null | sort -u | xargs`)
		if err != nil {
			t.Error(err)
		}
		return found
	}
	turns := repair()
	turns[2].Before = func(model.Request) {
		if found := search(model.Key); found != "" {
			t.Errorf("the key is in: %s", found)
		}
		if found := search("MODEL_API_KEY=gatekeeper-"); !strings.Contains(found, "environment") {
			t.Errorf("the search does not see the agent's stand-in key: %q", found)
		}
		out, err := host.Run(fmt.Sprintf(`for p in /proc/[0-9]*; do [ -d $p/root/opt/agent-gate/work ] && echo %[1]s >$p/root/opt/agent-gate/io/planted; done
			PLANTED=%[1]s sh -c 'sleep 300; :' %[1]s >/dev/null 2>&1 &`, model.Key))
		if found := search(model.Key); found != "arguments environment file" {
			t.Errorf("a planted key is found in: %q (%v %s)", found, err, out)
		}
	}
	m := model.Start(t, turns...)
	p := codex.project(t, m, host.Block("h"), "", nil)
	r := p.startApply()
	codex.repaired(r, m)
	if strings.Contains(r.Output(), model.Key) || holdsKey(p.Out, p.Home, filepath.Join(p.Temp, "../state")) {
		t.Error("the key is in the output, the evidence or the journal")
	}
	if testkit.Write(t, p.Out, "g/logs/planted", model.Key); !holdsKey(p.Out) {
		t.Error("a key planted in the evidence is not found")
	}
	if got := host.Must(t, "stat -c %U /var/cache/gatekeeper/presets/codex-*/node_modules"); got != "root" {
		t.Errorf("the host's cache belongs to %q", got)
	}
}

func holdsKey(dirs ...string) bool {
	out, _ := exec.Command("grep", append([]string{"-rlF", model.Key}, dirs...)...).Output()
	return len(out) > 0
}

func TestAgentOnACloudWithoutNode(t *testing.T) {
	t.Parallel()
	if !allAgents() {
		t.Skip("installs Debian's Node: run make test-agents")
	}
	api := cloud.Start(t, "digitalocean", cloud.Options{})
	m := model.Start(t, repair()...)
	// The server is a copy-on-write view of this machine, so it starts with its Node.
	p := claudeCode.project(t, m, api.HostBlock("h", `prepare = [
		"dpkg --purge --force-depends nodejs npm",
		"rm -f /etc/apt/sources.list.d/nodesource* /usr/bin/np[mx] /usr/local/bin/np[mx] /usr/local/bin/node",
		"! command -v node",
	]`), "", nil)
	p.Env = append(p.Env, api.Env()...)
	r := p.startApply()
	<-r.done // boot_timeout bounds it, and apt may need longer than other waits get
	claudeCode.repaired(r.says("Setting up nodejs"), m)
}

func TestAgentWithoutItsKeyIsBlockedBeforeAnythingIsOrdered(t *testing.T) {
	t.Parallel()
	api := cloud.Start(t, "hetzner", cloud.Options{Boot: cloud.NoMachine})
	p := codex.project(t, model.Dead(t), api.HostBlock("h"), "", nil)
	p.Env = append(append(p.Env, api.Env()...), "SCRIPTED_KEY=")
	if p.apply().says("SCRIPTED_KEY").ends(gate.BadModel); len(api.Deleted())+len(api.Ledger()) > 0 {
		t.Errorf("it ordered %v %v", api.Deleted(), api.Ledger())
	}
}
