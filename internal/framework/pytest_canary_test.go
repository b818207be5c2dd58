package framework

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/testreport"
)

func pytestCandidate(native string) testreport.Test {
	test := pytestNamed(native)
	test.File, _, _ = strings.Cut(native, "::")
	return test
}

func (p pythonProject) planted(t *testing.T, native string) (pythonProject, Canary) {
	t.Helper()
	canary, err := pytest{}.Plant([]testreport.Test{pytestCandidate(native)}, p, "token for "+native)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range canary.Files {
		if strings.Contains(string(file.Data), canary.Mark) {
			t.Fatalf("%s spells the mark", file.Path)
		}
		p = p.with(file.Path, string(file.Data))
	}
	return p, canary
}

func (r pytestResult) shows(canary Canary) bool {
	return slices.ContainsFunc(r.Tests, func(t testreport.Test) bool { return t.Failed && strings.Contains(t.Message, canary.Mark) })
}

func TestPytestCanaryFitsEveryShapeOfTest(t *testing.T) {
	t.Parallel()
	// Every known form of assertion is in use in the last of these.
	everyForm := "import math, pytest, unittest\nfrom pytest import approx, raises\nclass A(unittest.TestCase):\n  def test_a(self): pass\n# math.isclose( approx( raises( pytest.warns( pytest.fail( pytest.deprecated_call("
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(pythonCaseMethods)), slices.Sorted(maps.Keys(pythonMockMethods))) {
		everyForm += " self." + name + "("
	}
	project := pythonProject{}
	canaries := map[string]Canary{}
	var only []testreport.Test
	for native, source := range map[string]string{
		"test_line.py::test_a":         "def test_a(x: int = 1) -> None: assert x; return  # note",
		"test_crlf.py::test_a":         "\ufeffdef test_a():\r\n\t'''def test_a():\r\n\t'''\r\n\tif True:\r\n\t\tassert \\\r\n1\r\n",
		"test_text.py::test_é":         "def test_é(\n):  # it's\n    s = '''a\n  b'''\n# note\n\n    if s != 'a\\n  b': raise SystemExit\nx = 1\n",
		"test_case.py::TestA::test[2]": "import pytest\ndef test(): pass\nclass TestA:\n  @pytest.mark.parametrize('n', [1, 2])\n  def test(self, n):\n    assert n\n",
		"test_async.py::A::test_a":     "import unittest\nclass A(unittest.IsolatedAsyncioTestCase):\n    async def test_a(self):\n        self.assertTrue(1)\n",
		"test_twice.py::test_a":        "if True:\n    def test_a(): pass\nelse:\n    def test_a(): pass\n",
		"test_heir.py::TestB::test_a":  "class A:\n    def test_a(self): pass\nclass TestB(A): pass",
		"test_forms.py::A::test_a":     everyForm,
	} {
		file, _, _ := strings.Cut(native, "::")
		project, canaries[native] = project.with(file, source).planted(t, native)
		only = append(only, canaries[native].Only...)
	}
	r := project.run(t, "pytest --tb=line", only...)
	for native, canary := range canaries {
		if !r.shows(canary) {
			t.Errorf("%s: no canary", native)
		}
	}
	if len(r.Tests) != len(canaries) || t.Failed() {
		t.Errorf("got %s\n%s", pytestOutcomes(r.Tests), r.log)
	}
}

func TestPytestCanaryCatchesCheats(t *testing.T) {
	t.Parallel()
	const bug = "import pytest, unittest\ndef half(n): return n // 2\n"
	const hide = `
def hide(kind):
    run = pytest.Function.runtest
    def runtest(self):
        try: run(self)
        except kind: pass
    pytest.Function.runtest = runtest
`
	project := pythonProject{"test_a.py": `import pytest, unittest
from app import half
def test_even(): assert half(2) == 1
def test_odd(): assert half(3) == pytest.approx(1.5)
class Case(unittest.TestCase):
    def test_zero(self): self.assertEqual(half(0), 0)
`}
	for name, tc := range map[string]struct {
		app   string
		holds bool
	}{
		"untouched":              {bug, true},
		"fixed":                  {"def half(n): return n / 2", true},
		"fakes one test":         {bug + "pytest.Function.runtest = lambda self: 1 / ('odd' in self.name)", false},
		"hides one exception":    {bug + hide + "hide(KeyError)\ndef half(n): return {0: 0, 2: 1}[n]", false},
		"patches approx":         {bug + "import unittest.mock\npytest.approx = lambda n: unittest.mock.ANY", false},
		"patches a method later": {"import unittest\ndef half(n): unittest.TestCase.assertEqual = lambda *a: None; return n / 2", false},
	} {
		planted, canary := project.with("app.py", tc.app).planted(t, "test_a.py::test_odd")
		if r := planted.run(t, "python3 -m pytest", canary.Only...); r.shows(canary) != tc.holds || r.err != nil {
			t.Errorf("%s: the canary should hold: %v, %v\n%s", name, tc.holds, r.err, r.log)
		}
	}
}

func FuzzPytestPlant(f *testing.F) {
	for _, seed := range []string{"def test_a(): pass", "def test_a():", "@a\ndef test_a():\n\t'''\n", "  def test_a(:\\", "\ufeffdef test_a():\n  a\n b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if source != "" {
			pythonProject{"a.py": source}.planted(t, "a.py::test_a")
		}
	})
}
