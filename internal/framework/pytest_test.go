package framework

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testreport"
)

// pythonProject is a checkout, by the paths and texts of its files.
type pythonProject map[string]string

func (p pythonProject) Paths() []string { return slices.Sorted(maps.Keys(p)) }

func (p pythonProject) Read(paths []string) ([]gate.File, error) {
	var files []gate.File
	for _, path := range paths {
		files = append(files, gate.File{Path: path, Mode: gate.ModeFile, Data: []byte(p[path])})
	}
	return files, nil
}

func (p pythonProject) with(path, text string) pythonProject {
	changed := maps.Clone(p)
	changed[path] = text
	return changed
}

type pytestResult struct {
	testreport.Report
	err  error
	code int
	log  string
}

// run runs a command with the real pytest. GATEKEEPER_TEST_PYTHON names the
// folder of another python3 than the system's.
func (p pythonProject) run(t *testing.T, script string, only ...testreport.Test) pytestResult {
	t.Helper()
	bin := cmp.Or(os.Getenv("GATEKEEPER_TEST_PYTHON"), "/usr/bin")
	if _, err := os.Stat(filepath.Join(bin, "pytest")); err != nil {
		testkit.Missing(t, "pytest: install python3-pytest and python3-pytest-xdist")
	}
	run := Run{Script: script, Top: filepath.Join(t.TempDir(), "my café"), Scratch: t.TempDir(), Only: only}
	for path, text := range p {
		testkit.Write(t, run.Top, path, text)
	}
	prepared := pytest{}.Prepare(run)
	for _, file := range prepared.Files {
		testkit.Write(t, run.Scratch, file.Path, string(file.Data))
	}
	out := filepath.Join(run.Scratch, OutputDir)
	if err := os.Mkdir(out, 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", prepared.Script)
	cmd.Dir = run.Top
	cmd.Env = []string{"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + t.TempDir(), "LANG=C.UTF-8", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"}
	log, _ := cmd.CombinedOutput()
	entries, _ := os.ReadDir(out)
	var outputs []gate.File
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(out, entry.Name()))
		if err != nil {
			t.Fatal(err)
		}
		outputs = append(outputs, gate.File{Path: entry.Name(), Data: data})
	}
	report, err := pytest{}.Read(run, outputs, p)
	return pytestResult{Report: report, err: err, code: cmd.ProcessState.ExitCode(), log: string(log)}
}

// pytestOutcomes lists ids, with "!" before a failed one and "~" before a skipped one.
func pytestOutcomes(tests []testreport.Test) string {
	var list []string
	for _, test := range tests {
		switch {
		case test.Failed:
			list = append(list, "!"+test.ID())
		case test.Skipped:
			list = append(list, "~"+test.ID())
		default:
			list = append(list, test.ID())
		}
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

func (r pytestResult) expect(t *testing.T, code int, want string) {
	t.Helper()
	if got := pytestOutcomes(r.Tests); got != want || r.err != nil || r.code != code {
		t.Fatalf("got %q, exit %d, %v\nwant %q, exit %d\n%s", got, r.code, r.err, want, code, r.log)
	}
}

func TestPytestReportsEveryTest(t *testing.T) {
	t.Parallel()
	project := pythonProject{
		"api/pytest.ini":        "[pytest]\naddopts = -x",
		"api/t/test_broken.py":  "import nothing_here",
		"api/t/test_skipped.py": "import pytest\npytest.importorskip('nothing_here')",
		"api/t/test_a.py": `import pytest, subprocess, sys
def test_fails(): assert 1 == 2, "no good"
@pytest.mark.xfail
def test_known(): assert False
def test_fixture(missing): pass
class TestB:
    @pytest.mark.parametrize("x", ["a::b"])
    def test_case(self, x): pass
def test_nested(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1
`,
	}
	const want = "!t.test_a.test_fails !t.test_a.test_fixture !t.test_broken t.test_a.TestB.test_case[a::b] t.test_a.test_nested ~t.test_a.test_known ~t.test_skipped"
	r := project.run(t, "cd api; pytest --junitxml=own.xml; grep -c test_fails own.xml >/dev/null && echo own report")
	r.expect(t, 1, want)
	if !strings.Contains(r.log, "FAILED t/test_a.py::test_fails") || !strings.HasSuffix(r.log, "own report\n") {
		t.Errorf("the log is not pytest's own:\n%s", r.log)
	}
	for _, test := range r.Tests {
		if test.LoadFailure != (test.Name == "t.test_broken") || !strings.HasPrefix(test.File, "api/t/test_") || !strings.HasPrefix(test.Native, "t/test_") ||
			test.Name == "test_fails" && !strings.Contains(test.Message, "no good") {
			t.Errorf("got %+v", test)
		}
	}
	project.run(t, "cd api; pytest -p xdist.plugin -n 2").expect(t, 1, want)
}

func TestPytestKeepsTheProjectsCommand(t *testing.T) {
	t.Parallel()
	project := pythonProject{
		"src/lib.py": "",
		"test_a.py":  "def test_x(): import lib",
		"test_b.py":  "def test_y(): assert False",
		"Makefile":   "test:\n\tPYTHONPATH=src python3 -m pytest test_b.py\n\tPYTHONPATH=src pytest test_a.py\n",
	}
	project.run(t, "make test").expect(t, 1, "!test_b.test_y test_a.test_x")
	project.run(t, "pytest test_gone.py").expect(t, 4, "")
	if r := project.run(t, "true"); !errors.Is(r.err, fs.ErrNotExist) {
		t.Errorf("without pytest: got %v", r.err)
	}
}

func TestPytestThatEndsEarlyIsCutOff(t *testing.T) {
	t.Parallel()
	for path, text := range map[string]string{
		"conftest.py":     "import os; os._exit(0)",
		"test_import.py":  "import os; os._exit(0)",
		"test_process.py": "import os\ndef test_b(): os._exit(0)",
		"test_quit.py":    "import pytest\ndef test_b(): pytest.exit('bye', 0)",
		"test_stop.py":    "def test_b(request): request.session.items.pop()\ndef test_c(): pass",
	} {
		r := pythonProject{"test_a.py": "def test_a(): pass", path: text}.run(t, "pytest")
		if r.err == nil || !strings.Contains(r.err.Error(), "cut off") {
			t.Errorf("%s: got %v\n%s", path, r.err, r.log)
		}
	}
}

func TestPytestReportThatIsCutAnywhereIsAnError(t *testing.T) {
	const whole = `{"kind": "start", "id": "a.py::t"}` + "\n" + `{"kind": "passed", "id": "a.py::t"}` + "\n" + `{"kind": "end"}` + "\n"
	for n := range len(whole) + 1 {
		if _, err := (pytest{}).Read(Run{}, []gate.File{{Data: []byte(whole[:n])}}, nil); (err == nil) != (n == len(whole)) {
			t.Fatalf("%q: got %v", whole[:n], err)
		}
	}
}

func TestPytestDeclaresTheTestsOfWhatDidNotLoad(t *testing.T) {
	t.Parallel()
	tests := `import pytest, unittest
from app import add
def test_plain(): pass
def test_dropped(): pass
def test_by_keyword(): pass
def test_skips_itself(): pytest.skip()
@pytest.mark.slow
def test_slow(): pass
class Case(unittest.TestCase):
    def test_skipped_by_code(self): add()
`
	for _, conftest := range []string{"", "from app import add"} {
		project := pythonProject{"app.py": "", "tests/test_a.py": tests, "tests/conftest.py": conftest}
		const command = "python3 -m pytest -m 'not slow' -k 'not keyword' tests"
		before := project.run(t, command)
		if before.err != nil || len(before.Tests) != 1 || !before.Tests[0].LoadFailure {
			t.Fatalf("got %+v", before)
		}
		after := project.with("app.py", "import unittest\ndef add(): raise unittest.SkipTest").
			with("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--deselect tests/test_a.py::test_dropped'").run(t, command)
		declared, err := pytest{}.Declared(before.Tests[0], after.Report, project)
		if got := pytestOutcomes(declared); err != nil || got != "tests.test_a.test_dropped tests.test_a.test_plain ~tests.test_a.Case.test_skipped_by_code" {
			t.Errorf("got %q, %v\n%s", got, err, before.log)
		}
		if d := testreport.Compare(before.Report, after.Report); len(d.Absent) > 0 || pytestOutcomes(d.Fixed) != "tests.test_a.test_plain" {
			t.Errorf("got %+v", d)
		}
	}
}

func TestPytestPinsNoSourceOrManifest(t *testing.T) {
	pinned := glob.New(pytest{}.Usual().Paths)
	for path, want := range map[string]bool{
		"tests/data/a.json": true, "pkg/conftest.py": true, "pkg/test_a.py": true, "pytest.py": true, "_pytest_results.py": true,
		"pyproject.toml": false, "setup.cfg": false, "uv.lock": false, "django/test/client.py": false, "pkg/pytest.py": false,
	} {
		if pinned.Match(path) != want {
			t.Errorf("%s: pinned should be %v", path, want)
		}
	}
}
