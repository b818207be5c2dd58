package scaffold

import (
	"path"
	"slices"
	"strings"
)

func (p *project) python() {
	p.runOn("python:3", "python3")
	p.lookForVersion("pyproject.toml", "setup.py", "setup.cfg")
	tests := p.pythonTests()
	needsPytest := p.needsPytest(tests)
	python := "python3"
	if p.installPython(needsPytest) {
		python = "source " + p.venv() + "/bin/activate && python"
	}
	switch {
	case len(tests) == 0:
		p.testsByExitCode(python+" -m compileall -q .", "no tests were found")
	case needsPytest:
		p.tests("pytest", python+" -m pytest -q")
	default:
		dir := path.Dir(tests[0])
		discover := " -m unittest discover -s " + shellWord(dir)
		if slices.Contains(p.files, path.Join(dir, "__init__.py")) {
			discover = " -m unittest discover -t . -s " + shellWord(dir)
		}
		p.testsByExitCode(python+discover, "the tests use unittest, which gatekeeper can only judge when pytest runs them")
	}
}

func (p *project) pythonTests() []string {
	tests := p.find("**/test_*.py", "**/*_test.py", "**/tests.py", "test.py")
	return slices.DeleteFunc(tests, func(name string) bool { return name[0] == '.' })
}

// needsPytest reports whether the project uses pytest, or has tests that
// unittest would not find.
func (p *project) needsPytest(tests []string) bool {
	if len(tests) == 0 {
		return false
	}
	settings := p.find(append(requirementFiles, "pyproject.toml", "setup.cfg", "tox.ini")...)
	if p.has("**/conftest.py", "pytest.ini") || p.firstWith("pytest", append(settings, tests...)) != "" {
		return true
	}
	return slices.ContainsFunc(tests, func(name string) bool {
		return path.Dir(name) != path.Dir(tests[0]) || !strings.HasPrefix(path.Base(name), "test") || !strings.Contains(p.read(name), "TestCase")
	})
}
