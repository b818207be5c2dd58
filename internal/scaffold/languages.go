package scaffold

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strings"

	"gatekeeper/internal/text"
)

func (p *project) golang() {
	p.runOn("golang:1", "go")
	p.keepInHome("GOPATH", "go")
	p.Checks = []command{{"build", "go build ./..."}, {"test", "go test ./..."}}
	if p.has("vendor/modules.txt") {
		return
	}
	p.Setups = append(p.Setups, command{"modules", "go mod download"})
	// GOTOOLCHAIN keeps the question from starting a download.
	settings := func(env ...string) (values struct{ GOPROXY, GOSUMDB string }, ok bool) {
		out, ok := p.ask(append(env, "GOTOOLCHAIN=local"), "go", "env", "-json", "GOPROXY", "GOSUMDB")
		return values, ok && json.Unmarshal([]byte(out), &values) == nil
	}
	own, ok := settings()
	if !ok {
		p.reachAnything("go")
		return
	}
	standard, _ := settings("GOENV=off", "GOPROXY=", "GOSUMDB=")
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
}

func (p *project) rust() {
	p.runOn("rust:1", "cargo", "rustc")
	p.keepInHome("CARGO_HOME", ".cargo")
	p.Checks = []command{{"test", "cargo test --workspace --offline"}}
	var config struct {
		Source map[string]struct {
			ReplaceWith string `json:"replace-with"`
			Registry    string
		}
		Registries map[string]struct{ Index string }
	}
	// Cargo shows its configuration only with unstable options on.
	out, _ := p.ask([]string{"RUSTC_BOOTSTRAP=1"}, "cargo", "-Zunstable-options", "config", "get", "--format=json")
	_ = json.Unmarshal([]byte(out), &config) // with no answer there is no mirror
	name := config.Source["crates-io"].ReplaceWith
	if mirror, ok := strings.CutPrefix(cmp.Or(config.Source[name].Registry, config.Registries[name].Index), "sparse+"); ok {
		settings := "[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = \"sparse+" + p.reach(mirror) + "\""
		p.Setups = append(p.Setups, command{"mirror", "mkdir -p ~/.cargo && echo " + shellWord(settings) + " > ~/.cargo/config.toml"})
	} else {
		p.Hosts = []string{"index.crates.io", "static.crates.io"}
	}
	p.Setups = append(p.Setups, command{"crates", "cargo fetch"})
}

func (p *project) node() {
	p.runOn("node:lts", "node", "npm")
	var manifest struct {
		Scripts        struct{ Build, Test string }
		PackageManager string
	}
	if err := json.Unmarshal([]byte(p.read("package.json")), &manifest); err != nil {
		p.notes = append(p.notes, "package.json does not parse: "+err.Error())
	}
	manager := func(name string) string {
		if version, ok := strings.CutPrefix(manifest.PackageManager, name+"@"); ok {
			version, _, _ = strings.Cut(version, "+")
			name += "@" + version
		}
		return "npx --yes " + shellWord(name) + " install --frozen-lockfile"
	}
	install := "npm install --no-audit --no-fund"
	switch {
	case p.has("package-lock.json", "npm-shrinkwrap.json"):
		install = "npm ci --no-audit --no-fund"
	case p.has("pnpm-lock.yaml"):
		install = manager("pnpm")
	case p.has("yarn.lock"):
		install = manager("yarn")
	}
	p.Setups = []command{{"packages", install}}
	if manifest.Scripts.Build != "" {
		p.Checks = append(p.Checks, command{"build", "npm run build"})
	}
	test := "npm test"
	if manifest.Scripts.Test == "" || strings.Contains(manifest.Scripts.Test, "no test specified") {
		test = "node --test"
		p.notes = append(p.notes, "package.json has no test script, so the check is node --test, which passes if it finds no test")
	}
	p.Checks = append(p.Checks, command{"test", test})
	p.Set["NO_UPDATE_NOTIFIER"] = "1"
	p.npmRegistry()
}

func (p *project) npmRegistry() {
	ask := func(env []string, flags ...string) (string, bool) {
		return p.ask(env, "npm", append([]string{"config", "get", "registry", "--no-update-notifier", "--logs-max=0"}, flags...)...)
	}
	own, ok := ask(nil, "--workspaces=false")
	if !ok {
		p.reachAnything("npm")
		return
	}
	standard, _ := ask([]string{"npm_config_registry=", "NPM_CONFIG_REGISTRY="},
		"--global", "--userconfig="+os.DevNull, "--globalconfig="+os.DevNull+"/none")
	if registry := p.reach(own); own != standard {
		p.Set["npm_config_registry"] = registry
	}
	for _, match := range regexp.MustCompile(`resolved"?:? +"(https?://[^/"@]+)/`).FindAllStringSubmatch(p.read("package-lock.json")+p.read("yarn.lock"), -1) {
		p.reach(match[1])
	}
}

func shellWord(s string) string {
	if regexp.MustCompile(`^[\w@./-]+$`).MatchString(s) {
		return s
	}
	return text.ShellQuote(s)
}
