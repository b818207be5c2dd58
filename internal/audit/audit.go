// Package audit lists all that a gate file lets its gates reach and run, and
// judges whether a change to the file widens any of it.
package audit

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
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

	blocks []block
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
	rule   rule
}

// block is a block that a gate may or may not have.
type block struct {
	kind, name string // name is such as "agent" or "check.unit"
}

// New audits a file that was loaded with [hclconfig.Options.Inspect].
func New(file *hclconfig.File) *Report {
	r := &Report{Format: 1, File: file.Path, Gates: []Section{}, Hosts: []Section{}, Variables: []Section{}, Reads: []string{}}
	w := walker{file: file}
	for _, g := range file.Gates {
		r.Gates = append(r.Gates, w.gate(g))
	}
	for _, h := range file.Hosts {
		s := Section{Name: h.Ref()}
		addSettings(w, &s, hclconfig.HostPlace(h), "host."+h.Provider, hostFields(), h)
		r.Hosts = append(r.Hosts, s)
	}
	for _, v := range file.Variables() {
		s := Section{Name: v.Name}
		addSettings(w, &s, hclconfig.Place{Owner: "variable"}, "variable", variableFields(), v)
		r.Variables = append(r.Variables, s)
	}
	for _, path := range file.Reads {
		r.Reads = append(r.Reads, w.relative(path))
	}
	return r
}

type walker struct{ file *hclconfig.File }

func (w walker) gate(g *gate.Gate) Section {
	s := Section{Name: g.Name}
	at := func(name string) hclconfig.Place {
		place := hclconfig.GatePlace(g.Name)
		place.Block = name
		return place
	}
	optional := func(kind string, label ...string) hclconfig.Place {
		name := strings.Join(append([]string{kind}, label...), ".")
		s.blocks = append(s.blocks, block{kind, name})
		return at(name)
	}
	addSettings(w, &s, at(""), "gate", gateFields(), g)
	addSettings(w, &s, at("source"), "gate.source", sourceFields(), g.Source)
	addSettings(w, &s, at("env"), "gate.env", envFields(), g.Env)
	addSettings(w, &s, at("limits"), "gate.limits", limitFields(), g.Limits)
	addSettings(w, &s, at("network"), "gate.network", networkFields(), g.Network)
	for _, c := range g.Setups {
		addSettings(w, &s, optional("setup", c.Name), "gate.setup", checkFields(), gate.Check{Command: c})
	}
	if g.Model != nil {
		addSettings(w, &s, optional("model"), "gate.model", modelFields(), g.Model)
	}
	if g.Agent != nil {
		addSettings(w, &s, optional("agent"), "gate.agent", agentFields(), g.Agent)
	}
	if g.Patch != nil {
		addSettings(w, &s, optional("patch"), "gate.patch", patchFields(), g.Patch)
	}
	for _, c := range g.Checks {
		addSettings(w, &s, optional("check", c.Name), "gate.check", checkFields(), c)
	}
	addSettings(w, &s, at("policy"), "gate.policy", policyFields(), g.Policy)
	if g.Fingerprint != nil {
		addSettings(w, &s, optional("fingerprint"), "gate.fingerprint", fingerprintFields(), g.Fingerprint)
	}
	for _, a := range g.Asserts {
		addSettings(w, &s, optional("assert", a.Name), "gate.assert", assertFields(), a)
	}
	return s
}

// addSettings adds those of the fields that the language has under a path.
func addSettings[T any](w walker, s *Section, place hclconfig.Place, path string, fields []field[T], from T) {
	for _, f := range fields {
		if !attributes()[path+"."+f.name] {
			continue
		}
		origin := w.file.Origin(place, f.name)
		setting := Setting{Name: strings.TrimPrefix(place.Block+"."+f.name, "."), Values: []string{}, block: place.Block, origin: origin, rule: f.rule}
		if f.values != nil {
			setting.Values = append(setting.Values, f.values(from)...)
		} else if origin.Formula != "" {
			setting.Values = []string{origin.Formula}
		}
		if f.name == "timeout" && origin.Formula == "" { // it is the gate's command_timeout
			setting.origin = w.file.Origin(hclconfig.Place{Owner: place.Owner, Block: "limits"}, "command_timeout")
		}
		if setting.Variables = setting.origin.Variables; len(setting.Variables) > 0 {
			setting.Open, setting.Formula = true, setting.origin.Formula
		}
		if f.isPath && len(setting.Values) > 0 {
			setting.Values[0] = w.relative(setting.Values[0])
		}
		s.Settings = append(s.Settings, setting)
	}
}

// relative writes a path as the gate file would, so that an audit reads the
// same in every checkout.
func (w walker) relative(path string) string {
	dir := filepath.Dir(w.file.Path)
	root, ok := hclconfig.RepositoryRoot(dir)
	if !ok {
		root = dir
	}
	if inside, err := filepath.Rel(root, path); err != nil || !filepath.IsLocal(inside) {
		return path
	}
	rel, _ := filepath.Rel(dir, path) // cannot fail: both are absolute
	return rel
}

func (s Section) setting(name string) Setting {
	if i := slices.IndexFunc(s.Settings, func(s Setting) bool { return s.Name == name }); i >= 0 {
		return s.Settings[i]
	}
	return Setting{}
}

// digest stands for a file's text, whichever line ends its checkout has.
func digest(content []byte) []string {
	if content == nil {
		return nil
	}
	text := strings.ReplaceAll(string(content), "\r\n", "\n")
	return []string{fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))}
}
