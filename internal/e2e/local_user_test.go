//go:build linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func (p *project) applyAsOrdinaryUser(grant string, args ...string) *process {
	p.t.Helper()
	return p.runAsOrdinaryUser(grant, append([]string{"apply", "--out", p.Out}, args...)...)
}

// runAsOrdinaryUser runs gatekeeper as a user who exists only in a private mount
// namespace. grant runs there first, as root.
func (p *project) runAsOrdinaryUser(grant string, args ...string) *process {
	p.t.Helper()
	testkit.Tool(p.t, "newuidmap", "uidmap")
	testkit.Tool(p.t, "sudo", "sudo")
	base := filepath.Dir(p.Dir)
	script := `
binary=$1 base=$2; shift 2
mkdir -p "$base/private"; mount -t tmpfs tmpfs "$base/private"; cd "$base/private"
mkdir upper work; cp "$binary" gatekeeper
mount -t overlay overlay -o lowerdir=/etc,upperdir=upper,workdir=work /etc
mount -t tmpfs tmpfs /run
useradd -l -M -u 45678 -K SUB_UID_COUNT=0 -K SUB_GID_COUNT=0 gateoperator
` + grant + `
chmod 755 "$base/.." "$base"; cd "$OLDPWD"; chown -R gateoperator . "$HOME" "$TMPDIR"; chown gateoperator "$base"
exec setpriv --reuid gateoperator --regid gateoperator --init-groups "$base/private/gatekeeper" "$@"`
	cmd := exec.Command("unshare", append([]string{"--mount", "--propagation", "private", "bash", "-ec", script,
		"bash", testkit.Binary(p.t), base}, args...)...)
	cmd.Dir, cmd.Env = p.Dir, append(p.Env, "PATH=/usr/sbin:/usr/bin:/sbin:/bin")
	return p.launch(cmd).wait()
}

const (
	grantSubIDs = `echo gateoperator:900000:65536 | tee -a /etc/subuid >>/etc/subgid`
	grantSudo   = `echo 'gateoperator ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/gateoperator`
)

func quickstart(t *testing.T) testkit.Files {
	t.Helper()
	files := testkit.Files{}
	for _, name := range []string{"gate.hcl", "TASK.md", "agent.sh", "sum.sh", "test.sh"} {
		text, err := os.ReadFile(filepath.Join(testkit.ModuleRoot(t), "examples/quickstart", name))
		if err != nil {
			t.Fatal(err)
		}
		files["examples/quickstart/"+name] = string(text)
	}
	return files
}

func TestAnOrdinaryUserRunsTheQuickstart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		grant string
		args  []string
	}{"subuid": {grantSubIDs, nil}, "sudo": {grantSudo, []string{"--sudo"}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, quickstart(t))
			result := p.applyAsOrdinaryUser(c.grant, append(c.args, "examples/quickstart")...).ends()
			if first := result.Teardown.Actions[0]; first.What != "userdel" || !first.OK || len(p.scratchFolders()) > 0 {
				t.Errorf("teardown: %+v, left %q", result.Teardown, p.scratchFolders())
			}
		})
	}
}

func TestARootlessRoomIsAsClosed(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", roomProbe)})
	p.applyAsOrdinaryUser(grantSubIDs).ends()
}

func TestWhereLocalCannotWorkTheErrorSaysWhatToDo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		host, grant string
		args, says  []string
	}{
		"no subuid range":   {says: []string{"/etc/subuid", "--sudo", "usermod --add-subuids"}},
		"no sudo":           {args: []string{"--sudo"}, says: []string{"sudo -v"}},
		"rootless packages": {host: `host "local" "h" { packages = ["hello"] }`, grant: grantSubIDs, says: []string{"packages needs root", "--sudo"}},
		// A covered file in /proc, as in a container, makes the kernel refuse a user namespace its own.
		"restricted":   {grant: grantSubIDs + "; mount --bind /dev/null /proc/uptime", says: []string{"restricted", "--sudo"}},
		"unknown tool": {host: `host "local" "h" { tools = ["no-such-tool"] }`, grant: grantSubIDs, says: []string{"no-such-tool", "PATH"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, testkit.Files{"gate.hcl": c.host + "\n" + coldGate("", "true")})
			if result := p.applyAsOrdinaryUser(c.grant, c.args...).says(c.says...).ends(gate.BadHost); len(result.Steps) > 0 {
				t.Errorf("something ran with less isolation: %+v", result.Steps)
			}
		})
	}
}

func TestPlanNoticesAMissingSubuidRange(t *testing.T) {
	t.Parallel()
	files := testkit.Files{"gate.hcl": coldGate("", "true")}
	newProject(t, files).runAsOrdinaryUser("", "plan").exits(2).says("/etc/subuid", "usermod --add-subuids")
	newProject(t, files).runAsOrdinaryUser(grantSubIDs, "plan").exits(0)
}

func TestPackagesAreInstalledInTheViewOnly(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "apt-get", "apt")
	if exists("/usr/bin/hello") {
		t.Skip("the machine has the package hello already")
	}
	p := newProject(t, testkit.Files{"gate.hcl": `host "local" "h" { packages = ["hello"] }` + "\n" + coldGate("", "hello; test ! -e /var/lib/dpkg")})
	p.apply().ends()
	if log := p.evidence("g", "logs/proof-check-c.log"); !strings.Contains(log, "Hello, world!") || exists("/usr/bin/hello") {
		t.Errorf("log %q; on the machine: %v", log, exists("/usr/bin/hello"))
	}
}
