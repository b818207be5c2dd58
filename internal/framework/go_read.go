package framework

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

func (goTest) Read(run Run, outputs []gate.File, sources Sources) (testreport.Report, error) {
	var report testreport.Report
	calls := shimCalls(outputs)
	if len(calls) == 0 {
		return report, fmt.Errorf("the command never ran go test: %w", fs.ErrNotExist)
	}
	tree, err := readGoTree(sources)
	if err != nil {
		return report, err
	}
	for _, call := range calls {
		tests, callErr := readGoCall(call, run.Top, tree)
		if report.Tests == nil {
			report.Tests = tests
		} else {
			report.Tests = append(report.Tests, tests...)
		}
		err = cmp.Or(err, callErr)
	}
	return report, err
}

// readGoCall returns the results of one go test command.
func readGoCall(call shimCall, top string, tree goTree) ([]testreport.Test, error) {
	selection := newGoSelection(call.fields())
	var problem error
	var packages []*goPackage
	byDir := map[string]*goPackage{}
	echoed := map[string]int{} // what tests printed that looks like a failed build
	for _, log := range call.logs {
		header, body, _ := bytes.Cut(log.Data, []byte("\n"))
		rest, ok := strings.CutPrefix(string(header), shimMarker+"start ")
		verbose, dir, _ := strings.Cut(rest, " ")
		if !ok || dir == "" {
			problem = errors.New("the record of a test binary is malformed: it does not start with its package's folder")
			continue
		}
		if byDir[dir] == nil {
			byDir[dir] = newGoPackage(top, dir, tree)
			packages = append(packages, byDir[dir])
		}
		problem = cmp.Or(problem, byDir[dir].read(body, verbose == "test2json"))
		for _, name := range goFailedBuilds(body) {
			echoed[name]++
		}
	}
	slices.SortFunc(packages, func(a, b *goPackage) int { return cmp.Compare(a.name, b.name) })

	var dirs []string
	count := 0
	for _, p := range packages {
		dirs = append(dirs, p.dir)
		count += len(p.tests)
	}
	homes, err := tree.functions(dirs, selection)
	if err != nil {
		return nil, err
	}
	tests := make([]testreport.Test, 0, count)
	for _, p := range packages {
		for _, test := range p.tests {
			test.File = homes[p.dir][goTopLevel(test.Name)]
			if test.LoadFailure {
				test = goLoadFailure(p.name, p.dir, test.Message, selection)
			}
			tests = append(tests, test)
		}
	}

	said, status, ok := call.ending()
	if !ok {
		return tests, errors.New("the results of go test are cut off: it was stopped before it ended")
	}
	plain := goPlainOutput(said)
	compiler := goCompilerOutput(plain)
	for _, name := range goFailedBuilds(plain) {
		if echoed[name] > 0 {
			echoed[name]--
			continue
		}
		message := cmp.Or(compiler[name], compiler[name+"_test"], compiler[""])
		tests = append(tests, goLoadFailure(name, tree.dirOf(name), message, selection))
	}
	for i, test := range tests {
		if test.LoadFailure {
			declared, err := tree.declared(test, testreport.Report{})
			tests[i] = withoutEmptyGroup(test, len(declared) == 0 && err == nil)
		}
	}
	if status != 0 && !slices.ContainsFunc(tests, func(t testreport.Test) bool { return t.Failed }) {
		problem = cmp.Or(problem, fmt.Errorf("go test exited with %d although no test failed: %s", status, compiler[""]))
	}
	return tests, problem
}

// goLoadFailure stands for a package whose tests could not start. Its own id
// ends with the settings that choose among them, which Declared needs.
func goLoadFailure(name, dir, message string, selection goSelection) testreport.Test {
	return testreport.Test{
		Suite: name, Class: name, Name: "[build failed]", Native: name + " " + selection.String(),
		File: dir, Failed: true, LoadFailure: true, Message: message,
	}
}

var goFailedBuild = regexp.MustCompile(`FAIL\t(\S+) \[(?:build|setup) failed\]`)

func goFailedBuilds(output []byte) []string {
	var names []string
	for _, match := range goFailedBuild.FindAllSubmatch(output, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

// goPlainOutput turns the lines that -json made back into text.
func goPlainOutput(said []byte) []byte {
	var plain []byte
	for line := range bytes.Lines(said) {
		var event struct{ Output string }
		if bytes.HasPrefix(line, []byte("{")) && json.Unmarshal(line, &event) == nil {
			line = []byte(event.Output)
		}
		plain = append(plain, line...)
	}
	return plain
}

// goCompilerOutput returns what was said about each package. The whole is under "".
func goCompilerOutput(plain []byte) map[string]string {
	parts := map[string]*excerpt{"": {}}
	current := ""
	for line := range bytes.Lines(plain) {
		if bytes.HasPrefix(line, []byte("FAIL\t")) {
			continue
		}
		parts[""].add(line)
		if words := bytes.Fields(line); len(words) > 1 && string(words[0]) == "#" {
			current = strings.Trim(string(words[1]), "[]")
			parts[current] = cmp.Or(parts[current], &excerpt{})
		} else if current != "" {
			parts[current].add(line)
		}
	}
	messages := map[string]string{}
	for name, part := range parts {
		messages[name] = part.String()
	}
	return messages
}

// goPackage collects the results of one package. After a crash they come from
// several starts of its test binary.
type goPackage struct {
	name, dir string
	tests     []testreport.Test
	index     map[string]int
	unended   map[string]bool // tests that count as failed unless a later start runs them
}

func newGoPackage(top, dir string, tree goTree) *goPackage {
	p := &goPackage{index: map[string]int{}, unended: map[string]bool{}}
	if inside, ok := inCheckout(top, dir); ok {
		p.dir = inside
		p.name = tree.importPath(inside)
	} else {
		_, p.name, _ = strings.Cut(dir, "/pkg/mod/") // a dependency's own tests
		p.name = cmp.Or(p.name, dir)
	}
	return p
}

// record notes a result. With -count a test has several, and the worst one holds.
func (p *goPackage) record(test testreport.Test) {
	test.Suite = p.name
	test.Class = p.name
	test.Native = test.Name
	at, seen := p.index[test.Name]
	switch {
	case !seen:
		p.index[test.Name] = len(p.tests)
		p.tests = append(p.tests, test)
	case p.unended[test.Name], !p.tests[at].Failed && (test.Failed || test.Skipped):
		p.tests[at] = test
	}
	delete(p.unended, test.Name)
}

// read takes in what one start of the test binary printed.
func (p *goPackage) read(log []byte, marked bool) error {
	log, status, whole := cutExitCode(log, shimMarker+"exit status ", ".\n")
	run := goBinaryRun{goPackage: p, running: map[string]*excerpt{}, marked: marked}
	for line := range bytes.Lines(log) {
		// A test may leave its last line open, so the marker can be anywhere.
		at := bytes.LastIndex(line, []byte(shimMarker))
		if at > 0 {
			run.output(line[:at])
		}
		if at < 0 && marked || !run.event(strings.TrimSpace(string(line[at+1:]))) {
			run.output(line[at+1:])
		}
	}
	run.finish(status)
	if !whole {
		return fmt.Errorf("the results of package %s are cut off", p.name)
	}
	return nil
}

// goBinaryRun follows the output of one start of a test binary.
type goBinaryRun struct {
	*goPackage
	marked     bool                // false before Go 1.20
	running    map[string]*excerpt // the output of each test that has not ended
	order      []string            // the tests, as they started
	current    string              // the test that is printing
	outside    excerpt             // what no running test printed, since the last one ended
	lastFailed string              // the last test to end, if it failed
	anyFailed  bool
	summed     bool // the binary printed its closing PASS or FAIL
	withdrawn  map[string]bool
}

func (r *goBinaryRun) output(line []byte) {
	out, ok := r.running[r.current]
	if !ok {
		r.outside.add(line)
		return
	}
	if out == nil {
		out = &excerpt{}
		r.running[r.current] = out
	}
	out.add(bytes.TrimPrefix(line, []byte("    ")))
	if bytes.Contains(line, []byte(goSecondTryFailed)) {
		if r.withdrawn == nil {
			r.withdrawn = map[string]bool{}
		}
		r.withdrawn[r.current] = true
	}
}

// event handles a line of the testing package, and reports whether it was one.
func (r *goBinaryRun) event(line string) bool {
	if line == "PASS" || line == "FAIL" {
		r.summed = true
		r.current = ""
		return true
	}
	prefix, rest, _ := strings.Cut(line, " ")
	action, rest, _ := strings.Cut(rest, " ")
	name, took, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	switch prefix + " " + action {
	case "=== RUN":
		r.current = name
		if !strings.HasPrefix(name, "Benchmark") { // one that succeeds gets no result
			r.running[name] = nil
			r.order = append(r.order, name)
		}
	case "=== NAME", "=== CONT":
		r.current = name
	case "=== PAUSE":
		r.current = ""
	case "--- PASS:", "--- FAIL:", "--- SKIP:":
		r.end(name, action, took)
	default:
		return prefix == "==="
	}
	return true
}

func (r *goBinaryRun) end(name, action, took string) {
	r.explainLastFailure()
	out, started := r.running[name]
	if !started && (action != "FAIL:" || name == "") {
		return
	}
	test := testreport.Test{Name: name, Failed: action == "FAIL:", Skipped: action == "SKIP:"}
	if seconds, err := strconv.ParseFloat(strings.Trim(took, "(s)"), 64); err == nil && seconds >= 0 && seconds < 1e9 {
		test.Seconds = seconds
	}
	if out != nil && (test.Failed || test.Skipped) {
		test.Message = out.String()
	}
	if r.withdrawn[name] {
		test.Message = goSecondTryFailed
	}
	r.record(test)
	delete(r.running, name)
	r.current = ""
	if test.Failed {
		r.lastFailed = name
		r.anyFailed = true
	}
}

// explainLastFailure adds what followed a failure to its message. A panic, and
// the difference in an example's output, are printed after the result.
func (r *goBinaryRun) explainLastFailure() {
	if after := r.outside.String(); r.lastFailed != "" && after != "" {
		test := &r.tests[r.index[r.lastFailed]]
		test.Message = excerptOf([]byte(test.Message + "\n" + after))
	}
	r.lastFailed = ""
	r.outside = excerpt{}
}

// finish fails the tests that never ended, and accounts for the exit code.
func (r *goBinaryRun) finish(status int) {
	outside := r.outside.String()
	r.explainLastFailure()
	for _, name := range r.order {
		out, unended := r.running[name]
		if !unended {
			continue
		}
		delete(r.running, name)
		message := fmt.Sprintf("the test binary exited with %d before this test ended\n", status)
		if out != nil && !r.withdrawn[name] {
			message += out.String()
		}
		r.record(testreport.Test{Name: name, Failed: true, Message: strings.TrimSpace(message)})
		r.unended[name] = true
		r.anyFailed = true
	}
	if status != 0 && !r.anyFailed {
		r.record(testreport.Test{
			Name: "TestMain", Failed: true, LoadFailure: len(r.tests) == 0 && !r.summed,
			Message: strings.TrimSpace(fmt.Sprintf("the test binary exited with %d outside any test\n%s", status, outside)),
		})
	}
}
