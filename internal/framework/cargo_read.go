package framework

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

func (cargoTest) Read(run Run, outputs []gate.File, sources Sources) (testreport.Report, error) {
	var report testreport.Report
	calls := shimCalls(outputs)
	if len(calls) == 0 {
		return report, fmt.Errorf("the command never ran cargo test: %w", fs.ErrNotExist)
	}
	var problem error
	for _, call := range calls {
		before := len(report.Tests)
		for _, log := range call.logs {
			tests, err := readCargoLog(log.Data, run.Top, sources.Paths())
			report.Tests = append(report.Tests, tests...)
			problem = cmp.Or(problem, err)
		}
		said, status, ok := call.ending()
		if !ok {
			problem = cmp.Or(problem, errors.New("the results of cargo test are cut off: it was stopped before it ended"))
			continue
		}
		workspace, errorText := cutCargoWorkspace(terminalColour.ReplaceAll(said, nil))
		if status != 0 && len(call.logs) == 0 && bytes.Contains(errorText, []byte("could not compile")) {
			for _, failure := range workspace.loadFailures(call.fields()[1:], run.Top, cargoErrors(errorText)) {
				declared, err := cargoTest{}.Declared(failure, testreport.Report{}, sources)
				report.Tests = append(report.Tests, withoutEmptyGroup(failure, len(declared) == 0 && err == nil))
			}
		}
		if status != 0 && !slices.ContainsFunc(report.Tests[before:], func(t testreport.Test) bool { return t.Failed }) {
			problem = cmp.Or(problem, fmt.Errorf("cargo test exited with %d although no test failed: %s", status, cargoErrors(errorText)))
		}
	}
	return report, problem
}

var terminalColour = regexp.MustCompile(`\x1b(?:\[[0-9;]*m|\(B)`)

// cargoErrors returns what cargo said from its first error on.
func cargoErrors(said []byte) string {
	return excerptOf(said[bytes.Index(said, []byte("\nerror"))+1:])
}

// cargoClass names a target. A package's library goes by the package's name alone.
func cargoClass(pkg, packageDir, rootFile string) string {
	inside := strings.TrimPrefix(rootFile, packageDir+"/")
	if inside == "src/lib.rs" {
		return pkg
	}
	inside = strings.TrimSuffix(inside, ".rs")
	if name, ok := strings.CutPrefix(inside, "tests/"); ok {
		return pkg + "::" + strings.TrimSuffix(name, "/main")
	}
	return pkg + "::" + inside
}

// cargoLog is the record of one test binary, or of one package's documentation tests.
type cargoLog struct {
	class   string
	files   []string // the sources of the binary, with its root first
	listed  []string
	ignored map[string]bool
	output  []byte
	status  int
}

func readCargoLog(data []byte, top string, paths []string) ([]testreport.Test, error) {
	header, output, ok := bytes.Cut(data, []byte("\n"+shimMarker+"run\n"))
	lines := strings.Split(string(header), "\n")
	if !ok || len(lines) < 4 || !slices.Contains([]string{"harness", "custom", "doc"}, lines[0]) {
		return nil, errors.New("the record of a test binary is malformed or cut off: it does not say which binary ran")
	}
	kind, pkg := lines[0], lines[1]
	packageDir, _ := inCheckout(top, lines[2])
	// Cargo gives paths from the workspace's root, which is at or above the package.
	locate := func(name string) string {
		if inside, ok := inCheckout(top, name); ok {
			return inside
		}
		for dir := packageDir; ; dir = path.Dir(dir) {
			_, found := slices.BinarySearch(paths, path.Join(dir, name))
			if found || dir == path.Dir(dir) {
				return path.Join(dir, name)
			}
		}
	}
	log := cargoLog{class: pkg + cargoDocs, ignored: map[string]bool{}}
	if kind != "doc" {
		_, names, _ := strings.Cut(lines[3], ": ")
		for name := range strings.SplitSeq(strings.ReplaceAll(names, `\ `, "\x00"), " ") {
			log.files = append(log.files, locate(strings.ReplaceAll(name, "\x00", " ")))
		}
		log.class = cargoClass(pkg, packageDir, log.files[0])
	}
	for _, line := range lines[4:] {
		if list, name, _ := strings.Cut(line, " "); list == "test" {
			log.listed = append(log.listed, name)
		} else {
			log.ignored[name] = true
		}
	}
	log.output, log.status, ok = cutExitCode(output, shimMarker+"exit status ", ".\n")
	if !ok {
		return nil, fmt.Errorf("the results of %s are cut off", log.class)
	}
	if bytes.IndexByte(log.output, 0x1b) >= 0 {
		log.output = terminalColour.ReplaceAll(log.output, nil)
	}

	var tests []testreport.Test
	var err error
	switch kind {
	case "harness":
		tests = log.harnessTests()
	case "doc":
		tests, err = log.docTests(locate)
	}
	failed := slices.ContainsFunc(tests, func(t testreport.Test) bool { return t.Failed })
	if kind == "custom" || log.status != 0 && !failed {
		whole := log.test(cargoWhole)
		if whole.Failed = log.status != 0; whole.Failed {
			whole.Message = fmt.Sprintf("it exited with %d\n%s", log.status, excerptOf(log.output))
		}
		tests = append(tests, whole)
	}
	return tests, err
}

func (l cargoLog) test(name string) testreport.Test {
	test := testreport.Test{Suite: l.class, Class: l.class, Name: name, Native: name}
	if len(l.files) > 0 {
		test.File = l.files[0]
	}
	return test
}

var (
	cargoResult  = regexp.MustCompile(`(?m)^test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (ok|FAILED|ignored)(?:, .*)?$`)
	cargoSummary = regexp.MustCompile(`^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured`)
	cargoRunning = regexp.MustCompile(`(?m)^running (\d+) tests?$`)
	cargoDocLine = regexp.MustCompile(`(?: -)? +\(line \d+\)$`)
)

// harnessTests gives a result to each test that the binary listed. What tests
// print can land in the middle of the harness's own lines, so the results come
// from its closing summary, and from those lines only if it never got that far.
func (l cargoLog) harnessTests() []testreport.Test {
	results, summed := l.summary()
	if !summed {
		results = map[string]string{}
		for _, match := range cargoResult.FindAllSubmatch(l.output, -1) {
			if results[string(match[1])] != "FAILED" {
				results[string(match[1])] = string(match[2])
			}
		}
	}
	messages := l.messages()
	compiled := map[string]bool{}
	for _, file := range l.files {
		compiled[file] = true
	}
	unended := fmt.Sprintf("the test binary exited with %d before this test had a result\n%s", l.status, excerptOf(l.output))
	tests := make([]testreport.Test, 0, len(l.listed))
	for _, name := range l.listed {
		test := l.test(name)
		// Follow the test's modules through the files that were compiled.
		dir := path.Dir(test.File)
		modules := strings.Split(name, "::")
		for _, module := range modules[:len(modules)-1] {
			dir = path.Join(dir, strings.TrimPrefix(module, "r#"))
			for _, file := range []string{dir + ".rs", dir + "/mod.rs"} {
				if compiled[file] {
					test.File = file
				}
			}
		}
		switch result := results[name]; {
		case result == "FAILED":
			test.Failed = true
			test.Message = messages[name]
		case result == "ignored", result == "" && l.ignored[name]:
			test.Skipped = true
		case result == "":
			test.Failed = true
			test.Message = unended
		}
		tests = append(tests, test)
	}
	return tests
}

// summary returns each test's result, if the last summary agrees with the list of tests.
func (l cargoLog) summary() (map[string]string, bool) {
	at := bytes.LastIndex(l.output, []byte("\ntest result: "))
	match := cargoSummary.FindSubmatch(l.output[at+1:])
	if at < 0 || match == nil {
		return nil, false
	}
	count := func(i int) int {
		n, _ := strconv.Atoi(string(match[i]))
		return n
	}
	failed := map[string]bool{}
	if list := bytes.LastIndex(l.output[:at], []byte("\nfailures:\n")); list >= 0 && count(2) > 0 {
		for line := range bytes.Lines(l.output[list:at]) {
			if name, ok := bytes.CutPrefix(line, []byte("    ")); ok {
				failed[string(bytes.TrimSpace(name))] = true
			}
		}
	}
	results := map[string]string{}
	counts := map[string]int{}
	for _, name := range l.listed {
		switch {
		case failed[name]:
			results[name] = "FAILED"
		case l.ignored[name] && count(3) > 0:
			results[name] = "ignored"
		default:
			results[name] = "ok"
		}
		counts[results[name]]++
	}
	return results, counts["ok"] == count(1)+count(4) && counts["FAILED"] == count(2) && counts["ignored"] == count(3)
}

// messages returns the captured output of each test that the harness printed.
func (l cargoLog) messages() map[string]string {
	messages := map[string]string{}
	var name string
	var message excerpt
	for line := range bytes.Lines(l.output) {
		starts := bytes.HasPrefix(line, []byte("---- ")) && bytes.HasSuffix(line, []byte(" stdout ----\n"))
		if !starts && string(line) != "failures:\n" {
			message.add(line)
			continue
		}
		messages[name] = message.String()
		name = strings.TrimSuffix(strings.TrimPrefix(string(line), "---- "), " stdout ----\n")
		message = excerpt{}
	}
	return messages
}

// docTests reads rustdoc's lines. It captures all that an example prints, so
// only the output of a failed one, which comes later, can look like them.
func (l cargoLog) docTests(locate func(string) string) ([]testreport.Test, error) {
	messages := l.messages()
	var tests []testreport.Test
	awaited := 0
	summed := false
	inFailures := false
	for line := range bytes.Lines(l.output) {
		line = bytes.TrimSuffix(line, []byte("\n"))
		if match := cargoRunning.FindSubmatch(line); match != nil && awaited == 0 && !inFailures {
			awaited, _ = strconv.Atoi(string(match[1]))
			summed = false
		} else if match := cargoResult.FindSubmatch(line); match != nil && awaited > 0 {
			awaited--
			name := string(match[1])
			// Versions of cargo differ in where the path starts, so the id has it from the repository's root.
			native := cargoDocLine.ReplaceAllString(name, "")
			file, _, _ := strings.Cut(native, " - ")
			test := l.test(locate(file) + native[len(file):])
			test.File = locate(file)
			test.Native = native
			test.Skipped = string(match[2]) == "ignored"
			if test.Failed = string(match[2]) == "FAILED"; test.Failed {
				test.Message = messages[name]
			}
			tests = append(tests, test)
		} else if cargoSummary.Match(line) {
			summed = true
			inFailures = false
		} else if string(line) == "failures:" {
			inFailures = true
		}
	}
	// They run side by side, and are reported as they end.
	slices.SortStableFunc(tests, func(a, b testreport.Test) int { return cmp.Compare(a.Name, b.Name) })
	if awaited > 0 || len(tests) > 0 && !summed {
		return tests, fmt.Errorf("the results of %s are cut off", l.class)
	}
	return tests, nil
}
