//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/sshhost"
)

// untilReleased is a command that waits for [releaseMachines].
const untilReleased = "echo holding; until [ -e /etc/released ]; do sleep 0.3; done"

func releaseMachines(api *cloud.API) {
	for _, machine := range api.Machines() {
		_ = os.WriteFile(machine.Root()+"/etc/released", nil, 0o644) // it may have just been deleted
	}
}

// warmCloud starts a stand-in whose servers hold the runner already.
func warmCloud(t testing.TB, name string, options cloud.Options) *cloud.API {
	t.Helper()
	options.Machine = append(options.Machine, sshhost.CachedRunner(testkit.Runner(t)))
	return cloud.Start(t, name, options)
}

// checkOnly is a cold-clone gate, "g", with one check.
func checkOnly(run string, lines ...string) string {
	return fmt.Sprintf("gate \"g\" {\n%s\nlimits { wall_clock = \"15m\" }\ncheck \"c\" { run = %q }\n}\n", strings.Join(lines, "\n"), run)
}

func cloudProject(t testing.TB, api *cloud.API, gates string, hostLines ...string) *project {
	t.Helper()
	p := newProject(t, testkit.Files{"gate.hcl": api.HostBlock("vm", hostLines...) + gates})
	p.Env = append(p.Env, api.Env()...)
	t.Cleanup(func() { // one that is still trying would outlive the stand-in
		for _, pid := range p.reapersOf("") {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return p
}

func onEachCloud(t *testing.T, options cloud.Options, test func(*testing.T, *cloud.API)) {
	t.Parallel()
	for _, name := range cloud.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, warmCloud(t, name, options))
		})
	}
}

func (p *project) stateDir() string { return cloud.Getenv(p.Env)("GATEKEEPER_HOME") }

// journalEntries lists the hosts that the journal holds.
func (p *project) journalEntries() []string {
	found, _ := filepath.Glob(filepath.Join(p.stateDir(), "*", "*", "gatekeeper-*.json"))
	return found
}

// reapersOf finds the reapers that this project's runs started, or one run's.
func (p *project) reapersOf(run string) (pids []int) {
	want := "\x00--" + lease.ReaperFlag + "=" + p.stateDir() + "\x00" + lease.ReaperCommand + "\x00" + run
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && strings.Contains(commandLine(pid), want) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// commandLine is empty for a process that has ended.
func commandLine(pid int) string { return procFile(pid, "cmdline") }

func requireEmpty(t testing.TB, api *cloud.API) {
	t.Helper()
	if left := api.Ledger(); len(left) > 0 {
		t.Fatalf("the ledger holds %v", left)
	}
}

func TestCloudPriceIsInPlanAndReceipt(t *testing.T) {
	onEachCloud(t, cloud.Options{NoCapacity: []string{"fsn1", "fra1"}, SSHDelay: 500 * time.Millisecond}, func(t *testing.T, api *cloud.API) {
		p := cloudProject(t, api, checkOnly("test -e /etc/prepared"), `max_lifetime = "2h"`, `prepare = ["touch /etc/prepared"]`)
		want := map[string]receipt.Price{
			catalog.Hetzner: {Currency: "EUR", Hourly: 0.0096, AtMost: 0.0192}, catalog.DigitalOcean: {Currency: "USD", Hourly: 0.01786, AtMost: 0.03572},
		}[api.Name]
		p.run("plan").exits(0).says(want.Currency)
		if slices.ContainsFunc(api.Calls(), func(c cloud.Call) bool { return !strings.HasPrefix(c.Route, "GET") }) {
			t.Errorf("plan made these calls: %v", api.Calls())
		}
		host := p.apply().ends().Host
		if host.Price == nil || *host.Price != want || host.Location != api.Host().Locations[1] || host.Isolation != gate.VM {
			t.Errorf("%+v, price %+v", host, host.Price)
		}
		requireEmpty(t, api)
	})
}

func TestCloudWithoutCapacityBlocks(t *testing.T) {
	onEachCloud(t, cloud.Options{NoCapacity: []string{"cx23", "s-1vcpu-2gb"}}, func(t *testing.T, api *cloud.API) {
		cloudProject(t, api, checkOnly("true")).apply().says(api.Host().Locations...).ends(gate.BadHost)
		requireEmpty(t, api)
	})
}

func TestCloudDeleteFollowsSIGKILLWithinFiveSeconds(t *testing.T) {
	onEachCloud(t, cloud.Options{Foreign: 500, NoSchema: true}, func(t *testing.T, api *cloud.API) {
		p := cloudProject(t, api, checkOnly(untilReleased))
		apply := p.startApply().await("holding")
		before, killed := len(api.Calls()), time.Now()
		apply.signal(syscall.SIGKILL)
		eventually(t, 5*time.Second, "a call", func() bool { return len(api.Calls()) > before })
		first := api.Calls()[before]
		if t.Logf("%s came %s after SIGKILL", first.Route, first.Time.Sub(killed)); !first.DeletesServer() {
			t.Error("that is not the server's deletion")
		}
		eventually(t, patience, "the journal to be empty", func() bool { return len(p.journalEntries()) == 0 })
		requireEmpty(t, api)
	})
}

func TestCloudLostReplyLeavesOneServerAndThenNone(t *testing.T) {
	onEachCloud(t, cloud.Options{}, func(t *testing.T, api *cloud.API) {
		api.Inject(func(c cloud.Call) cloud.Fault { return map[bool]cloud.Fault{true: cloud.LoseReply}[c.CreatesServer()] })
		cloudProject(t, api, checkOnly("true")).apply().ends()
		requireEmpty(t, api)
		if servers := slices.DeleteFunc(api.Deleted(), func(i cloud.Item) bool { return i.Kind != cloud.Server }); len(servers) != 1 {
			t.Errorf("there were these servers: %v", servers)
		}
	})
}

func TestCloudDeletionThatReadsAsDoneAndFailsIsRepeated(t *testing.T) {
	t.Parallel()
	api := warmCloud(t, catalog.Hetzner, cloud.Options{HideDeleting: true, DeleteTime: 700 * time.Millisecond})
	api.Inject(func(c cloud.Call) cloud.Fault {
		return map[bool]cloud.Fault{true: cloud.Backfire}[c.DeletesServer() && slices.IndexFunc(api.Calls(), cloud.Call.DeletesServer) == c.N]
	})
	cloudProject(t, api, checkOnly("true")).apply().ends()
	requireEmpty(t, api)
}

// failingDeletion has every deletion end in a fault until apply has given up.
func failingDeletion(fault cloud.Fault) func(*testing.T, *cloud.API) {
	return func(t *testing.T, api *cloud.API) {
		api.Inject(func(c cloud.Call) cloud.Fault { return map[bool]cloud.Fault{true: fault}[c.DeletesServer()] })
		p := cloudProject(t, api, checkOnly("true"))
		apply := p.apply().exits(receipt.ExitUnconfirmed)
		result, server := p.receipt("g"), api.Servers()[0]
		apply.says(server.Name, server.ID, "gatekeeper destroy "+result.Run)
		if result.Teardown.Confirmed || len(p.journalEntries()) != 1 {
			t.Fatalf("teardown %+v, journal %v", result.Teardown, p.journalEntries())
		}

		// Another project sees no such server, which proves nothing.
		p.Env = append(p.Env, api.EnvWith(api.Tokens.OtherProject)...)
		p.run("destroy").exits(receipt.ExitUnconfirmed).says(server.ID)

		for _, pid := range p.reapersOf(result.Run) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		api.Inject(nil)
		p.Env = append(p.Env, api.Env()...)
		p.run("destroy", result.Run).exits(0).says("destroyed")
		if requireEmpty(t, api); len(p.journalEntries()) > 0 {
			t.Errorf("the journal holds %v", p.journalEntries())
		}
	}
}

func TestCloudDeletionThatIsRefusedExitsThree(t *testing.T) {
	onEachCloud(t, cloud.Options{}, failingDeletion(cloud.Deny))
}

func TestCloudQuota(t *testing.T) {
	onEachCloud(t, cloud.Options{Quota: 2}, func(t *testing.T, api *cloud.API) {
		api.SeedRun("busy", time.Now().Add(time.Hour))
		kept := len(api.Ledger())
		api.SeedRun("stale", time.Now().Add(-time.Hour))
		// The stale server makes room for one, and the gates take turns.
		p := cloudProject(t, api, checkOnly("true", `for_each = toset(["a", "b"])`))
		if p.apply().exits(0).says("stale"); len(api.Ledger()) != kept {
			t.Fatalf("the ledger holds %v", api.Ledger())
		}

		api.SeedRun("other", time.Now().Add(time.Hour))
		cloudProject(t, api, checkOnly("true")).apply().says("quota", "1 of run busy", "1 of run other").ends(gate.BadHost)
	})
}
