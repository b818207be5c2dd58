package scaffold

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"gatekeeper/internal/text"
)

// goSettings is what "go env" says about downloads.
type goSettings struct{ GOPROXY, GOSUMDB, GOPRIVATE, GONOPROXY, GONOSUMDB string }

func (p *project) golang() {
	p.runOn("golang:1", "go")
	p.keepInHome("GOPATH", "go")
	p.members = p.goModules()
	var patterns []string
	for _, dir := range p.members {
		patterns = append(patterns, shellWord("./"+path.Join(dir, "...")))
	}
	packages := strings.Join(patterns, " ")
	key := []string{"go.mod", "go.sum"}
	if p.has("go.work") {
		key = append(key, "go.work", "go.work.sum")
	}
	if !p.has("vendor/modules.txt") {
		c := &cache{Key: key, Paths: []string{"~/go/pkg/mod"}}
		if !p.has("go.sum", "go.work") { // there is nothing to download yet
			c = nil
		}
		p.setup("modules", "go mod download", c)
		p.goHosts()
	}
	// With -e, code that does not compile yet is left for the tests to report.
	p.setup("compile", "go list -e -export -deps -test "+packages+" >/dev/null",
		&cache{Key: key, Paths: []string{"~/.cache/go-build"}, WholeCheckout: true})
	p.check("build", "go build "+packages)
	if p.firstWith(`(?m)^func (Test|Example|Fuzz)`, p.find("**/*_test.go")) == "" {
		p.testsByExitCode("go test "+packages, "no tests were found")
	} else {
		p.tests("go", "go test "+packages)
	}
}

// goModules returns the folders of the workspace's modules, or else the project's own.
func (p *project) goModules() []string {
	work, err := modfile.ParseWork("go.work", []byte(p.read("go.work")), nil)
	if err != nil {
		p.note("%v", err)
	}
	if err != nil || len(work.Use) == 0 {
		return []string{"."}
	}
	var dirs []string
	for _, use := range work.Use {
		dirs = append(dirs, path.Clean(use.Path))
	}
	return dirs
}

func (p *project) askGo(env ...string) (settings goSettings, ok bool) {
	// GOTOOLCHAIN keeps the question from starting a download.
	out, ok := p.ask(append(env, "GOTOOLCHAIN=local"), "go", "env", "-json", "GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB")
	return settings, ok && json.Unmarshal([]byte(out), &settings) == nil
}

// goHosts allows the hosts that the operator's go downloads from.
func (p *project) goHosts() {
	own, ok := p.askGo()
	if !ok {
		p.reachAnything("go")
		return
	}
	standard, _ := p.askGo("GOENV=off", "GOPROXY=", "GOSUMDB=")
	if proxies := regexp.MustCompile(`[^,|]+`).ReplaceAllStringFunc(own.GOPROXY, p.reach); own.GOPROXY != standard.GOPROXY {
		p.Set["GOPROXY"] = proxies
	}
	// GOSUMDB is "off", or name[+key] and perhaps a URL.
	sums := strings.Fields(own.GOSUMDB)
	if len(sums) > 1 {
		sums[1] = p.reach(sums[1])
	} else if name, _, _ := strings.Cut(own.GOSUMDB, "+"); name != "off" {
		p.reach("https://" + name)
	}
	if own.GOSUMDB != standard.GOSUMDB {
		p.Set["GOSUMDB"] = strings.Join(sums, " ")
	}
	p.goPrivateModules(own)
}

// goPrivateModules keeps the names of private modules from the public proxy and
// checksum database, as the operator's go does.
func (p *project) goPrivateModules(own goSettings) {
	if own.GOPRIVATE != "" {
		p.Set["GOPRIVATE"] = own.GOPRIVATE
	}
	if own.GONOPROXY != own.GOPRIVATE {
		p.Set["GONOPROXY"] = own.GONOPROXY
	}
	if own.GONOSUMDB != own.GOPRIVATE {
		p.Set["GONOSUMDB"] = own.GONOSUMDB
	}
	var private []string
	for _, dir := range p.members {
		name := path.Join(dir, "go.mod")
		manifest, err := modfile.ParseLax(name, []byte(p.read(name)), nil)
		if err != nil {
			p.note("%v", err)
			continue
		}
		for _, required := range manifest.Require {
			if module.MatchPrefixPatterns(own.GONOPROXY, required.Mod.Path) {
				p.reach("https://" + required.Mod.Path)
				private = appendNew(private, required.Mod.Path)
			}
		}
	}
	if len(private) > 0 {
		p.note(`a room has none of your git credentials: if these private modules need a token, list it in the secrets of the setup %q and give it to git there: %s`,
			p.named("modules"), text.List(private))
	}
}
