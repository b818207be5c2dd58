package framework

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/testreport"
	"gatekeeper/internal/text"
)

func init() { frameworks["pytest"] = pytest{} }

// pytest gets its results from a plugin, which the environment names.
type pytest struct{}

var (
	//go:embed pytest/_pytest_results.py
	pytestPlugin []byte
	//go:embed pytest/_pytest_declared.py
	pytestDeclared []byte
	//go:embed pytest/run.bash
	pytestScript string
)

func (pytest) Usual() Usual {
	return Usual{
		Run: "python3 -m pytest",
		Paths: []string{
			// Below the root, a folder named "test" is often part of the product.
			"test_*.py", "*_test.py", "tests.py", "tests/", "/test/", "testdata/", "__snapshots__/",
			"conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini",
			// Python would load these in place of the runner, or before it.
			"/pytest.py", "/pytest/", "/_pytest*", "/pluggy.py", "/pluggy/", "/unittest.py", "/unittest/",
			"sitecustomize.py", "usercustomize.py", "/*.dist-info/",
		},
		Help: "the command must run pytest 6 or later, and pass PYTEST_PLUGINS and PYTHONPATH on to it; " +
			"add to them instead of replacing them, and with tox list both in pass_env",
	}
}

func (pytest) Prepare(run Run) Prepared {
	settings := struct {
		Top  string   `json:"top"`
		Only []string `json:"only"`
	}{Top: run.Top}
	for _, test := range run.Only {
		settings.Only = append(settings.Only, test.Native)
	}
	encoded, _ := json.Marshal(settings) // strings always encode
	call := []string{"gatekeeper_pytest"}
	for _, word := range []string{run.Scratch, run.Top, path.Join(run.Scratch, "command.bash")} {
		call = append(call, text.ShellQuote(word))
	}
	return Prepared{
		Script: pytestScript + strings.Join(call, " ") + "\n",
		Files: []gate.File{
			{Path: "_pytest_results.py", Mode: gate.ModeFile, Data: pytestPlugin},
			{Path: "_pytest_declared.py", Mode: gate.ModeFile, Data: pytestDeclared},
			{Path: "settings.json", Mode: gate.ModeFile, Data: encoded},
			{Path: "command.bash", Mode: gate.ModeFile, Data: []byte(run.Script)},
		},
	}
}

// pytestRecord is one line that the plugin wrote.
type pytestRecord struct {
	Kind      string  `json:"kind"`
	ID        string  `json:"id"`
	Subtest   string  `json:"subtest"`
	File      string  `json:"file"`
	Message   string  `json:"message"`
	Seconds   float64 `json:"seconds"`
	SkippedIn string  `json:"skipped_in"`
	Declares  string  `json:"declares"`
}

// pytestSkippedIn starts the message of a test that was skipped by a call in
// one of the project's files. The file's path follows, on the same line.
const pytestSkippedIn = "skipped in "

func (pytest) Read(run Run, outputs []gate.File, _ Sources) (testreport.Report, error) {
	var report testreport.Report
	if len(outputs) == 0 {
		return report, fmt.Errorf("pytest did not start, or did not load gatekeeper's plugin: %w", fs.ErrNotExist)
	}
	// The names of the files start with the time at which each run began.
	outputs = slices.SortedFunc(slices.Values(outputs), func(a, b gate.File) int { return cmp.Compare(a.Path, b.Path) })
	var failure error
	for _, output := range outputs {
		failure = cmp.Or(failure, readPytestRun(output.Data, &report))
	}
	if len(run.Planted) > 0 {
		report.Tests = pytestOnly(report.Tests, run.Planted)
	}
	return report, failure
}

// readPytestRun adds the tests of one run of pytest to the report.
func readPytestRun(data []byte, report *testreport.Report) error {
	running := ""
	ended := false
	for line := range bytes.Lines(data) {
		var record pytestRecord
		if !bytes.HasSuffix(line, []byte("\n")) && !ended {
			break
		}
		if ended || json.Unmarshal(line, &record) != nil {
			return errors.New("pytest's report is malformed")
		}
		switch record.Kind {
		case "start":
			running = record.ID
		case "end":
			if record.Message != "" {
				return fmt.Errorf("pytest's report is cut off: %s", text.Line(testreport.Shorten(record.Message)))
			}
			ended = true
		case "passed", "failed", "skipped", "unrun", "unloaded", "left_out":
			if record.Subtest == "" {
				running = ""
			}
			report.Tests = append(report.Tests, record.test())
		default:
			return errors.New("pytest's report is malformed")
		}
	}
	switch {
	case ended:
		return nil
	case running != "":
		return fmt.Errorf("pytest's report is cut off: its process ended during %s", text.Some([]string{running}))
	}
	return errors.New("pytest's report is cut off: its process ended early, for example through os._exit or a crash")
}

func (r pytestRecord) test() testreport.Test {
	test := pytestNamed(r.ID)
	test.Name += r.Subtest
	test.Native += r.Subtest
	test.File = r.File
	test.Seconds = r.Seconds
	switch r.Kind {
	case "failed":
		test.Failed = true
	case "unloaded":
		test.Failed = true
		test.LoadFailure = true
		test.Declares = r.Declares
	case "left_out":
		test.Skipped = true
		r.Message = testreport.SkippedFile + ": " + r.Message
	case "unrun":
		test.Skipped = true
		r.Message = "pytest set the test up, but did not call it"
	case "skipped":
		test.Skipped = true
		test.Todo = r.Subtest != "" // a subtest has no entry once it passes
		if r.SkippedIn != "" {
			r.Message = pytestSkippedIn + r.SkippedIn + "\n" + r.Message
		}
	}
	test.Message = testreport.Shorten(r.Message)
	return test
}

// pytestNamed gives a test the class and name that pytest's JUnit file would.
func pytestNamed(native string) testreport.Test {
	test := testreport.Test{Native: native}
	file, rest, inFile := strings.Cut(native, "::")
	module := strings.ReplaceAll(strings.TrimSuffix(file, ".py"), "/", ".")
	if !inFile {
		test.Name = cmp.Or(module, ".")
		return test
	}
	names, _, _ := strings.Cut(rest, "[")
	test.Class = module
	test.Name = rest
	if i := strings.LastIndex(names, "::"); i >= 0 {
		test.Class += "." + strings.ReplaceAll(names[:i], "::", ".")
		test.Name = rest[i+len("::"):]
	}
	return test
}

// pytestFunction returns the id of a test without its parameters or subtest.
func pytestFunction(native string) string {
	start := strings.Index(native, "::") + 1
	if i := strings.IndexAny(native[start:], "[ "); start > 0 && i >= 0 {
		return native[:start+i]
	}
	return native
}

// pytestOnly drops the other cases of the wanted tests, which are there when
// a run is not narrowed. A canary in a parametrised test fails in every
// case, but it proves something only in the case that turned green.
func pytestOnly(tests, only []testreport.Test) []testreport.Test {
	wanted := map[string]bool{}
	for _, test := range only {
		wanted[test.Native] = true
	}
	found := map[string]bool{}
	for _, test := range tests {
		if wanted[test.Native] {
			found[pytestFunction(test.Native)] = true
		}
	}
	return slices.DeleteFunc(tests, func(test testreport.Test) bool {
		return found[pytestFunction(test.Native)] && !wanted[test.Native]
	})
}

// Declared relies on the list that the plugin made when the file failed to
// load. That list follows the options of that run, which the change cannot alter.
func (p pytest) Declared(failure testreport.Test, after testreport.Report, _ Sources) ([]testreport.Test, error) {
	if failure.Declares == "" {
		return nil, nil
	}
	cases := map[string][]testreport.Test{}
	for _, test := range after.Tests {
		function := pytestFunction(test.Native)
		cases[function] = append(cases[function], test)
	}
	testFiles := glob.New(p.Usual().Paths)
	var declared []testreport.Test
	for native := range strings.SplitSeq(failure.Declares, "\n") {
		if len(cases[native]) == 0 {
			missing := pytestNamed(native)
			missing.File = failure.File
			declared = append(declared, missing)
		}
		for _, test := range cases[native] {
			// A test may skip itself, but the code under test may not skip it.
			line, _, _ := strings.Cut(test.Message, "\n")
			file, byCall := strings.CutPrefix(line, pytestSkippedIn)
			if !test.Skipped || byCall && file != test.File && !testFiles.Match(file) {
				declared = append(declared, test)
			}
		}
	}
	return declared, nil
}
