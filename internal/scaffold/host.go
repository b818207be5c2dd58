package scaffold

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
)

// runOn chooses the host: the image where rooms need a container, and else this
// machine, with those of the tools that a room would not find by itself.
func (p *project) runOn(image string, tools ...string) {
	switch {
	case !p.docker:
		for _, tool := range tools {
			if !p.useTool(tool) {
				p.gateFile.note("%s is not on your PATH: install it, or name its Debian package in the packages of a host block", tool)
			}
		}
	case p.Image == "":
		p.Image = image
	case p.Image != image:
		p.note("the image %s may lack the tools of %s: name an image that has both, or add them to packages", p.Image, image)
	}
}

// useTool lets the rooms see one of the operator's commands. It reports whether they can.
func (g *gateFile) useTool(tool string) bool {
	path, err := exec.LookPath(tool)
	if err != nil || g.docker {
		return false
	}
	system := []string{"/usr/local/go/bin", "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	if target, _ := filepath.EvalSymlinks(path); !slices.Contains(system, filepath.Dir(path)) || !inSystem(target) {
		g.Tools = appendNew(g.Tools, tool)
	}
	return true
}

// useToolOrPackage has the host install a Debian package if the operator lacks its command.
func (g *gateFile) useToolOrPackage(tool, debianPackage string) {
	if !g.useTool(tool) {
		g.Packages = appendNew(g.Packages, debianPackage)
	}
}

// inSystem reports whether a room on this machine sees a path.
func inSystem(path string) bool {
	return slices.ContainsFunc([]string{"/usr/", "/etc/", "/bin/", "/sbin/"}, func(dir string) bool { return strings.HasPrefix(path, dir) })
}

// keepInHome moves a cache that the official image puts where a room cannot write.
func (p *project) keepInHome(variable, folder string) {
	if p.docker {
		p.setup("home", "echo "+variable+"=$HOME/"+folder+" >> $GATE_ENV", nil)
	}
}

// reach lets setup download from a URL, which it returns without credentials.
func (g *gateFile) reach(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return address
	}
	if u.User != nil {
		u.User = nil
		g.note("the credentials for %s were left out: pass them in the secrets of the setup that downloads", u.Host)
	}
	if _, err := gate.ParseHostPattern(u.Host); err == nil && !strings.Contains(u.Host, "*") {
		g.Hosts = appendNew(g.Hosts, u.Host)
	}
	if u.Host == "github.com" { // it redirects downloads
		g.Hosts = appendNew(g.Hosts, "codeload.github.com")
	}
	return u.String()
}

// reachAfter lets setup download from each URL in a text that follows an expression.
func (g *gateFile) reachAfter(expression, text string) {
	for _, match := range regexp.MustCompile(expression+`(https?://[^\s/"')]+)`).FindAllStringSubmatch(text, -1) {
		g.reach(match[len(match)-1])
	}
}

// reachAnything is for a tool that cannot be asked where it downloads from.
func (g *gateFile) reachAnything(tool string) {
	g.Hosts = appendNew(g.Hosts, "*")
	g.note("%s could not be asked for its registry, so setup may reach any public host: narrow network.setup to those in the first run's network.jsonl", tool)
}

// companyNetwork deals with a company's own certificate authority and proxy.
func (g *gateFile) companyNetwork() {
	for _, name := range []string{"CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"} {
		if g.seesCertificates(os.Getenv(name)) && g.Set[name] == "" {
			g.Allow = append(g.Allow, name)
		}
	}
	if os.Getenv("HTTPS_PROXY") != "" || os.Getenv("https_proxy") != "" {
		g.note("you have HTTPS_PROXY set: if downloads must go through it, add proxy = true to a host block")
	}
}

// seesCertificates reports whether a room can read certificates that the
// operator's tools trust, and adds a note if it cannot. They are not sent
// unasked, because their path would be wrong on a colleague's machine.
func (g *gateFile) seesCertificates(file string) bool {
	target, err := filepath.EvalSymlinks(file)
	if file == "" || err != nil {
		return false
	}
	if !g.docker && inSystem(file) && inSystem(target) {
		return true
	}
	g.note("your tools trust the certificates in %s, which a room cannot see: if downloads need them, name them in the ca_file of a host block", file)
	return false
}

// trust is for certificates that a tool's own settings name. The variable tells it the same in a room.
func (g *gateFile) trust(variable, file string) {
	if g.seesCertificates(file) && os.Getenv(variable) != file {
		g.Set[variable] = file
	}
}
