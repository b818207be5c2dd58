//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/sshhost"
)

func TestSilentConnectionEndsBothSidesWithinAMinute(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsSudo)
	network, host := h.BehindRelay(t), sshTarget(h)
	b := host.isBusy(host.startBusyAgent(t, "10m"))
	network.Silence()
	deadline := time.Now().Add(time.Minute)

	// Nothing gets through any more, so the host is on its own.
	eventually(t, time.Until(deadline), "the host to remove the user", func() bool {
		time.Sleep(500 * time.Millisecond)
		return len(host.Left(b.p)) == 0 && !b.lingers()
	})
	select {
	case <-b.done:
	case <-time.After(time.Until(deadline)):
		t.Fatalf("apply is still running:\n%s", b.Output())
	}
	b.exits(receipt.ExitUnconfirmed).says("gatekeeper-host-")
	if result := b.p.receipt("g"); result.Verdict != gate.Blocked || result.Reasons[0].Code != gate.ConnectionLost {
		t.Errorf("got %v: %+v", result.Verdict, result.Reasons)
	}
	eventually(t, patience, "the runner to exit", func() bool { return h.Must(t, "pgrep -f '[_]_runner' || true") == "" })
}

func TestDroppedConnectionIsBlockedAndTornDown(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsSubuid)
	network, api := h.BehindRelay(t), warmCloud(t, catalog.Hetzner, cloud.Options{})
	for _, c := range []struct {
		host target
		drop func()
	}{{sshTarget(h), network.Cut}, {cloudTarget(api), api.PowerOff}} {
		b := c.host.isBusy(c.host.startBusyAgent(t, "10m"))
		c.drop()
		c.host.isClean(b.p, b.ends(gate.ConnectionLost))
	}
}

func TestSSHHostThatCannotBeUsedIsBlocked(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsPlain)
	host := sshTarget(h)
	p := host.project(t, checkOnly("true"), nil)
	host.isClean(p, p.apply().wait().says("subuid").ends(gate.BadHost))

	if err := os.Truncate(h.Config.KnownHostsFile, 0); err != nil {
		t.Fatal(err)
	}
	p.apply().wait().says("is not known", "SHA256:", h.HostKey.Line).ends(gate.BadHost)
}

// localPackage makes a machine's apt know of one package, hello-gate, and of no network.
const localPackage = `mkdir -p /usr/src/debs/p/DEBIAN /usr/src/debs/p/usr/bin; cd /usr/src/debs
printf 'Package: hello-gate\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n' >p/DEBIAN/control
cp /bin/true p/usr/bin/hello-gate; dpkg-deb -b p p.deb
{ cat p/DEBIAN/control; echo Filename: ./p.deb; echo Size: $(wc -c <p.deb); echo SHA256: $(sha256sum <p.deb | cut -c-64); } >Packages
rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/usr/src/debs ./' >/etc/apt/sources.list
`

func TestSSHHostKeepsOnlyItsCache(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "apt-get", "apt")
	h := sshhost.Start(t, sshhost.AsRoot)
	h.Must(t, localPackage+"touch /run/before")
	sshTarget(h).project(t, checkOnly("hello-gate"), nil, `packages = ["hello-gate"]`).apply().ends()
	got := h.Must(t, "find /etc /home /opt /root /run /tmp /usr/bin /var/cache /var/lib/apt /var/lib/dpkg /var/tmp ! -type d -cnewer /run/before")
	if !strings.HasPrefix(got, "/var/cache/gatekeeper/runner-") || strings.Contains(got, "\n") {
		t.Errorf("the run left:\n%s", got)
	}
}

func TestLockedPackageManagerIsWaitedFor(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "apt-get", "apt")
	firstBoot := sshhost.CloudInit(localPackage + "until [ -e /run/locked ]; do sleep 0.02; done")
	api := warmCloud(t, catalog.Hetzner, cloud.Options{Machine: []sshhost.Option{firstBoot}})
	host := cloudTarget(api)
	p := host.project(t, checkOnly("hello-gate; [ -e /etc/prepared ]"), nil, `packages = ["hello-gate"]`, `prepare = ["hello-gate && touch /etc/prepared"]`)
	apply := p.startApply()

	eventually(t, patience, "the server", func() bool { return len(api.Machines()) == 1 })
	server := api.Machines()[0]
	lock, err := os.OpenFile(server.Root()+"/var/lib/dpkg/lock-frontend", os.O_RDWR|os.O_CREATE, 0o640)
	if err == nil {
		err = syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
	}
	if err != nil {
		t.Fatal(err)
	}
	server.Must(t, "touch /run/locked")
	apply.await("waiting for the package manager's lock")
	lock.Close()
	host.isClean(p, apply.ends())
}

func TestCloudInitThatFailsOrHangsIsBlocked(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		cloudInit   sshhost.Option
		bootTimeout string
	}{
		"growpart: no space": {sshhost.FailingCloudInit("growpart: no space"), "10m"},
		"boot_timeout":       {sshhost.SlowCloudInit(time.Hour), "2s"},
	} {
		host := cloudTarget(warmCloud(t, catalog.DigitalOcean, cloud.Options{Machine: []sshhost.Option{c.cloudInit}}))
		p := host.project(t, checkOnly("true"), nil, fmt.Sprintf("boot_timeout = %q", c.bootTimeout))
		host.isClean(p, p.apply().wait().says(want).ends(gate.BadHost))
	}
}

func TestRunsKeysNeverReachTheOperatorsDisk(t *testing.T) {
	t.Parallel()
	api := warmCloud(t, catalog.Hetzner, cloud.Options{})
	host := cloudTarget(api)
	b := host.isBusy(host.startBusyAgent(t, "10m"))
	holding := func(text string) (paths []string) {
		_ = filepath.WalkDir(filepath.Dir(b.p.Home), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
					paths = append(paths, path)
				}
			}
			return nil
		})
		return paths
	}
	if found := append(holding("PRIVATE KEY"), holding("ssh-ed25519")...); len(found) > 0 || exists(b.p.Home+"/.ssh") {
		t.Errorf("keys or known hosts were written: %q", found)
	}
	testkit.Write(t, b.p.Temp, "planted", api.Servers()[0].UserData)
	if len(holding("PRIVATE KEY")) != 1 {
		t.Error("the search misses a planted key")
	}
	b.signal(syscall.SIGINT).ends(gate.Interrupted)
}
