//go:build linux

package e2e

import (
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit/sshhost"
)

func TestAKeptCacheAndLimitsOnAnSSHHost(t *testing.T) {
	t.Parallel()
	for login, folder := range map[sshhost.Login]string{sshhost.AsSudo: "/var/cache", sshhost.AsSubuid: "/home/ranged/.cache"} {
		t.Run(string(login), func(t *testing.T) {
			t.Parallel()
			h := sshhost.Start(t, login)
			host := sshTarget(h)
			s := story{more: hclCached("deps", installs, keepAWeek), checks: hclCheck("cmp lock deps/lock; test -O deps/lock")}
			p := host.project(t, s.hcl("g")+limitedGate("limited", "processes = 20", "true"), lockFile)
			for _, want := range []string{"proof:deps", "proof:deps*"} {
				result := p.apply("--gate", "g").ends()
				setsUp(want)(t, p, result)
				host.isClean(p, result)
			}
			if kept := strings.Fields(h.Must(t, "ls "+folder+"/gatekeeper/setups")); len(kept) != 1 {
				t.Errorf("the host keeps %q", kept)
			}
			// This host has no control groups.
			p.Out += "-limited"
			p.apply("--gate", "limited").says("cannot enforce").ends(gate.BadHost)
		})
	}
}
