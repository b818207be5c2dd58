package scaffold

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// packageJSON is what is read of package.json.
type packageJSON struct {
	Name           string
	Scripts        map[string]string
	PackageManager string
	Workspaces     workspaces
}

// workspaces are globs of folders. package.json has a list, or an object that holds one.
type workspaces struct{ Packages []string }

func (w *workspaces) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &w.Packages) == nil {
		return nil
	}
	type object workspaces
	return json.Unmarshal(data, (*object)(w))
}

func (m packageJSON) hasTestScript() bool {
	return m.Scripts["test"] != "" && !strings.Contains(m.Scripts["test"], "no test specified")
}

func (p *project) packageJSON(dir string) (manifest packageJSON) {
	name := path.Join(dir, "package.json")
	if err := json.Unmarshal([]byte(p.read(name)), &manifest); err != nil {
		p.note("%s does not parse: %v", name, err)
	}
	return manifest
}

// nodeWorkspaces returns the folders of the workspace's packages.
func (p *project) nodeWorkspaces() []string {
	var pnpm workspaces
	if err := yaml.Unmarshal([]byte(p.read("pnpm-workspace.yaml")), &pnpm); err != nil {
		p.note("pnpm-workspace.yaml does not parse: %v", err)
	}
	var patterns, dirs []string
	for _, pattern := range append(p.packageJSON(".").Workspaces.Packages, pnpm.Packages...) {
		patterns = append(patterns, path.Join(pattern, "package.json"))
	}
	for _, file := range p.find(patterns...) {
		if dir := path.Dir(file); dir != "." {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (p *project) nodeHasTests() bool {
	return p.packageJSON(".").hasTestScript() || len(p.nodeWorkspaces()) > 0
}

func (p *project) node() {
	p.runOn("node:lts", "node", "npm")
	p.lookForVersion("package.json")
	p.members = p.nodeWorkspaces()
	manifest := p.packageJSON(".")
	var members []packageJSON
	for _, dir := range p.members {
		members = append(members, p.packageJSON(dir))
	}
	manager := p.packageManager(manifest)
	p.npmRegistries(manager)
	p.installNode(manager, append(members, manifest))

	run := manager.name + " test"
	var scripts scriptText
	switch {
	case manifest.hasTestScript():
		scripts = expandScripts([]packageJSON{manifest}, members)
	case slices.ContainsFunc(members, packageJSON.hasTestScript):
		run = manager.inEachWorkspace + "test"
		scripts = expandScripts(members, nil)
	default:
		run = p.usualNodeCommand()
		scripts = scriptText{commands: run}
	}
	if regexp.MustCompile(`\bmake\b`).MatchString(scripts.commands) {
		scripts.commands += "\n" + p.makefile()
	}

	build := ""
	if manifest.Scripts["build"] != "" {
		build = manager.name + " run build"
	} else if slices.ContainsFunc(members, func(m packageJSON) bool { return m.Scripts["build"] != "" }) {
		build = manager.inEachWorkspace + "build"
	}
	switch {
	case build == "" || slices.Contains(scripts.names, "build"):
	case len(members) > 0 || p.testsNeedBuild(manifest, scripts.commands):
		// An earlier check would not run in the room that tests the untouched commit.
		run = build + " && " + run
	default:
		p.check("build", build)
	}
	if framework, whyNot := p.nodeFramework(scripts.commands); framework == "" {
		p.testsByExitCode(run, whyNot)
	} else {
		p.tests(framework, run)
	}
}
