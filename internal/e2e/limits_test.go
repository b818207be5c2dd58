//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

func TestSizeLimits(t *testing.T) {
	const optional = "require_trace = false"
	tell(t,
		story{name: "a trace line", agent: goodAgent + `head -c 5M /dev/zero | tr '\0' x >>"$TRACE_PATH"` + hangs, policy: optional,
			want: because(gate.NoTrace), says: []string{"4 MiB"}},
		story{name: "a patch", agent: goodAgent + "truncate -s 257M big", want: because(gate.PatchRejected), says: []string{"256 MiB", `"big"`}},
		story{name: "a sparse terabyte", agent: goodAgent + "truncate -s 1T big", want: because(gate.PatchRejected), says: []string{"256 MiB"}},
		story{name: "an assertion on a log that was cut", checks: hclCheck("echo WARNING; yes $(printf %0100d 0) | head -c 65M || true"),
			more: hclAssert("quiet", `!strcontains(checks["unit"].output, "WARNING")`), want: because(gate.AssertFailed), says: []string{"64 MiB"}},
	)
}

// The controller's own peak is read from /proc, since the usage that wait
// reports is the largest among all its descendants.
func TestAGibibyteOfOutput(t *testing.T) {
	t.Parallel()
	p := story{
		env:   []string{"TOKEN=hunter2"},
		agent: goodAgent + `echo first; head -c 512M /dev/zero; head -c 512M <(yes "$(printf %0100d 0)"); echo "last $TOKEN"`,
	}.project(t)
	run := p.start("apply", "--out", p.Out)
	peakKiB := 0
	eventually(t, 3*patience, "apply to end", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.Cmd.Process.Pid))
		_, peak, running := strings.Cut(string(status), "VmHWM:")
		_, _ = fmt.Sscan(peak, &peakKiB) // the last reading stands
		return !running
	})
	run.ends()
	if t.Logf("peak RSS: %d MiB", peakKiB>>10); peakKiB == 0 || peakKiB >= 100<<10 {
		t.Errorf("the controller's peak RSS was %d KiB", peakKiB)
	}
	log := p.evidence("g", "logs/work-agent.log")
	if mark, _, _ := strings.Cut(log, "\n"); len(log) > gate.MaxLog || !strings.Contains(mark, "truncated") || !strings.HasSuffix(log, "last ***\n") {
		t.Errorf("the log has %d bytes, from %.100q to %q", len(log), log, log[max(0, len(log)-20):])
	}
}
