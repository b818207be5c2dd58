//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/history"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/past"
)

func TestHistoryFindsATestThatFlips(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{
		"test.sh": `[ "$WEATHER" = fine ] || failure='<failure/>'
echo "<testsuite><testcase classname='a' name='steady'/><testcase classname='a' name='moody'>$failure</testcase></testsuite>" >report.xml
[ -z "$failure" ]`,
		"gate.hcl": `gate "g" {
  env { allow = ["WEATHER"] }
  limits { wall_clock = "5m" }
  tests "unit" {
    framework = "junit"
    run       = "sh test.sh"
    junit     = "report.xml"
    paths     = ["test.sh"]
  }
}`,
	})
	p.run("history").exits(2).says("no past run")
	p.run("apply").exits(1)
	p.Env = append(p.Env, "WEATHER=fine")
	p.run("apply").exits(0)
	testkit.Write(t, p.Dir, ".gatekeeper/runs/newer/g/receipt.json", `{"format": 2}`)

	p.run("history", "--html", "page.html").exits(0).says("✗✓", "check_failed", "a.moody", "newer/g: receipt.json is in format 2")
	if page, _ := os.ReadFile(filepath.Join(p.Dir, "page.html")); !strings.Contains(string(page), "a.moody") {
		t.Errorf("the page is %s", page)
	}
	var h history.History
	if err := json.Unmarshal([]byte(p.run("history", p.Dir, "--gate", "g*", "--json").exits(0).Stdout.String()), &h); err != nil {
		t.Fatal(err)
	}
	if len(h.Gates) != 1 || h.Gates[0].Count() != 2 || len(h.Flips) != 1 || h.Flips[0].FailedIn != h.Gates[0].Runs[0].Evidence || len(h.Skipped) != 1 {
		t.Errorf("got %+v", h)
	}
	p.run("history", "--gate", "other").exits(2).says("no receipt of gate other")
	p.run("history", "nowhere").exits(2).says("no such file")
}

// BenchmarkHistory reports the CPU time and the peak memory of the real command.
func BenchmarkHistory(b *testing.B) {
	const gates, tests = 100, 200
	for _, nights := range []int{25, 50, 100, 200} {
		b.Run(fmt.Sprint("receipts=", gates*nights), func(b *testing.B) {
			p := newProject(b, nil)
			past.Nights(b, p.Out, gates, nights, tests)
			for _, output := range [][2]string{{"table", "--json=false"}, {"json", "--json"}, {"html", "--html=page.html"}} {
				b.Run(output[0], func(b *testing.B) { measureHistory(b, p, output[1]) })
			}
		})
	}
}

func measureHistory(b *testing.B, p *project, flag string) {
	// GNU time starts it, because a child of this process would report its parent's memory as its own.
	gnuTime := testkit.Tool(b, "time", "time")
	var seconds, peak float64
	for b.Loop() {
		cmd := p.command("history", p.Out, flag)
		cmd.Args = append([]string{gnuTime, "-f", "%U %S %M"}, cmd.Args...)
		cmd.Path = gnuTime
		var user, system, kib float64
		if _, err := fmt.Sscan(p.launch(cmd).exits(0).Stderr.String(), &user, &system, &kib); err != nil {
			b.Fatal(err)
		}
		seconds += user + system
		peak = max(peak, kib/1024)
	}
	b.ReportMetric(seconds/float64(b.N), "cpu-s/op")
	b.ReportMetric(peak, "peak-MiB")
}
