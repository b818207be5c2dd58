//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
)

func TestGCSaysWhereItLookedAndTakesOnlyWhatHasExpired(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	noEngine := "unix://" + filepath.Join(p.Temp, "no.sock")
	p.Env = append(p.Env, "DOCKER_HOST="+noEngine)
	p.run("gc").exits(2).says("nowhere to look", "HCLOUD_TOKEN")
	p.run("gc", "--docker").exits(2).says("cannot use the Docker engine at " + noEngine)

	api := cloud.Start(t, catalog.Hetzner, cloud.Options{Boot: cloud.NoMachine, Foreign: 3})
	expired, _ := api.SeedRun("old", time.Now().Add(-time.Minute))
	unexpired, _ := api.SeedRun("young", time.Now().Add(time.Hour))
	p.Env = append(p.Env, api.EnvWith("not-a-token")...)
	p.run("gc").exits(2).says("look for leftovers in hetzner")

	p.Env = append(p.Env, api.EnvWith(api.Tokens.ReadOnly)...)
	p.run("gc", "--dry-run").exits(0).says("hetzner at "+api.URL+": 2 expired, 2 not yet", "would delete server "+expired.Name, "digitalocean: not searched")
	refused := p.run("gc").exits(3).says("left behind: server "+expired.Name+" (id "+expired.ID+")", "remove it with: gatekeeper gc")
	if strings.Contains(refused.Stdout.String(), "deleted") {
		t.Errorf("it claims a deletion:\n%s", refused.Output())
	}

	// A place that cannot be searched does not spare the others.
	p.Env = append(p.Env, api.Env()...)
	p.run("gc", "--docker").exits(2).says("deleted server " + expired.Name)
	p.run("gc").exits(0).says("0 expired, 2 not yet")
	if left := api.Servers(); len(left) != 1 || left[0].ID != unexpired.ID {
		t.Errorf("the servers are %v, want only %v", left, unexpired)
	}
}

func TestDestroyOfALiveRunNeedsItsTokenAndStopsIt(t *testing.T) {
	t.Parallel()
	api := cloud.Start(t, catalog.Hetzner, cloud.Options{Boot: cloud.NoMachine})
	p := newProject(t, testkit.Files{"gate.hcl": api.HostBlock("a") + `
gate "g" {
  for_each = toset(["1", "2", "3"])
  limits { wall_clock = "1m" }
  check "c" { run = "true" }
}`})
	p.run("destroy").exits(0).says("nothing to destroy")
	p.run("destroy", "../x").exits(2).says("is not a run's id")
	p.run("destroy", "").exits(2).says("is empty")

	p.Env = append(p.Env, api.Env()...)
	apply := p.startApply("--parallelism", "1")
	eventually(t, patience, "a server", func() bool { return len(api.Servers()) == 1 })
	server := api.Servers()[0]
	run := server.Labels["gatekeeper-run"]
	eventually(t, patience, "its order to be answered", func() bool {
		entry, _ := os.ReadFile(filepath.Join(p.Dir, "../state/journal", run, server.Name+".json"))
		return strings.Contains(string(entry), `"server"`) && !strings.Contains(string(entry), "in_flight")
	})
	// Even a run that is stuck lives, and is torn down only by name.
	apply.signal(syscall.SIGSTOP)
	p.run("destroy").exits(0).says("run " + run + " is still going")

	p.Env = append(p.Env, api.EnvWith(api.Tokens.OtherProject)...)
	p.run("destroy", run).exits(3).says("another token", "left behind: ", "remove it with: gatekeeper destroy "+run)
	if len(api.Servers()) != 1 {
		t.Fatalf("the ledger holds %v", api.Ledger())
	}
	p.Env = append(p.Env, api.Env()...)
	p.run("destroy", run).exits(0).says("stopped run "+run, "destroyed gatekeeper-"+run+"-1")
	if left := api.Ledger(); len(left) > 0 {
		t.Errorf("the ledger holds %v", left)
	}

	apply.signal(syscall.SIGCONT).exits(2).says("stopped by")
	creates := 0
	for _, call := range api.Calls() {
		if call.CreatesServer() {
			creates++
		}
	}
	if creates != 1 || len(api.Ledger()) > 0 {
		t.Errorf("%d servers were ordered; the ledger holds %v", creates, api.Ledger())
	}
	p.run("destroy", run).exits(0).says("nothing to destroy")
}

func TestDestroyFindsAnotherMachinesRunByItsLabel(t *testing.T) {
	onEachCloud(t, cloud.Options{Boot: cloud.NoMachine, Foreign: 3}, func(t *testing.T, api *cloud.API) {
		api.SeedRun("named", time.Now().Add(time.Hour))
		other, _ := api.SeedRun("named-too", time.Now().Add(time.Hour))
		p := newProject(t, nil)
		p.run("destroy", "named").exits(0).says(api.Name + ": not searched")
		p.Env = append(p.Env, api.EnvWith(api.Tokens.ReadOnly)...)
		p.run("destroy", "named").exits(3).says("left behind: server", "may delete")
		p.Env = append(p.Env, api.Env()...)
		p.run("destroy").exits(0).says("nothing to destroy")
		p.run("destroy", "named").exits(0).says("destroyed what " + api.Name + " held")
		if left := api.Servers(); len(left) != 1 || left[0].ID != other.ID {
			t.Errorf("the servers are %v, want only %v", left, other)
		}
	})
}

func TestDestroyTakesAnotherTokenThatSeesTheHost(t *testing.T) {
	t.Parallel()
	api := warmCloud(t, catalog.DigitalOcean, cloud.Options{})
	p := cloudProject(t, api, checkOnly("true"))
	p.Env = append(p.Env, api.EnvWith(api.Tokens.NoDelete)...)
	p.apply().exits(receipt.ExitUnconfirmed).says("may delete")
	p.Env = append(p.Env, api.Env()...)
	p.run("destroy").exits(0).says("destroyed")
	if requireEmpty(t, api); len(p.journalEntries()) > 0 {
		t.Errorf("the journal holds %v", p.journalEntries())
	}
}
