//go:build linux && kubernetes

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
)

// many returns a project of gates that each run script, and the path of its debug log.
func (n kubeNamespace) many(t *testing.T, gates int, script string) (*project, string) {
	t.Helper()
	p := n.project(t, fmt.Sprintf(`gate "g" {
  for_each = toset([for i in range(%d) : "n${i}"])
  limits { wall_clock = "10m" }
  check "c" {
    run = %s
  }
}`, gates, heredoc(script)), nil)
	log := filepath.Join(p.Home, "debug.log")
	p.Env = append(p.Env, "GATEKEEPER_LOG="+log)
	return p, log
}

// logCalls reports the API calls in a debug log, for each gate.
func logCalls(t *testing.T, log string, gates int) {
	t.Helper()
	text, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string]int{}
	calls := regexp.MustCompile(`api call.*method=(\w+).*path=\S*/(jobs|exec|events|selfsubjectaccessreviews|pods\s)`).FindAllStringSubmatch(string(text), -1)
	for _, call := range calls {
		kinds[call[1]+" "+strings.TrimSpace(call[2])]++
	}
	if len(calls) < 3*gates {
		t.Fatalf("the log has %d calls for %d gates", len(calls), gates)
	}
	t.Logf("%d gates made %.1f calls each; in all: %v", gates, float64(len(calls))/float64(gates), kinds)
}

func kubeQueuesUnderAQuota(t *testing.T, n kubeNamespace) {
	n.create(t, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: ten}, spec: {hard: {pods: "10"}}}`)
	n.kubectl(t, "wait", "resourcequota/ten", "--for", "jsonpath={.status.hard.pods}=10", "--timeout", patience.String())
	p, log := n.many(t, 50, "sleep 10")
	apply := p.startApply("--parallelism", "20")
	select {
	case <-apply.done:
	case <-time.After(10 * patience):
	}
	apply.exits(0).says("quota is used up")
	for i := range 50 {
		if result := p.receipt(fmt.Sprint("g.n", i)); result.Verdict != gate.Pass || !result.Teardown.Confirmed {
			t.Errorf("gate %d ended %v, with %+v", i, result.Verdict, result.Teardown)
		}
	}
	if left := n.Left(p); len(left) > 0 {
		t.Errorf("the namespace holds %q", left)
	}
	logCalls(t, log, 50)
}

// kubeMeasuresAGate prints the figures of docs/kubernetes.md.
func kubeMeasuresAGate(t *testing.T, n kubeNamespace) {
	for _, gates := range []int{1, 21} {
		p, log := n.many(t, gates, kubeLinger)
		apply := p.startApply("--parallelism", strconv.Itoa(gates))
		eventually(t, 3*patience, "every check to start", func() bool { return strings.Count(apply.Output(), "now 2") >= gates })
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", apply.Cmd.Process.Pid))
		files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", apply.Cmd.Process.Pid))
		t.Logf("%d gates at once: apply has %d open files and a peak of %s kB; a pod uses %d kB",
			gates, len(files), regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1], n.podMemory(t)>>10)
		apply.signal(syscall.SIGTERM).wait()
		if left := n.Left(p); len(left) > 0 {
			t.Errorf("the namespace holds %q", left)
		}
		logCalls(t, log, gates)
	}
}

// podMemory returns the largest working set of the namespace's pods, as the kubelet reports it.
func (n kubeNamespace) podMemory(t *testing.T) (most int64) {
	var summary struct {
		Pods []struct {
			PodRef struct{ Namespace string }
			Memory struct{ WorkingSetBytes int64 }
		}
	}
	time.Sleep(20 * time.Second) // The kubelet samples every 10 to 15 seconds.
	if err := json.Unmarshal([]byte(n.kubectl(t, "get", "--raw", "/api/v1/nodes/node/proxy/stats/summary")), &summary); err != nil {
		t.Fatal(err)
	}
	for _, pod := range summary.Pods {
		if pod.PodRef.Namespace == n.name {
			most = max(most, pod.Memory.WorkingSetBytes)
		}
	}
	return most
}
