package scaffold

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"gatekeeper/internal/git"
	"gatekeeper/internal/text"
)

// kind is a kind of project that a manifest gives away.
type kind struct {
	name      string
	manifests []string
	add       func(*project)
}

var (
	goKind     = kind{"Go", []string{"go.mod", "go.work"}, (*project).golang}
	rustKind   = kind{"Rust", []string{"Cargo.toml"}, (*project).rust}
	nodeKind   = kind{"Node", []string{"package.json"}, (*project).node}
	pythonKind = kind{"Python", []string{"pyproject.toml", "setup.py", "requirements.txt"}, (*project).python}
	cmakeKind  = kind{"CMake", []string{"CMakeLists.txt"}, (*project).cmake}
	makeKind   = kind{"Make", makefiles, (*project).make}
	kinds      = []kind{goKind, rustKind, nodeKind, pythonKind, cmakeKind}
)

// maxProjects is how many projects in subfolders one gate is given.
const maxProjects = 10

// addProjects adds the project in the gate file's folder, or else those in its
// subfolders. It returns what they are.
func (g *gateFile) addProjects() string {
	top := &project{gateFile: g, dir: ".", files: g.listFiles()}
	defer top.lookForContainers()
	subfolders := top.subprojects()
	if k, ok := top.kind(len(subfolders) > 0); ok {
		k.add(top)
		top.noteOthers(k, subfolders)
		return "a " + k.name + " project"
	}
	if len(subfolders) == 0 {
		top.runOn("debian:stable")
		top.check("test", `echo 'write the command that tests this project in gate.hcl'; exit 1`)
		top.note(`write your test command in its check "test"`)
		return "a project of no kind that it knows"
	}
	var added, covered, left []string
	for _, dir := range subfolders {
		p := top.below(dir)
		k, ok := p.kind(false)
		switch {
		case slices.Contains(covered, dir):
		case !ok || len(added) == maxProjects:
			left = append(left, dir)
		default:
			k.add(p)
			p.noteOthers(k, nil)
			added = append(added, "a "+k.name+" project in "+dir)
			for _, member := range p.members {
				covered = append(covered, path.Join(dir, member))
			}
		}
	}
	top.noteUntested(left)
	return strings.Join(added, ", ")
}

// kind says what the project in this very folder is. A manifest that comes
// with tests counts for more than one that may only install a formatter.
func (p *project) kind(hasSubprojects bool) (kind, bool) {
	makeTests := p.makeTarget() != ""
	for _, guess := range []struct {
		kind
		likely bool
	}{
		{goKind, p.has(goKind.manifests...)},
		{rustKind, p.has(rustKind.manifests...)},
		{nodeKind, p.has(nodeKind.manifests...) && p.nodeHasTests()},
		{pythonKind, p.has(pythonKind.manifests...) && len(p.pythonTests()) > 0},
		{cmakeKind, p.has(cmakeKind.manifests...) && (p.cmakeHasTests() || !makeTests)},
		{makeKind, makeTests && p.has(cSources...)},
		{pythonKind, !hasSubprojects && p.has(pythonKind.manifests...)},
		{nodeKind, !hasSubprojects && p.has(nodeKind.manifests...)},
		{pythonKind, !hasSubprojects && len(p.pythonTests()) > 0},
		{makeKind, !hasSubprojects && makeTests},
		{pythonKind, !hasSubprojects && p.has("*.py", "*/__init__.py", "tests/**/*.py", "src/*/*.py")},
	} {
		if guess.likely {
			return guess.kind, true
		}
	}
	return kind{}, false
}

// notAProject matches a folder whose manifests are samples, fixtures or other people's code.
var notAProject = regexp.MustCompile(`(?i)(^|/)([._][^/]*|node_modules|vendor|third[-_]?party|deps|testdata|tests?|fixtures?|examples?|samples?|demos?|docs?|templates?|bench\w*)(/|$)`)

// subprojects returns the folders below this one that have a manifest, each before those inside it.
func (p *project) subprojects() []string {
	var dirs []string
	for _, file := range p.files {
		dir, name := path.Split(file)
		isManifest := slices.ContainsFunc(kinds, func(k kind) bool { return slices.Contains(k.manifests, name) })
		if dir != "" && isManifest && !notAProject.MatchString(dir) {
			dirs = append(dirs, path.Clean(dir))
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// noteOthers names the projects beside and below this one that its steps do not test.
func (p *project) noteOthers(chosen kind, subfolders []string) {
	for _, k := range kinds {
		if found := p.find(k.manifests...); k.name != chosen.name && len(found) > 0 {
			p.note("%s was not used: add a setup and a tests block for it if it has tests of its own", found[0])
		}
	}
	p.noteUntested(slices.DeleteFunc(subfolders, func(dir string) bool { return slices.Contains(p.members, dir) }))
}

func (p *project) noteUntested(dirs []string) {
	if len(dirs) > 0 {
		p.note(`the gate has no steps for the projects in %s: "gatekeeper init FOLDER" writes a gate for one`, text.List(dirs))
	}
}

// listFiles returns the files that git tracks in the gate file's folder, because
// a room gets no others. Before the first commit it returns what is there.
func (g *gateFile) listFiles() []string {
	if out, _ := git.ReadOnly(g.folder).Run(g.ctx, "ls-files", "-z"); out != "" {
		return git.Records(out)
	}
	var files []string
	_ = fs.WalkDir(os.DirFS(g.folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".": // a folder that cannot be read holds no project
		case !entry.IsDir():
			files = append(files, name)
		case slices.Contains([]string{".git", ".venv", "node_modules", "target"}, entry.Name()):
			return fs.SkipDir
		}
		return nil
	})
	return files
}
