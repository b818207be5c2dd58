package preset

import "fmt"

// Tool is a program that an agent needs beside its own package. The host's is
// used if it has one.
type Tool struct {
	Present string // bash that succeeds if the host has it
	Package string // the distribution's package, if that would do
	Install string // bash that adds it to the agent's folder, as the last resort
}

// npmInstall adds packages to the current folder, and runs none of their scripts.
const npmInstall = "npm install --prefix . --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error --"

// fromNPM returns the bash that puts a native program in the folder tools/. Its
// package is named after the processor, as in PREFIX-linux-x64.
func fromNPM(prefix, version, program string) string {
	return fmt.Sprintf(`package=%[1]s-linux-$(node -p process.arch)
%[2]s "$package@%[3]s"
chmod +x "node_modules/$package/bin/%[4]s"
mkdir -p tools
ln -s "../node_modules/$package/bin/%[4]s" tools/
tools/%[4]s --version
`, prefix, npmInstall, version, program)
}

var (
	// Without it, OpenCode tries to download ripgrep from GitHub at its first search.
	ripgrep = Tool{Present: "command -v rg", Package: "ripgrep", Install: fromNPM("@vscode/ripgrep", "1.18.0", "rg")}
	// Debian 12 and Ubuntu 24.04 have no package of a Node newer than 18.
	node20 = Tool{Present: `node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'`, Install: fromNPM("node", "20.20.2", "node")}
)

// Install returns the bash that installs the agent in the current folder, after
// its tools. Of the packages' install scripts it runs only the makers' own. npm
// says nothing when it cannot get a native build, so the agent is then started once.
func (p Preset) Install() string {
	return fmt.Sprintf(`PATH=$PWD/tools:$PATH
%s %s
(cd %s && npm run --if-present --no-update-notifier postinstall)
%s --version
`, npmInstall, quote(p.Package+"@"+p.Version), quote("node_modules/"+p.Package), quote("node_modules/.bin/"+p.Binary))
}
