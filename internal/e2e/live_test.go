//go:build linux && live

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/digitalocean"
	"gatekeeper/internal/provider/hetzner"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
)

// TestRehearseLive runs make test-live with both endpoints set to stand-ins.
func TestRehearseLive(t *testing.T) {
	cmd := exec.Command("make", "test-live")
	cmd.Dir, cmd.Env = testkit.ModuleRoot(t), os.Environ()
	for _, name := range cloud.Names() {
		api := warmCloud(t, name, cloud.Options{Foreign: 4})
		cmd.Env = append(cmd.Env, api.Env()...)
		defer func() {
			if requireEmpty(t, api); len(api.Deleted()) == 0 {
				t.Errorf("the %s stand-in was not used", name)
			}
		}()
	}
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	}
}

// TestLive runs the conformance suite in each cloud whose token is set.
func TestLive(t *testing.T) {
	patience = 15 * time.Minute
	found := false
	passed := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "HCLOUD_") && !strings.HasPrefix(entry, "DIGITALOCEAN_")
	})
	for _, c := range []struct {
		name, order string
		open        provider.Open
	}{
		{catalog.Hetzner, cmp.Or(os.Getenv("GATEKEEPER_LIVE_HETZNER"), `server_type = "cx23"; image = "debian-13"; location = ["fsn1", "nbg1", "hel1"]`), hetzner.Open},
		{catalog.DigitalOcean, cmp.Or(os.Getenv("GATEKEEPER_LIVE_DIGITALOCEAN"), `size = "s-1vcpu-2gb"; image = "debian-13-x64"; region = ["fra1", "ams3"]`), digitalocean.Open},
	} {
		account, err := c.open(provider.Options{Getenv: os.Getenv})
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
	if !found {
		t.Fatal("no cloud's token is set: export HCLOUD_TOKEN or DIGITALOCEAN_TOKEN")
	}
}

// resourcesOfRun ignores the account's other runs.
func resourcesOfRun(p *project, account provider.Disposable) (left []string) {
	time.Sleep(2 * time.Second) // it is polled, and the APIs have rate limits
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

// runID returns the id of the project's run, which has started.
func (p *project) runID() string {
	p.t.Helper()
	receipts, _ := filepath.Glob(filepath.Join(p.Out, "*", receipt.FileReceipt))
	for _, path := range receipts {
		var result receipt.Result
		if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &result) == nil {
			return result.Run
		}
	}
	p.t.Fatal("the run has left no receipt")
	return ""
}
