// Package scaffold drafts a first gate file for a project.
package scaffold

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

//go:embed gate.hcl.tmpl
var layout string

// Draft is a gate file that tests a project's last commit.
type Draft struct {
	Text    []byte
	Project string   // such as "a Go project"
	Notes   []string // what was decided for the user, or is left for them to do
}

// gateFile is the gate that is being drafted. The template reads its exported fields.
type gateFile struct {
	ctx    context.Context
	folder string // where the file will be
	docker bool
	notes  []string
	// versionFrom names a file that takes the project's version from git's tags.
	versionFrom string

	Image    string
	Tools    []string
	Packages []string
	Keep     []string
	Exclude  []string
	History  bool
	Allow    []string
	Set      map[string]string
	Hosts    []string
	Steps    []step

	Containers bool
}

// step is a setup, check or tests block.
type step struct {
	Block     string
	Name      string
	Framework string
	Dir       string
	Run       string
	Cache     *cache
}

// cache is a setup's cache block.
type cache struct {
	Key           []string
	Paths         []string
	WholeCheckout bool
}

// New drafts a gate file for the project in dir, to be run from the given
// operating system. It asks the project's tools where they download from.
func New(ctx context.Context, dir, goos string) Draft {
	g := &gateFile{ctx: ctx, folder: dir, docker: goos != "linux", Set: map[string]string{}}
	what := g.addProjects()
	if len(g.Hosts) > 0 {
		g.companyNetwork()
	}
	g.chooseSource()
	return Draft{Text: g.render(), Project: what, Notes: g.notes}
}

func (g *gateFile) note(format string, args ...any) {
	g.notes = appendNew(g.notes, fmt.Sprintf(format, args...))
}

// Setups returns the setups, in order.
func (g *gateFile) Setups() []step {
	return slices.DeleteFunc(slices.Clone(g.Steps), func(s step) bool { return s.Block != "setup" })
}

// Checks returns the check and tests blocks, in order.
func (g *gateFile) Checks() []step {
	return slices.DeleteFunc(slices.Clone(g.Steps), func(s step) bool { return s.Block == "setup" })
}

// HasCache reports whether any setup has a cache.
func (g *gateFile) HasCache() bool {
	return slices.ContainsFunc(g.Steps, func(s step) bool { return s.Cache != nil })
}

func (g *gateFile) render() []byte {
	var out bytes.Buffer
	t := template.Must(template.New("").Funcs(template.FuncMap{"quote": quote, "list": list}).Parse(layout))
	if err := t.Execute(&out, g); err != nil {
		panic(err) // the template is ours, and a buffer takes any write
	}
	return hclwrite.Format(out.Bytes())
}

// quote returns text as an HCL string.
func quote(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// list returns an HCL list of strings.
func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// appendNew appends those of the items that the list does not have yet.
func appendNew(to []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(to, item) {
			to = append(to, item)
		}
	}
	return to
}
