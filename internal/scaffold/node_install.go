package scaffold

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// packageManager is npm, pnpm or Yarn.
type packageManager struct {
	name            string
	npmPackage      string // what installs it, unless it is npm
	install         string
	withoutScripts  string // the option that makes install only download and unpack
	downloads       string // where it keeps what it has downloaded
	key             []string
	inEachWorkspace string // goes before a script's name
	registryEnv     string // the variable that names its registry, if it does not follow npm's
}

const npmInEachWorkspace = "npm run --workspaces --if-present "

// packageManager goes by the manifest's packageManager, and else by the lock file.
func (p *project) packageManager(manifest packageJSON) packageManager {
	name, version, _ := strings.Cut(manifest.PackageManager, "@")
	version, _, _ = strings.Cut(version, "+")
	npmLock := p.find("package-lock.json", "npm-shrinkwrap.json")
	unnamed := name == "" && len(npmLock) == 0
	switch {
	case name == "pnpm" || unnamed && p.has("pnpm-lock.yaml", "pnpm-workspace.yaml"):
		return p.pnpm(version)
	case name == "yarn" || unnamed && p.has("yarn.lock"):
		return p.yarn(version)
	case name == "bun" || p.has("bun.lock", "bun.lockb"):
		p.note("the gate installs with npm, not Bun: change the setup if the tests need Bun")
	}
	npm := packageManager{
		name: "npm", install: "npm install --no-audit --no-fund", withoutScripts: "--ignore-scripts", downloads: "~/.npm",
		key: npmLock, inEachWorkspace: npmInEachWorkspace,
	}
	if len(npmLock) > 0 {
		npm.install = "npm ci --no-audit --no-fund"
	}
	return npm
}

// lockVersion returns the number that follows an expression in a lock file.
func (p *project) lockVersion(file, before string) string {
	if match := regexp.MustCompile(before + `['"]?([\d.]+)`).FindStringSubmatch(p.read(file)); match != nil {
		return match[1]
	}
	return ""
}

func (p *project) pnpm(version string) packageManager {
	writtenBy := map[string]string{"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8"}
	version = cmp.Or(version, writtenBy[p.lockVersion("pnpm-lock.yaml", "lockfileVersion: ")], "10")
	// Left to itself, pnpm would put its store in the checkout.
	install := "pnpm install --store-dir ~/.pnpm-store"
	if p.has("pnpm-lock.yaml") {
		install += " --frozen-lockfile"
	}
	return packageManager{
		name: "pnpm", npmPackage: "pnpm@" + version, install: install, withoutScripts: "--ignore-scripts", downloads: "~/.pnpm-store",
		key: []string{"pnpm-lock.yaml"}, inEachWorkspace: "pnpm --recursive run ",
	}
}

func (p *project) yarn(version string) packageManager {
	lockVersion := p.lockVersion("yarn.lock", `__metadata:\s+version: `)
	if strings.HasPrefix(version, "1.") || version == "" && lockVersion == "" {
		return packageManager{
			name: "yarn", npmPackage: "yarn@" + cmp.Or(version, "1"), install: "yarn install --frozen-lockfile", withoutScripts: "--ignore-scripts",
			downloads: "~/.cache/yarn", key: []string{"yarn.lock"}, inEachWorkspace: npmInEachWorkspace, registryEnv: "YARN_REGISTRY",
		}
	}
	writtenBy := map[string]string{"4": "2", "5": "3", "6": "3"}
	yarn := packageManager{
		name: "yarn", npmPackage: "@yarnpkg/cli-dist@" + cmp.Or(version, writtenBy[lockVersion], "4"),
		// From version 2 on, Yarn ignores the usual proxy variables.
		install:        "YARN_HTTP_PROXY=$HTTP_PROXY YARN_HTTPS_PROXY=$HTTPS_PROXY yarn install --immutable",
		withoutScripts: "--mode=skip-build", downloads: "~/.yarn",
		key: []string{"yarn.lock"}, inEachWorkspace: "yarn workspaces foreach --all --topological run ", registryEnv: "YARN_NPM_REGISTRY_SERVER",
	}
	p.Set["YARN_ENABLE_TELEMETRY"] = "0"
	settings := p.read(".yarnrc.yml")
	if strings.Contains(settings, "yarnPath:") { // Yarn 1 hands over to the committed one
		yarn.npmPackage = "yarn@1"
	}
	if strings.Contains("\n"+settings, "\nnpmRegistryServer:") {
		yarn.registryEnv = ""
	}
	return yarn
}

// installNode adds the setups that install the package manager and the packages.
func (p *project) installNode(manager packageManager, manifests []packageJSON) {
	key := append([]string{"package.json"}, manager.key...)
	key = append(key, p.find(".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml", ".pnpmfile.*")...)
	for _, folder := range []string{".yarn/", "patches/"} {
		if p.has(folder + "**") {
			key = append(key, folder)
		}
	}
	installManager := ""
	downloads := []string{manager.downloads}
	if manager.npmPackage != "" {
		// ~/.local/bin is on the PATH of every command, so scripts can call it too.
		installManager = "npm install --global --prefix ~/.local " + shellWord(manager.npmPackage) + " && "
		downloads = append(downloads, "~/.local")
	}

	// A setup with a cache sees only the files of its key.
	manifestFiles := []string{"package.json"}
	for _, dir := range p.members {
		manifestFiles = append(manifestFiles, dir+"/package.json")
	}
	hasLocalPackages := p.firstWith(`:\s*"(file:|link:|portal:)|"(devD|d)ependencies"\s*:\s*\{[^}]*:\s*"\.\.?/`, manifestFiles) != ""
	runsOwnCode := p.has("binding.gyp") || slices.ContainsFunc(manifests, func(m packageJSON) bool {
		return cmp.Or(m.Scripts["preinstall"], m.Scripts["install"], m.Scripts["postinstall"], m.Scripts["prepublish"], m.Scripts["prepare"]) != ""
	})
	nothingToDownload := manager.name == "npm" && p.firstWith(`ependencies"\s*:\s*\{\s*"`, manifestFiles) == ""
	switch {
	case hasLocalPackages:
		p.noteLocalPackages()
		p.setup("packages", installManager+manager.install, nil)
	case nothingToDownload:
		p.setup("packages", installManager+manager.install, nil)
	case manager.name == "npm" && !runsOwnCode && len(p.members) == 0:
		// A patch that adds one of these changes what npm installs.
		for _, name := range []string{"package-lock.json", "npm-shrinkwrap.json", ".npmrc", "binding.gyp"} {
			if !slices.Contains(key, name) {
				key = append(key, name)
			}
		}
		p.setup("packages", manager.install, &cache{Key: key, Paths: []string{"node_modules"}})
	default:
		// This node_modules would depend on the project's code or on the room's path, so only the downloads are shared.
		p.setup("download", installManager+manager.install+" "+manager.withoutScripts, &cache{Key: key, Paths: downloads})
		if manager.name == "npm" {
			manager.install += " --prefer-offline"
		}
		p.setup("packages", manager.install, nil)
	}
}

func (p *project) noteLocalPackages() {
	p.note("the packages have no cache, because one of them is in the checkout, where a patch could change it")
}

// askNpm returns those of npm's settings that are text. It never shows a token.
func (p *project) askNpm(env []string, flags ...string) (map[string]string, bool) {
	out, ok := p.ask(env, "npm", append([]string{"config", "list", "--json", "--no-update-notifier", "--logs-max=0"}, flags...)...)
	var all map[string]json.RawMessage
	if !ok || json.Unmarshal([]byte(out), &all) != nil {
		return nil, false
	}
	settings := map[string]string{}
	for name, raw := range all {
		var value string
		if json.Unmarshal(raw, &value) == nil {
			settings[name] = value
		}
	}
	return settings, true
}

// npmRegistries allows the hosts that the operator's npm and the project's own files download from.
func (p *project) npmRegistries(manager packageManager) {
	p.Set["npm_config_update_notifier"] = "false"
	locks := p.read("package-lock.json") + p.read("npm-shrinkwrap.json") + p.read("yarn.lock") + p.read("pnpm-lock.yaml")
	projectSettings := p.read(".npmrc") + "\n" + p.read(".yarnrc") + "\n" + p.read(".yarnrc.yml")
	if own, ok := p.askNpm(nil, "--workspaces=false"); ok {
		standard, _ := p.askNpm([]string{"npm_config_registry=", "NPM_CONFIG_REGISTRY="},
			"--global", "--userconfig="+os.DevNull, "--globalconfig="+os.DevNull+"/none")
		registry := p.reach(own["registry"])
		if own["registry"] != standard["registry"] {
			p.Set["npm_config_registry"] = registry
		}
		if manager.registryEnv != "" {
			p.Set[manager.registryEnv] = strings.TrimSuffix(registry, "/")
		}
		p.scopedRegistries(own, locks+p.read("package.json"))
		p.trust("NODE_EXTRA_CA_CERTS", own["cafile"])
	} else {
		p.reachAnything("npm")
	}
	p.reachAfter(`(resolved"?:? +"(git\+)?|tarball: |resolution: "[^"\n]*?@(git\+)?)`, locks)
	if regexp.MustCompile(`"(github:|git\+ssh://git@github\.com/)`).MatchString(locks + p.read("package.json")) {
		p.reach("https://github.com")
	}
	p.reachAfter(`(?m)^[^#;\n]*(registry"?|RegistryServer)[ =:"']+`, projectSettings)
	for _, match := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(projectSettings, -1) {
		p.note("the package manager's settings use %[1]s: if downloads need it, add secrets = [%[1]q] to the setups", match[1])
	}
}

// scopedRegistries gives the room the operator's registry for each scope that the project uses.
func (p *project) scopedRegistries(settings map[string]string, dependencies string) {
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		scope, ok := strings.CutSuffix(name, ":registry")
		if !ok || !strings.Contains(dependencies, scope+"/") {
			continue
		}
		registry := p.reach(settings[name])
		if !strings.Contains(p.read(".npmrc"), name) {
			missing = append(missing, shellWord(name+"="+registry))
		}
		p.note("%s comes from %s: if that needs a token, list it in the secrets of the setups, and name it in .npmrc", scope, registry)
	}
	if len(missing) > 0 {
		p.setup("registries", `printf '%s\n' `+strings.Join(missing, " ")+" >> ~/.npmrc", nil)
	}
}
