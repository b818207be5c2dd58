package scaffold

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

var requirementFiles = []string{
	"requirements.txt", "requirements[-_]dev.txt", "requirements[-_]test*.txt", "dev[-_]requirements.txt", "test[-_]requirements.txt",
	"requirements/dev.txt", "requirements/test*.txt", "tests/requirements.txt",
}

// pyproject is what is read of pyproject.toml.
type pyproject struct {
	BuildSystem *struct{} `toml:"build-system"`
	Project     struct {
		Dependencies []string
		Extras       map[string][]string `toml:"optional-dependencies"`
	}
	Groups map[string]toml.Primitive `toml:"dependency-groups"`
	Tool   struct {
		Poetry *struct{ Group map[string]struct{} }
		UV     struct{ Workspace *struct{} }
	}
}

// forTests returns the name of the extra or group that the tests need, or nothing.
func forTests[T any](named map[string]T) string {
	for _, name := range []string{"test", "tests", "testing", "dev"} {
		if _, ok := named[name]; ok {
			return name
		}
	}
	return ""
}

// flag returns a command's option with a space before it, or nothing if it has no value.
func flag(name, value string) string {
	if value == "" {
		return ""
	}
	return " " + name + " " + value
}

// venv is in the home folder, whose path is the same in every room.
func (p *project) venv() string { return "~/" + p.named("venv") }

// installPython adds the setups that fill a virtual environment. It reports
// whether there is anything to install.
func (p *project) installPython(needsPytest bool) bool {
	var manifest pyproject
	if _, err := toml.Decode(p.read("pyproject.toml"), &manifest); err != nil {
		p.note("pyproject.toml does not parse: %v", err)
	}
	if manifest.BuildSystem == nil && !p.has("setup.py") && p.has("src/*.py", "src/*/*.py") {
		p.Set["PYTHONPATH"] = "src"
	}
	for _, file := range p.find("Pipfile", "pdm.lock", "environment.yml", "environment.yaml") {
		p.note("%s was not used: change the setup if the tests need what it lists", file)
	}
	switch {
	case p.has("uv.lock"):
		p.installWithUv(manifest, needsPytest)
	case p.has("poetry.lock") || manifest.Tool.Poetry != nil:
		p.installWithPoetry(manifest, needsPytest)
	case !p.installWithPip(manifest, needsPytest):
		return false
	}
	if _, ok := p.ask(nil, "python3", "-I", "-c", "import ensurepip"); !ok && !p.docker {
		p.Packages = appendNew(p.Packages, "python3-venv")
	}
	p.pythonHosts()
	return true
}

// pythonTool returns the commands that install uv or Poetry, apart from the project's packages.
func pythonTool(name string) string {
	return "python3 -m venv ~/" + name + " && ~/" + name + "/bin/pip install " + name
}

// lockedCache returns the cache of a setup that installs from a lock file, unless
// that names a folder or file of the checkout.
func (p *project) lockedCache(tool, localSource string) *cache {
	if p.firstWith(localSource, []string{tool + ".lock"}) != "" {
		p.noteLocalPackages()
		return nil
	}
	return &cache{Key: []string{"pyproject.toml", tool + ".lock", tool + ".toml"}, Paths: []string{p.venv(), "~/" + tool}}
}

func (p *project) installWithUv(manifest pyproject, needsPytest bool) {
	if manifest.Tool.UV.Workspace != nil {
		p.coversFoldersWith("pyproject.toml")
	}
	// Without --python, uv would download the Python that .python-version names.
	sync := "UV_PROJECT_ENVIRONMENT=" + p.venv() + " ~/uv/bin/uv sync --frozen --python python3 --all-packages" +
		flag("--extra", forTests(manifest.Project.Extras)) + flag("--group", forTests(manifest.Groups))
	p.setup("packages", pythonTool("uv")+" && "+sync+" --no-install-workspace", p.lockedCache("uv", `(path|directory) = "|editable = "[^.]|editable = "\.\.`))
	if needsPytest && !strings.Contains(p.read("uv.lock"), `name = "pytest"`) {
		sync += " && ~/uv/bin/pip --python " + p.venv() + " install pytest"
	}
	p.setup("project", sync, nil)
	p.reachAfter(`(url|registry|git) = "`, p.read("uv.lock"))
}

func (p *project) installWithPoetry(manifest pyproject, needsPytest bool) {
	install := "source " + p.venv() + "/bin/activate && ~/poetry/bin/poetry install --no-interaction" + flag("--extras", forTests(manifest.Project.Extras))
	if manifest.Tool.Poetry != nil {
		install += flag("--with", forTests(manifest.Tool.Poetry.Group))
	}
	p.setup("packages", pythonTool("poetry")+" && python3 -m venv "+p.venv()+" && "+install+" --no-root", p.lockedCache("poetry", `type = "(directory|file)"`))
	if needsPytest && !strings.Contains(p.read("poetry.lock"), `name = "pytest"`) {
		install += " && pip install pytest"
	}
	p.setup("project", install, nil)
	p.reachAfter(`(?m)^(url|git) = "`, p.read("poetry.lock")+"\n"+p.read("pyproject.toml"))
}

func (p *project) installWithPip(manifest pyproject, needsPytest bool) bool {
	pip := p.venv() + "/bin/pip install"
	commands := []string{"python3 -m venv " + p.venv()}
	var wanted string
	files := p.find(requirementFiles...)
	for _, name := range files {
		if strings.TrimSpace(p.read(name)) != "" {
			wanted += flag("-r", shellWord(name))
		}
		p.reachAfter(`(index-url|find-links|-i|-f|git\+)[ =]*`, p.read(name))
	}
	if group := forTests(manifest.Groups); group != "" {
		commands = append(commands, pip+" 'pip>=25.1'") // the first to have --group
		wanted += flag("--group", group)
	}
	installable := p.has("setup.py") || manifest.BuildSystem != nil
	extra := forTests(manifest.Project.Extras)
	if !installable && len(manifest.Project.Dependencies)+len(manifest.Project.Extras[extra]) > 0 {
		// An application with no build system cannot itself be installed.
		wanted += ` -r <(python3 -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*p.get("dependencies", []),`
		if extra != "" {
			wanted += ` *p["optional-dependencies"]["` + extra + `"],`
		}
		wanted += ` sep="\n")')`
	}
	if needsPytest {
		wanted += " pytest"
	}
	if wanted == "" && !installable {
		return false
	}
	if wanted != "" {
		commands = append(commands, pip+wanted)
	}
	var c *cache
	if p.firstWith(`(?m)^\s*(-e|--editable|\.|file:)`, files) == "" { // no line names a folder of the checkout
		key := []string{"pyproject.toml", "*requirements*", "*constraints*"}
		c = &cache{Key: key, Paths: []string{p.venv()}}
	} else {
		p.noteLocalPackages()
	}
	p.setup("packages", strings.Join(commands, " && "), c)
	switch {
	case installable && extra != "":
		p.setup("project", pip+" -e '.["+extra+"]'", nil)
	case installable:
		p.setup("project", pip+" -e .", nil)
	}
	return true
}

// pythonHosts allows the index that the operator's pip downloads from.
func (p *project) pythonHosts() {
	setting := func(name string) string {
		value, _ := p.ask(nil, "python3", "-I", "-m", "pip", "config", "get", "global."+name)
		return value
	}
	p.Set["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"
	if index := cmp.Or(os.Getenv("PIP_INDEX_URL"), setting("index-url")); index != "" {
		p.Set["PIP_INDEX_URL"] = p.reach(index)
		if p.has("uv.lock") {
			p.Set["UV_DEFAULT_INDEX"] = p.Set["PIP_INDEX_URL"]
		}
	}
	// Poetry does not follow pip's settings.
	if p.Set["PIP_INDEX_URL"] == "" || strings.Contains(p.read("pyproject.toml"), "poetry") {
		p.reach("https://pypi.org")
	}
	if slices.Contains(p.Hosts, "pypi.org") {
		p.reach("https://files.pythonhosted.org")
	}
	p.trust("PIP_CERT", setting("cert"))
}
