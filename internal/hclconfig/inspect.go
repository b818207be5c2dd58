package hclconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"gatekeeper/internal/widen"
)

// Section is a gate, a host or a variable, as audit lists it.
type Section struct {
	Name     string
	Blocks   []Block // those that it need not have, in order
	Settings []Setting
}

// Block is a block inside a gate.
type Block struct {
	Kind string
	Name string // such as "agent" or "check.unit"
}

// Setting is the value of one attribute, with its default filled in.
type Setting struct {
	Name   string // such as "network.setup" or "check.unit.run"
	Block  string // the name of its block; empty for the section's own
	Values []string
	IsPath bool // the first value is an absolute path, if it is a path at all
	Widens widen.Rule
	Origin Origin
}

// Origin says how an attribute gets its value. It is zero for one that is not written.
type Origin struct {
	// Variables are those that it depends on, sorted. With any, it is open:
	// whoever starts the run has a say in it.
	Variables []string
	// Unknown is set if the value waits for a variable, or for the run's facts.
	Unknown bool
	// Formula is the expression without its layout and with locals written
	// out. The same formula gives the same value for the same variables.
	Formula string
	// An open list is the Fixed items and whatever the Parts, which are
	// formulas, add to them.
	Fixed, Parts []string
}

// Inspection is all that a file sets.
type Inspection struct{ Gates, Hosts, Variables []Section }

// owner collects the blocks of a gate, a host or a variable as they are decoded.
type owner struct {
	name   string
	blocks []decodedBlock
}

type decodedBlock struct {
	*block
	attributes []*Attribute
	values     func(i int) []string
}

// inspector turns decoded blocks into sections.
type inspector struct {
	plain, withValues *explainer
	origins           map[originKey]Origin // of expressions that the gates of a for_each share
	hidden            map[string]bool      // the variables that go into a text which is never shown
}

type originKey struct {
	place
	known bool
}

func (l *loader) inspect(file *File) Inspection {
	in := inspector{newExplainer(false), newExplainer(true), map[originKey]Origin{}, map[string]bool{}}
	var out Inspection
	for _, g := range file.Gates {
		out.Gates = append(out.Gates, in.section(l.owners[g]))
	}
	for _, h := range l.hosts {
		out.Hosts = append(out.Hosts, in.section(h.owner))
	}
	out.Variables = in.variables(l)
	for _, callPath := range slices.Sorted(maps.Keys(l.firstCalls)) {
		out.Variables = append(out.Variables, in.variables(l.firstCalls[callPath])...)
	}
	return out
}

// variables lists those of one file. A module's are the same for every key.
func (in inspector) variables(l *loader) (sections []Section) {
	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		section := in.section(l.variables[name].describe(explainerWithin(l), in.hidden[l.callPath+name]))
		section.Name = l.callPath + name
		sections = append(sections, section)
	}
	return sections
}

func (in inspector) section(o *owner) Section {
	s := Section{Name: o.name}
	slices.SortStableFunc(o.blocks, func(a, b decodedBlock) int { return cmp.Compare(listingOrder(a.schema), listingOrder(b.schema)) })
	for _, b := range o.blocks {
		if b.name != "" && !b.schema.implied {
			s.Blocks = append(s.Blocks, Block{Kind: b.schema.name, Name: b.name})
		}
		for i, a := range b.attributes {
			setting := Setting{
				Name: strings.TrimPrefix(b.name+"."+a.Name, "."), Block: b.name,
				Values: b.values(i), IsPath: a.isPath, Widens: a.Widens, Origin: in.origin(b.block, a.Name),
			}
			if b.name == "" && b.gate != nil && slices.Contains(moduleAttributes, a.Name) {
				in.addCallers(b.block, a.Name, &setting.Origin)
			}
			if setting.Values == nil {
				setting.Values = unlessZero(setting.Origin.Formula)
			}
			if a.inherits != "" && setting.Origin.Formula == "" {
				setting.Origin = s.Settings[slices.IndexFunc(s.Settings, func(s Setting) bool { return s.Name == a.inherits })].Origin
			}
			if a.hidden {
				in.hide(&setting)
				in.hideDefaults(b.block, a.Name)
			}
			s.Settings = append(s.Settings, setting)
		}
	}
	return s
}

// listingOrder is a block's place in the gate's schema. Tests stay among the checks.
func listingOrder(s schema) int {
	switch s.name {
	case "tests":
		s.name = "check"
	case "cache":
		s.name = "setup"
	case "price":
		s.name = "model"
	}
	return slices.IndexFunc(gateSchema.blocks, func(other schema) bool { return other.name == s.name })
}

// hide replaces a setting's text, wherever it could show, with digests.
func (in inspector) hide(s *Setting) {
	for i, value := range s.Values {
		s.Values[i] = digest(value)
	}
	s.Origin = Origin{Variables: s.Origin.Variables, Unknown: s.Origin.Unknown, Formula: digest(s.Origin.Formula)}
	for _, name := range s.Origin.Variables {
		in.hidden[name] = true
	}
}

// hideDefaults does the same for the variables of modules that go into a hidden text.
func (in inspector) hideDefaults(b *block, name string) {
	a, written := b.content.Attributes[name]
	for l := b.loader; written && l.call != nil; l = l.call.loader {
		for _, variable := range explainerWithin(l).formula(b.scope, a.Expr).variables {
			in.hidden[l.callPath+variable] = true
		}
	}
}

// addCallers opens a gate's host or for_each when that of a module block around it is open.
func (in inspector) addCallers(b *block, name string, origin *Origin) {
	for _, call := range b.callers() {
		outer := in.origin(call, name)
		if len(outer.Variables) == 0 {
			continue
		}
		formula := outer.Formula
		if origin.Formula != "" {
			formula += " /* and within it " + origin.Formula + " */"
		}
		variables := slices.Compact(slices.Sorted(slices.Values(slices.Concat(outer.Variables, origin.Variables))))
		*origin = Origin{Variables: variables, Unknown: outer.Unknown || origin.Unknown, Formula: formula}
	}
}

func (in inspector) origin(b *block, name string) Origin {
	a, written := b.content.Attributes[name]
	if !written || b.budget.spentAt != nil {
		return Origin{}
	}
	value, evaluated := b.values[name] // an assertion is evaluated only after the run
	key := originKey{place{b.loader, a.Expr.Range()}, evaluated && value.IsWhollyKnown()}
	if origin, ok := in.origins[key]; ok {
		return origin
	}
	e := in.withValues
	// With several variables, setting one can bring out another's value, which
	// the present result may not show.
	if key.known && len(in.plain.formula(b.scope, a.Expr).variables) <= 1 {
		e = in.plain
	}
	formula := e.formula(b.scope, a.Expr)
	origin := Origin{Variables: formula.variables, Unknown: !key.known, Formula: restoreSpelling(formula.text)}
	if len(origin.Variables) > 0 {
		e.split(b.scope, a.Expr, &origin, map[string]bool{})
	}
	if !slices.ContainsFunc(a.Expr.Variables(), func(ref hcl.Traversal) bool { return ref.RootName() == "each" }) {
		in.origins[key] = origin
	}
	return origin
}
