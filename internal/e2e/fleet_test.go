//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit/cloud"
)

func TestFleet(t *testing.T) {
	const parallelism, mostMiB = 50, 300
	gates := numberFromEnv(t, "FLEET_GATES", 0)
	if gates == 0 {
		t.Skip("it takes many minutes: run make test-fleet")
	}
	onEachCloud(t, cloud.Options{CreateTime: 10 * time.Second, DeleteTime: 3 * time.Second, Lag: time.Second, NoSchema: true}, func(t *testing.T, api *cloud.API) {
		p := cloudProject(t, api, checkOnly(untilReleased, fmt.Sprintf(`for_each = toset([for i in range(%d) : tostring(i)])`, gates)))
		var mostServers atomic.Int64
		api.Inject(func(c cloud.Call) cloud.Fault {
			if n := int64(len(api.Servers())); c.DeletesServer() && n > mostServers.Load() {
				mostServers.Store(n)
			}
			return cloud.None
		})
		began := time.Now()
		apply := p.startApply("--parallelism", strconv.Itoa(parallelism))

		// The first fifty end together, which is the hardest case for a rate limit.
		var peakKiB int
		for running := true; running; {
			select {
			case <-apply.done:
				running = false
			case <-time.After(200 * time.Millisecond):
			}
			if _, peak, ok := strings.Cut(procFile(apply.Cmd.Process.Pid, "status"), "VmHWM:"); ok && running {
				peakKiB, _ = strconv.Atoi(strings.Fields(peak)[0])
			}
			if strings.Count(apply.Output(), "holding") >= min(parallelism, gates) {
				releaseMachines(api)
			}
		}
		apply.exits(receipt.ExitPass)
		requireEmpty(t, api)

		servers := map[string]bool{}
		for i := range gates {
			receipt := p.receipt(fmt.Sprintf("g.%d", i))
			if servers[receipt.Host.ID] = true; receipt.Verdict != gate.Pass || !receipt.Teardown.Confirmed {
				t.Errorf("%s: %v, %+v", receipt.Gate, receipt.Verdict, receipt.Teardown)
			}
		}
		throttled := 0
		for _, call := range api.Calls() {
			if call.Status == http.StatusTooManyRequests {
				throttled++
			}
		}
		t.Logf("%d gates on %d servers, %d at once, in %s: %d calls, %d throttled; the controller's peak was %d MiB",
			gates, len(servers), mostServers.Load(), time.Since(began).Round(time.Second), len(api.Calls()), throttled, peakKiB>>10)
		if len(servers) != gates || mostServers.Load() > parallelism || throttled > 0 || peakKiB == 0 || peakKiB >= mostMiB<<10 {
			t.Errorf("want a server each, at most %d at once, no call throttled and under %d MiB", parallelism, mostMiB)
		}
	})
}
