//go:build linux && live

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/digitalocean"
	"gatekeeper/internal/provider/hetzner"
	"gatekeeper/internal/testkit/cloud"
)

// TestLive runs the conformance suite in each cloud whose token is set.
func TestLive(t *testing.T) {
	if !conformInAccounts(t, os.Environ()) {
		t.Fatal("no cloud's token is set: export HCLOUD_TOKEN or DIGITALOCEAN_TOKEN")
	}
}

// TestRehearseLive is TestLive with nothing in its environment but stand-ins.
func TestRehearseLive(t *testing.T) {
	var env []string
	for _, name := range cloud.Names() {
		env = append(env, cloud.Start(t, name, cloud.Options{Foreign: 4}).Env()...)
	}
	if !conformInAccounts(t, env) {
		t.Fatal("the stand-ins' tokens were not seen")
	}
}

func conformInAccounts(t *testing.T, env []string) (found bool) {
	getenv := cloud.Getenv(env)
	passed := slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return !strings.HasPrefix(entry, "HCLOUD_") && !strings.HasPrefix(entry, "DIGITALOCEAN_")
	})
	for _, c := range []struct {
		name, order string
		open        provider.Open
	}{
		{gate.Hetzner, cmp.Or(getenv("GATEKEEPER_LIVE_HETZNER"), `server_type = "cx23"; image = "debian-13"; location = ["fsn1", "nbg1", "hel1"]`), hetzner.Open},
		{gate.DigitalOcean, cmp.Or(getenv("GATEKEEPER_LIVE_DIGITALOCEAN"), `size = "s-1vcpu-2gb"; image = "debian-13-x64"; region = ["fra1", "ams3"]`), digitalocean.Open},
	} {
		account, err := c.open(provider.Options{Getenv: getenv})
		if errors.Is(err, provider.ErrNoCredentials) {
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		found = true
		t.Run(c.name, func(t *testing.T) {
			conform(t, target{
				Provider: c.name, Isolation: gate.VM, Env: passed,
				Block: func(name string, lines ...string) string {
					return fmt.Sprintf("host %q %q {\n%s\n%s\n}\n", c.name, name, strings.ReplaceAll(c.order, ";", "\n"), strings.Join(lines, "\n"))
				},
				Left: func(p *project) []string { return resourcesOfRun(p, account.(provider.Disposable)) },
			})
		})
	}
	return found
}

// resourcesOfRun ignores the account's other runs.
func resourcesOfRun(p *project, account provider.Disposable) (left []string) {
	resources, err := account.List(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	for _, r := range resources {
		if r.Run == p.runID() {
			left = append(left, r.Kind+" "+r.Name)
		}
	}
	return left
}
