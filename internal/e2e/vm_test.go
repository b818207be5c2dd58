//go:build linux && vm

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/qemu"
)

// TestVM puts a real guest behind each stand-in, with the user data that it was sent.
func TestVM(t *testing.T) {
	qemu.Require(t)
	patience = 20 * time.Minute
	for _, name := range cloud.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			guests := make(chan *qemu.Machine, 2)
			api := cloud.Start(t, name, cloud.Options{Boot: func(ip, userData string) (func(), error) {
				guest, err := qemu.Boot(ip, userData)
				if err != nil {
					return nil, err
				}
				guests <- guest
				return guest.Stop, nil
			}})
			host := cloudTarget(api)
			host.Block = func(name string, lines ...string) string {
				return api.HostBlock(name, append(lines, `boot_timeout = "18m"`)...)
			}
			started := time.Now()
			host.runsTheQuickstart(t)
			took := time.Since(started).Round(time.Second)
			t.Logf("the quickstart passed in %v", took)
			<-guests

			// What sufficed for a whole run suffices to get the agent going.
			b := host.isBusy(host.startBusyAgent(t, "20m", fmt.Sprintf("max_lifetime = %q", took+time.Minute)))
			guest := <-guests
			// apply is stopped first, so that neither can act on the other's death.
			if err := syscall.Kill(reaperOf(t, b.signal(syscall.SIGSTOP)), syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			b.signal(syscall.SIGKILL)
			seconds, _ := strconv.ParseInt(regexp.MustCompile(`-lt (\d+)`).FindStringSubmatch(api.Servers()[0].UserData)[1], 10, 64)
			expires := time.Unix(seconds, 0)
			select {
			case <-guest.Off:
			case <-time.After(time.Until(expires) + 2*time.Minute):
				t.Fatalf("the guest is still on:\n%s", guest.Console())
			}
			late := time.Since(expires).Round(time.Second)
			t.Logf("the guest was off %v after its expiry", late)
			if console := guest.Console(); late < 0 || !strings.Contains(console, "reboot: Power down") {
				t.Errorf("it did not power itself off at its expiry:\n%s", console)
			}
			if len(api.Servers()) != 1 {
				t.Error("something outlived the kill and deleted the server")
			}
			b.p.run("gc").exits(receipt.ExitPass)
			if left := host.Left(b.p); len(left) > 0 {
				t.Errorf("gc left %q", left)
			}
		})
	}
}
