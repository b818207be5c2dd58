package scaffold

import (
	"cmp"
	"encoding/json"
	"path"
	"strings"
)

func (p *project) rust() {
	p.runOn("rust:1", "cargo", "rustc")
	p.keepInHome("CARGO_HOME", ".cargo")
	p.cargoHosts()
	p.lookForVersion("**/build.rs")
	if strings.Contains(p.read("Cargo.toml"), "[workspace") {
		p.coversFoldersWith("Cargo.toml")
	}
	// Cargo reads no manifest whose source files are missing.
	c := &cache{Key: []string{"Cargo.toml", "Cargo.lock"}, Paths: []string{"~/.cargo/registry", "~/.cargo/git"}, WholeCheckout: true}
	if p.firstWith(`dependencies(\.|\]\s*[^\s\[])`, p.find("**/Cargo.toml")) == "" { // there is nothing to download yet
		c = nil
	}
	p.setup("crates", "cargo fetch", c)
	const run = "cargo test --workspace --offline"
	if p.firstWith("#\\[[\\w:]*test\\b|//[/!] ```", p.find("**/*.rs")) == "" {
		p.testsByExitCode(run, "no tests were found")
	} else {
		p.tests("cargo", run)
	}
}

// coversFoldersWith records that the project's command tests each folder that has such a manifest.
func (p *project) coversFoldersWith(manifest string) {
	for _, file := range p.find("**/" + manifest) {
		p.members = append(p.members, path.Dir(file))
	}
}

// cargoHosts allows the hosts that the operator's cargo downloads from.
func (p *project) cargoHosts() {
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
		p.setup("mirror", "mkdir -p ~/.cargo && echo "+shellWord(settings)+" > ~/.cargo/config.toml", nil)
	} else {
		p.Hosts = appendNew(p.Hosts, "index.crates.io", "static.crates.io")
	}
	p.reachAfter(`source = "git\+`, p.read("Cargo.lock"))
}
