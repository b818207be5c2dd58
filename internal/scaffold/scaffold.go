// Package scaffold drafts a first gate file for a project.
package scaffold

import (
	"bytes"
	"context"
	_ "embed"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

//go:embed gate.hcl.tmpl
var layout string

// Draft is a gate file that tests a project's last commit.
type Draft struct {
	Text    []byte
	Project string   // such as "a Go project"
	Notes   []string // what to do before it can pass
}

// command is a setup or a check.
type command struct{ Name, Run string }

// project is what is learnt of a folder, and what the template reads.
type project struct {
	ctx    context.Context
	dir    string
	docker bool
	notes  []string

	Image    string
	Tools    []string
	Packages []string
	Allow    []string
	Set      map[string]string
	Hosts    []string
	Setups   []command
	Checks   []command
}

// New drafts a gate file for the project in dir, to be run from the given
// operating system. It asks the project's tools where they download from.
func New(ctx context.Context, dir, goos string) Draft {
	p := &project{ctx: ctx, dir: dir, docker: goos != "linux", Set: map[string]string{}}
	var what string
	switch {
	case p.has("go.mod"):
		what = "a Go project"
		p.golang()
	case p.has("Cargo.toml"):
		what = "a Rust project"
		p.rust()
	case p.has("package.json"):
		what = "a Node project"
		p.node()
	case p.has("pyproject.toml", "setup.py", "requirements.txt", "*.py", "*/__init__.py", "tests/*.py", "tests/*/*.py", "src/*/*.py"):
		what = "a Python project"
		p.python()
	default:
		what = "a project of no kind that it knows"
		p.unknown()
	}
	if len(p.Hosts) > 0 && !p.docker {
		p.allowCertificates()
	}
	if _, err := git.ReadOnly(dir).Commit(ctx, "HEAD"); err != nil {
		p.notes = append(p.notes, "only committed files are tested, and there is no commit yet: git init && git add -A && git commit")
	}
	return Draft{Text: p.render(), Project: what, Notes: p.notes}
}

func (p *project) render() []byte {
	quote := func(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }
	list := func(items []string) string {
		quoted := make([]string, len(items))
		for i, item := range items {
			quoted[i] = quote(item)
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	var out bytes.Buffer
	t := template.Must(template.New("").Funcs(template.FuncMap{"quote": quote, "list": list}).Parse(layout))
	if err := t.Execute(&out, p); err != nil {
		panic(err) // the template is ours, and a buffer takes any write
	}
	return hclwrite.Format(out.Bytes())
}

func (p *project) unknown() {
	p.runOn("debian:stable")
	run := `echo 'write the command that tests this project in gate.hcl'; exit 1`
	if strings.Contains("\n"+p.read("Makefile"), "\ntest:") {
		run = "make test"
		if p.docker {
			p.Packages = []string{"make"}
		}
	} else {
		p.notes = append(p.notes, `write your test command in its check "test"`)
	}
	p.Checks = []command{{"test", run}}
}

// has reports whether any of the patterns matches a file of the project.
func (p *project) has(patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return len(p.glob(pattern)) > 0 })
}

// read returns a file of the project, or nothing.
func (p *project) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(p.dir, name))
	return strings.TrimPrefix(string(content), "\ufeff")
}

// ask runs one of the operator's tools in the project's folder, with some more
// variables set.
func (p *project) ask(env []string, name string, args ...string) (string, bool) {
	ctx, cancel := context.WithTimeout(p.ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.WaitDelay = p.dir, time.Second
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err == nil
}

// runOn chooses the host: the image where rooms need a container, and else this
// machine, with those of the tools that a room would not find by itself.
func (p *project) runOn(image string, tools ...string) {
	if p.docker {
		p.Image = image
		return
	}
	system := []string{"/usr/local/go/bin", "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	for _, tool := range tools {
		path, err := exec.LookPath(tool)
		if err != nil {
			p.notes = append(p.notes, tool+" is not on your PATH: install it, or name its Debian package in the packages of a host block")
			continue
		}
		if target, _ := filepath.EvalSymlinks(path); !slices.Contains(system, filepath.Dir(path)) || !inSystem(target) {
			p.Tools = append(p.Tools, tool)
		}
	}
}

// inSystem reports whether a room on this machine sees a path.
func inSystem(path string) bool {
	return slices.ContainsFunc([]string{"/usr/", "/etc/", "/bin/", "/sbin/"}, func(dir string) bool { return strings.HasPrefix(path, dir) })
}

// keepInHome moves a cache that the official image puts where a room cannot write.
func (p *project) keepInHome(variable, folder string) {
	if p.docker {
		p.Setups = append(p.Setups, command{"home", "echo " + variable + "=$HOME/" + folder + " >> $GATE_ENV"})
	}
}

// reach lets setup download from a URL, which it returns without credentials.
func (p *project) reach(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return address
	}
	if u.User != nil {
		u.User = nil
		p.notes = append(p.notes, "the credentials for "+u.Host+" were left out: pass them in the secrets of the setup that downloads")
	}
	if _, err := gate.ParseHostPattern(u.Host); err == nil && !slices.Contains(p.Hosts, u.Host) {
		p.Hosts = append(p.Hosts, u.Host)
	}
	return u.String()
}

// reachAnything is for a tool that cannot be asked where it downloads from.
func (p *project) reachAnything(tool string) {
	p.Hosts = []string{"*"}
	p.notes = append(p.notes, tool+" could not be asked for its registry, so setup may reach any public host: narrow network.setup to those in the first run's network.jsonl")
}

// allowCertificates passes on the variables that name a company's own
// certificate authority, where the room can read what they name.
func (p *project) allowCertificates() {
	for _, name := range []string{"CARGO_HTTP_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE"} {
		if target, err := filepath.EvalSymlinks(os.Getenv(name)); err == nil && inSystem(target) && inSystem(os.Getenv(name)) {
			p.Allow = append(p.Allow, name)
		}
	}
}

func (p *project) glob(pattern string) []string {
	names, _ := fs.Glob(os.DirFS(p.dir), pattern) // the patterns are ours
	return names
}
