//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/sshhost"
)

// BenchmarkScale runs a whole agent gate, from the start of apply to its exit:
// a red check and an agent that writes one file in the work room, and the check
// in the proof room. It reports medians, and the most memory of any one process.
func BenchmarkScale(b *testing.B) {
	gnuTime := testkit.Tool(b, "time", "time")
	const red = "check \"red\" {\nrun = \"test -e fix\"\nred_before = true\n}\n"
	for _, files := range []int{0, 1_000, 10_000, 100_000} {
		b.Run(fmt.Sprintf("files=%d", files), func(b *testing.B) {
			p := newProject(b, nil)
			p.Dir = b.TempDir()
			testkit.LargeRepository(b, p.Dir, files, testkit.Files{"gate.hcl": "gate \"g\" {\nlimits { wall_clock = \"30m\" }\n" + red + scriptedAgent("echo x > fix") + "}\n"})
			usage, binary := filepath.Join(p.Home, "usage"), testkit.Binary(b)
			var walls, users, systems []float64
			var peak float64
			for b.Loop() {
				// A child of this process would report this process's memory as its own.
				cmd := exec.Command(gnuTime, "--output", usage, "--format", "%U %S %M", binary, "apply", "--out", p.Out)
				cmd.Dir, cmd.Env = p.Dir, p.Env
				start := time.Now()
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v:\n%s", err, out)
				}
				walls = append(walls, time.Since(start).Seconds())

				var user, system, kib float64
				text, _ := os.ReadFile(usage)
				if _, err := fmt.Sscan(string(text), &user, &system, &kib); err != nil {
					b.Fatalf("time wrote %q: %v", text, err)
				}
				users, systems, peak = append(users, user), append(systems, system), max(peak, kib/1024)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak, "peak-MiB")
			for unit, seconds := range map[string][]float64{"wall-s": walls, "user-s": users, "system-s": systems} {
				slices.Sort(seconds)
				b.ReportMetric(seconds[len(seconds)/2], unit)
			}
		})
	}
}

// BenchmarkSharedHost runs twenty gates that each wait 2 s, all at once on one host.
func BenchmarkSharedHost(b *testing.B) {
	for _, host := range []target{localTarget, sshTarget(sshhost.Start(b, sshhost.AsRoot)), cloudTarget(warmCloud(b, catalog.Hetzner, cloud.Options{}))} {
		b.Run(host.Provider, func(b *testing.B) {
			p := host.project(b, checkOnly("sleep 2", `for_each = toset([for i in range(20) : tostring(i)])`), nil, "shared = true")
			for b.Loop() {
				p.apply("--parallelism", "20").exits(receipt.ExitPass)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "wall-s")
		})
	}
}
