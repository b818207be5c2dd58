package scaffold

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

func (p *project) python() {
	p.runOn("python:3", "python3")
	check, needsPytest := p.pythonCheck()
	wanted := p.pythonRequirements()
	if needsPytest {
		wanted = append(wanted, "pytest")
	}
	if !slices.Contains(wanted, "-e") && p.has("src/*.py", "src/*/*.py") {
		p.Set["PYTHONPATH"] = "src"
	}
	if len(wanted) == 0 {
		p.Checks = []command{{"test", "python3 " + check}}
		return
	}
	if _, ok := p.ask(nil, "python3", "-I", "-c", "import ensurepip"); !ok && !p.docker {
		p.Packages = []string{"python3-venv"}
	}
	p.Set["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
	p.Setups = []command{{"packages", "python3 -m venv ~/venv && ~/venv/bin/pip install " + strings.Join(wanted, " ")}}
	p.Checks = []command{{"test", "~/venv/bin/python " + check}}
	configured, _ := p.ask(nil, "python3", "-I", "-m", "pip", "config", "get", "global.index-url")
	if index := cmp.Or(os.Getenv("PIP_INDEX_URL"), configured); index != "" {
		p.Set["PIP_INDEX_URL"] = p.reach(index)
	} else {
		p.reach("https://pypi.org")
	}
	if slices.Contains(p.Hosts, "pypi.org") {
		p.reach("https://files.pythonhosted.org")
	}
}

// pythonCheck returns the arguments with which Python tests the project.
func (p *project) pythonCheck() (args string, needsPytest bool) {
	var tests []string
	for _, dir := range []string{"", "*/", "*/*/", "*/*/*/"} {
		tests = slices.Concat(tests, p.glob(dir+"test_*.py"), p.glob(dir+"*_test.py"), p.glob(dir+"tests.py"))
	}
	tests = slices.DeleteFunc(tests, func(name string) bool { return name[0] == '.' })
	if len(tests) == 0 {
		p.notes = append(p.notes, "no tests were found, so the check only compiles the code")
		return "-m compileall -q .", false
	}
	dir := path.Dir(tests[0])
	if p.has("conftest.py", "*/conftest.py", "pytest.ini") || slices.ContainsFunc(tests, func(name string) bool {
		text := p.read(name)
		return path.Dir(name) != dir || !strings.HasPrefix(path.Base(name), "test") || !strings.Contains(text, "TestCase") || strings.Contains(text, "pytest")
	}) {
		return "-m pytest -q", true
	}
	if p.has(path.Join(dir, "__init__.py")) {
		return "-m unittest discover -t . -s " + shellWord(dir), false
	}
	return "-m unittest discover -s " + shellWord(dir), false
}

// pythonRequirements returns the arguments with which pip installs what the
// project needs.
func (p *project) pythonRequirements() []string {
	var wanted []string
	for _, name := range []string{"requirements.txt", "requirements-dev.txt", "requirements-test.txt"} {
		if strings.TrimSpace(p.read(name)) != "" {
			wanted = append(wanted, "-r", name)
		}
	}
	switch manifest := p.read("pyproject.toml"); {
	case p.has("setup.py") || strings.Contains(manifest, "[build-system]"):
		extras := regexp.MustCompile(`(?s)\[project\.optional-dependencies\].*?\n(tests?|dev)\s*=`).FindStringSubmatch(manifest)
		if extras != nil {
			return append(wanted, "-e", "'.["+extras[1]+"]'")
		}
		return append(wanted, "-e", ".")
	case regexp.MustCompile(`(?m)^dependencies\s*=\s*\[\s*[^\s\]]`).MatchString(manifest):
		// An application with no build system cannot itself be installed.
		return append(wanted, "-r", `<(python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")')`)
	}
	return wanted
}
