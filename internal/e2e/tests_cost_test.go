//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// sleepingTests adds twenty tests of half a second each to a corpus. They go
// into the file that holds its own tests, which is the worst case for a canary.
func sleepingTests(c corpus, framework string) testkit.Files {
	const wait = "new Promise((done) => setTimeout(done, 500))"
	path := "test/stats.test.js"
	format := "test('waits %d', () => " + wait + ");\n"
	files := maps.Clone(c.commit)
	switch framework {
	case "pytest":
		path = "tests/test_stats.py"
		format = "def test_waits_%d():\n    __import__('time').sleep(0.5)\n"
	case "mocha":
		format = "it('waits %d', () => " + wait + ");\n"
	case "go":
		path = "stats/stats_test.go"
		format = "func TestWaits%d(t *testing.T) { time.Sleep(time.Second / 2) }\n"
		files[path] = strings.Replace(files[path], `import "testing"`, `import ("testing"; "time")`, 1)
	case "cargo":
		path = "tests/median.rs"
		format = "#[test]\nfn waits_%d() { std::thread::sleep(std::time::Duration::from_millis(500)) }\n"
		files[".cargo/config.toml"] = "[env]\nRUST_TEST_THREADS = \"1\"\n"
	}
	for i := range 20 {
		files[path] += fmt.Sprintf(format, i)
	}
	return files
}

// BenchmarkTestsBlock times a whole apply with a tests block, and with a check
// of the same command, for a fix that leaves a ten-second suite alone.
func BenchmarkTestsBlock(b *testing.B) {
	const limit = 1.3
	for _, framework := range allFrameworks {
		b.Run(framework, func(b *testing.B) {
			c := readCorpus(b, framework)
			tools := toolchainOf(b, framework)
			testkit.Binary(b)
			seconds := map[string]float64{}
			cpu := map[string]float64{}
			for b.Loop() {
				for _, kind := range []string{"check", "tests"} {
					p := tools.project(b, sleepingTests(c, framework), tools.block(kind)+scriptedAgent(c.functions+"fix"))
					start := time.Now()
					used, _ := p.usage("apply", "--out", p.Out)
					cpu[kind] += used
					seconds[kind] += time.Since(start).Seconds()
					if r := p.receipt("g"); kind == "tests" && !slices.Contains(r.Proof, receipt.ProofCanary) {
						b.Fatalf("the proof is only %v", r.Proof)
					}
				}
			}
			ratio := seconds["tests"] / seconds["check"]
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds["check"]/float64(b.N), "check-s")
			b.ReportMetric(seconds["tests"]/float64(b.N), "tests-s")
			b.ReportMetric(ratio, "ratio")
			// Other load stretches the clock, but not this sum of the sleep and the CPU time.
			slept := 20 * float64(b.N)
			ownRatio := (slept + cpu["tests"]) / (slept + cpu["check"])
			b.ReportMetric(cpu["check"]/float64(b.N), "check-cpu-s")
			b.ReportMetric(cpu["tests"]/float64(b.N), "tests-cpu-s")
			b.ReportMetric(ownRatio, "sleep+cpu-ratio")
			if ratio > limit {
				b.Errorf("a tests block costs %.2f times a check, which is more than %.1f; by sleep and CPU time it is %.2f", ratio, limit, ownRatio)
			}
		})
	}
}

// manyTests is a runner that writes a JUnit report at once, so that nearly all
// the work is gatekeeper's. The first FAILING tests fail until the fix is there.
const manyTests = `test -e fix && FAILING=0
awk -v tests=$TESTS -v failing=$FAILING 'BEGIN {
	print "<testsuite>"
	for (i = 0; i < tests; i++) {
		printf "<testcase classname=\"tests.orders.test_module_%d\" name=\"test_gives_the_right_total[case-%d]\" time=\"0.001\">", i / 100, i
		if (i < failing) printf "<failure message=\"AssertionError: expected a total of %d, but the order came to nothing\"/>", i
		print "</testcase>"
	}
	print "</testsuite>"
}' > report.xml
test $FAILING = 0`

// largeSuite returns a project with so many tests, whose agent fixes one or all of them.
func largeSuite(b *testing.B, series string, tests int) *project {
	b.Helper()
	agent := scriptedAgent("echo x > fix")
	if strings.HasPrefix(series, "junit") {
		failing := tests
		if strings.HasSuffix(series, "one") {
			failing = 1
		}
		tools := toolchain{framework: "junit", run: fmt.Sprintf("TESTS=%d FAILING=%d\n%s", tests, failing, manyTests)}
		return tools.project(b, testkit.Files{"tests/a": ""}, tools.block("tests", `junit = "report.xml"`, `paths = ["tests/"]`)+agent)
	}
	source := `package m
import ("os"; "testing")
var _, missing = os.Stat("fix")
func cases(t *testing.T) {
	for range 999 { // the parent is a test too
		t.Run("gives the right total", func(t *testing.T) { if missing != nil { t.Error("the order came to nothing") } })
	}
}
`
	for i := range tests / 1000 {
		source += fmt.Sprintf("func TestOrders%d(t *testing.T) { cases(t) }\n", i)
	}
	tools := toolchainOf(b, "go")
	return tools.project(b, testkit.Files{"go.mod": "module m\n\ngo 1.26\n", "m_test.go": source}, tools.block("tests")+agent)
}

// usage runs gatekeeper, and returns its CPU time and the peak memory of its largest process.
func (p *project) usage(args ...string) (seconds, mib float64) {
	p.t.Helper()
	file := filepath.Join(p.Home, "usage")
	// A child of this process would report this process's memory as its own.
	cmd := exec.Command(testkit.Tool(p.t, "time", "time"), "--output", file, "--format", "%U %S %M", testkit.Binary(p.t))
	cmd.Args = append(cmd.Args, args...)
	cmd.Dir = p.Dir
	cmd.Env = p.Env
	outputOf(p.t, cmd)
	var user, system, kib float64
	text, _ := os.ReadFile(file)
	if _, err := fmt.Sscan(string(text), &user, &system, &kib); err != nil {
		p.t.Fatalf("time wrote %q: %v", text, err)
	}
	return user + system, kib / 1024
}

// BenchmarkManyTests has apply judge large reports, and verify and show open the evidence.
func BenchmarkManyTests(b *testing.B) {
	const limitMiB = 300
	for _, series := range []string{"junit/fixed=one", "junit/fixed=all", "go/fixed=all"} {
		perTest := map[int]float64{}
		for _, tests := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/tests=%d", series, tests), func(b *testing.B) {
				p := largeSuite(b, series, tests)
				evidence := filepath.Join(p.Out, "g")
				for b.Loop() {
					for _, args := range [][]string{{"apply", "--out", p.Out}, {"verify", evidence}, {"show", evidence}} {
						seconds, mib := p.usage(args...)
						b.ReportMetric(seconds, args[0]+"-cpu-s")
						b.ReportMetric(mib, args[0]+"-MiB")
						if args[0] == "apply" {
							perTest[tests] = seconds / float64(tests)
						}
						if mib > limitMiB {
							b.Errorf("%s took %.0f MiB, which is more than %d", args[0], mib, limitMiB)
						}
					}
				}
				b.ReportMetric(0, "ns/op")
				if got := p.receipt("g").Checks[0].Tests; got.Passed != tests {
					b.Errorf("%d tests passed, want %d", got.Passed, tests)
				}
			})
		}
		if small := perTest[10_000]; small > 0 && perTest[100_000] > 1.5*small {
			b.Errorf("the CPU time for each test grows with their number: %v", perTest)
		}
	}
}
