// Package audit lists all that a gate file lets its gates reach and run, and
// judges whether a change to the file widens any of it.
package audit

import (
	"path/filepath"
	"slices"

	"gatekeeper/internal/git"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/widen"
)

// Report is the audit of a gate file. Its JSON form is documented: fields may
// be added, but never renamed or removed.
type Report struct {
	Format    int         `json:"format"`
	File      string      `json:"file"`
	Gates     []Section   `json:"gates"`
	Hosts     []Section   `json:"hosts"`
	Variables []Section   `json:"variables"`
	Reads     []string    `json:"reads"`
	Base      *Comparison `json:"base,omitempty"`
}

// Section is a gate, a host or a variable.
type Section struct {
	Name     string    `json:"name"`
	Settings []Setting `json:"settings"`

	blocks []hclconfig.Block
}

// Setting is one attribute, with its defaults filled in.
type Setting struct {
	Name      string   `json:"name"` // such as "network.setup" or "check.unit.run"
	Values    []string `json:"values"`
	Open      bool     `json:"open"`
	Variables []string `json:"variables,omitempty"`
	Formula   string   `json:"formula,omitempty"`

	block  string
	origin hclconfig.Origin
	rule   widen.Rule
}

// New audits a file that was loaded with [hclconfig.Options.Inspect].
func New(file *hclconfig.File) *Report {
	relative := relativeTo(filepath.Dir(file.Path))
	r := &Report{
		Format:    1,
		File:      file.Path,
		Gates:     sections(file.Inspection.Gates, relative),
		Hosts:     sections(file.Inspection.Hosts, relative),
		Variables: sections(file.Inspection.Variables, relative),
		Reads:     []string{},
	}
	for _, path := range file.Reads {
		r.Reads = append(r.Reads, relative(path))
	}
	return r
}

func sections(inspected []hclconfig.Section, relative func(string) string) []Section {
	out := []Section{}
	for _, from := range inspected {
		section := Section{Name: from.Name, blocks: from.Blocks}
		for _, s := range from.Settings {
			setting := Setting{Name: s.Name, Values: append([]string{}, s.Values...), block: s.Block, origin: s.Origin, rule: s.Widens}
			if len(s.Origin.Variables) > 0 {
				setting.Open = true
				setting.Variables = s.Origin.Variables
				setting.Formula = s.Origin.Formula
			}
			if s.IsPath && len(s.Values) > 0 {
				setting.Values[0] = relative(s.Values[0])
			}
			section.Settings = append(section.Settings, setting)
		}
		out = append(out, section)
	}
	return out
}

// relativeTo returns a function that writes a path as a gate file in dir would,
// so that an audit reads the same in every checkout.
func relativeTo(dir string) func(string) string {
	root, ok := git.Root(dir)
	if !ok {
		root = dir
	}
	return func(path string) string {
		if inside, err := filepath.Rel(root, path); err != nil || !filepath.IsLocal(inside) {
			return path
		}
		rel, _ := filepath.Rel(dir, path) // cannot fail: both are absolute
		return rel
	}
}

func (s Section) setting(name string) Setting {
	if i := slices.IndexFunc(s.Settings, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return s.Settings[i]
	}
	return Setting{}
}
