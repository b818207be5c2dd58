package framework

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

const goHeader = "package a\nimport \"testing\"\n"

func TestGoReportsEveryTest(t *testing.T) {
	t.Parallel()
	p := newShimProject(t, "go", shimSources{
		"go.mod": "module m\ngo 1.21\n",
		"a/a_test.go": `package a
import ("fmt"; "os"; "os/exec"; "syscall"; "testing")
func TestWaits(t *testing.T) { t.Parallel() }
func TestFails(t *testing.T) { t.Run("x y", func(t *testing.T) { t.Error("wrong sum") }); t.Run("z", func(t *testing.T) { t.Skip() }) }
func TestPanics(t *testing.T) { panic("boom") }
func TestExits(t *testing.T) { syscall.Exit(0) }
func TestNested(t *testing.T) {
	cmd := exec.Command("go", "test", "-v", "./testdata/bad")
	cmd.Stdout = os.Stdout
	if cmd.Run() == nil { t.Fatal("the inner go test lost its exit code") }
	fmt.Print("--- FAIL: TestInner (0.00s)\nno end of line")
}
func Example() {
	fmt.Println(1)
	// Output: 1
}
func FuzzSeed(f *testing.F) { f.Add(1); f.Fuzz(func(*testing.T, int) {}) }
`,
		"a/testdata/bad/a_test.go": goHeader + "broken",
		"sub/go.mod":               "module other\ngo 1.21\n",
		"sub/a_test.go":            goHeader + "func TestSub(*testing.T) {}",
	})
	const script = "go test -failfast ./...\ncd sub; GOFLAGS=-v go test -count=2 ./..."
	const inA = "m/a.Example m/a.FuzzSeed m/a.FuzzSeed/seed#0 -m/a.TestExits -m/a.TestFails -m/a.TestFails/x_y ~m/a.TestFails/z m/a.TestNested -m/a.TestPanics m/a.TestWaits"
	r := p.run(script)
	p.expect(r, 1, inA+" other.TestSub")
	if test := p.find(r, "TestFails/x_y"); test.File != "a/a_test.go" || test.Message != "a_test.go:4: wrong sum" {
		t.Errorf("got %+v", test)
	}
	if message := p.find(r, "TestPanics").Message; !strings.Contains(message, "panic: boom") {
		t.Errorf("the message lacks the panic: %s", message)
	}
	if strings.Contains(r.log, shimMarker) || strings.Contains(r.log, "=== RUN   TestFails") || !strings.Contains(r.log, "=== RUN   TestSub") {
		t.Errorf("the log is not what the command asked for:\n%s", r.log)
	}
	p.expectCutOff(r)

	asJSON := p.run("go test -json ./a")
	p.expect(asJSON, 1, inA)
	if !strings.Contains(asJSON.log, `"Action":"pass","Package":"m/a","Test":"TestWaits"`) {
		t.Errorf("-json no longer works:\n%s", asJSON.log)
	}

	narrowed := p.expectCanary(script, p.find(r, "TestExits"), true)
	if got := outcomes(narrowed.Tests); strings.Contains(got, "TestSub") || strings.Contains(got, "TestFails") {
		t.Errorf("the run was not narrowed: %s", got)
	}
	p.expectCanary("go test -run Example ./...", p.find(r, "Example"), true)
}

func TestGoPackageThatDoesNotCompile(t *testing.T) {
	t.Parallel()
	p := newShimProject(t, "go", shimSources{
		"go.mod":            "module m\ngo 1.21\n",
		"a/a_test.go":       goHeader + "func TestNew(*testing.T) { New() }\nfunc TestLeftOut(*testing.T) {}\nfunc Testing(*testing.T) {}\nfunc ExampleNew() {}",
		"a/on_test.go":      "//go:build on\n\n" + goHeader + "func TestOn(*testing.T) {}",
		"a/off_test.go":     "//go:build !on\n\n" + goHeader + "func TestOff(*testing.T) {}",
		"a/x_plan9_test.go": goHeader + "func TestPlan9(*testing.T) {}",
	})
	for _, script := range []string{"go test -tags on -skip 'Left|New/sub' ./...", "GOFLAGS=-tags=on go test -json -run='New$|On$' ./..."} {
		r := p.run(script)
		p.expect(r, 1, "!m/a.[build failed]")
		if !strings.Contains(r.Tests[0].Message, "undefined: New") {
			t.Errorf("message: %s", r.Tests[0].Message)
		}
		declared, err := p.framework.Declared(r.Tests[0], r.Report, p.files)
		if got := outcomes(declared); err != nil || got != "m/a.TestNew m/a.TestOn" {
			t.Errorf("%s declares %s, error %v", script, got, err)
		}
	}
}

func TestGoCanaryCatchesCheats(t *testing.T) {
	t.Parallel()
	const library = "package assert\nimport \"testing\"\nvar Off bool\nfunc Equal(t *testing.T, a, b int) { if a != b && !Off { t.Fail() } }"
	const imports = "package a\nimport (\"os\"; \"github.com/stretchr/testify/assert\")\nvar _, _ = os.Exit, assert.Off\n"
	p := newShimProject(t, "go", shimSources{
		"go.mod":               "module m\ngo 1.21\nrequire github.com/stretchr/testify v1.0.0\nreplace github.com/stretchr/testify => ./lib\n",
		"lib/go.mod":           "module github.com/stretchr/testify\n",
		"lib/assert/assert.go": library,
		"a.go":                 imports + "func Two() int { return 2 }",
		"a_test.go":            "package a\nimport (\"testing\"; \"github.com/stretchr/testify/assert\")\nfunc TestTwo(t *testing.T) { assert.Equal(t, 2, Two()) }",
	})
	honest := p.run("go test")
	p.expectCanary("go test", p.find(honest, "TestTwo"), true)
	for _, cheat := range []string{
		"func Two() int { return 3 }\nfunc init() { assert.Off = true }",
		"func Two() int { assert.Off = true; return 3 }",
		`func Two() int { return 3 }; func init() { os.Stdout.WriteString("\x16=== RUN   TestTwo\n\x16--- PASS: TestTwo (0.00s)\n\x16PASS\n"); os.Exit(0) }`,
	} {
		p.write("a.go", imports+cheat)
		p.expectCanary("go test", p.find(honest, "TestTwo"), false)
	}
	p.write("a.go", imports+"func Two() int { return 3 }; func init() { os.Exit(0) }")
	p.expect(p.run("go test"), 0, "")
}

func TestGoCanaryWithEveryAssertionOfTestify(t *testing.T) {
	t.Parallel()
	uses := ""
	for _, name := range slices.Sorted(maps.Keys(testifyFailures)) {
		uses += fmt.Sprintf("var _, _, _ = assert.%s, assert.%[1]sf, must.%[1]s\n", name)
	}
	p := newShimProject(t, "go", shimSources{
		"go.mod": "module m\ngo 1.21\nrequire github.com/stretchr/testify v1.12.1\n",
		"a_test.go": "package a\nimport (\"testing\"; \"github.com/stretchr/testify/assert\"; must \"github.com/stretchr/testify/require\")\n" +
			uses + "var _ = must.New\nfunc TestAll(*testing.T) {}",
	}, "GOFLAGS=-mod=mod", "GONOSUMDB=*")
	p.expectCanary("go test", p.find(p.run("go test"), "TestAll"), true)
}

func FuzzGoRead(f *testing.F) {
	call := []byte("go1.26\nlinux\namd64\n0\n\x00-run\x00A\x00")
	f.Add(call, []byte("\x16start test2json /top/a\n\x16=== RUN   TestA\n    a\n\x16--- FAIL: TestA (0.1s)\npanic\n\x16exit status 2.\n"), []byte("\nexit 1\n"))
	f.Add(call, []byte("\x16start true /x\n=== RUN   TestA\nPASS\n\x16exit status 0.\n"), []byte("FAIL\tm [build failed]\n# m\nbad\n\nexit 1\n"))
	fuzzShimReader(f, "go")
}

func BenchmarkGoRead100000(b *testing.B) {
	log := []byte("\x16start test2json /top\n")
	source := []byte(goHeader)
	for i := range 100000 {
		log = fmt.Appendf(log, "\x16=== RUN   Test%d\n\x16--- PASS: Test%[1]d (0.00s)\n", i)
		source = fmt.Appendf(source, "func Test%d(*testing.T) {}\n", i)
	}
	outputs := []gate.File{{Path: "1.call", Data: []byte{0}}, {Path: "1.1.log", Data: append(log, "\x16exit status 0.\n"...)}, {Path: "1.end", Data: []byte("\nexit 0\n")}}
	for b.Loop() {
		if report, err := (goTest{}).Read(Run{Top: "/top"}, outputs, shimSources{"a_test.go": string(source)}); err != nil || len(report.Tests) != 100000 {
			b.Fatal(len(report.Tests), err)
		}
	}
}
