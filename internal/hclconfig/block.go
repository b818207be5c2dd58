package hclconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// block reads the attributes of one block. Each getter reports what is wrong
// with its attribute, and then returns the default, so that decoding goes on.
// An attribute that is null counts as absent.
type block struct {
	scope
	schema  schema
	name    string // such as "network" or "check.unit"; empty at the top of the file
	parent  *block
	header  hcl.Range
	content *hcl.BodyContent
	values  map[string]cty.Value
	// misspelt is set when the block holds something unknown, which is most
	// likely whatever seems to be missing.
	misspelt bool
}

func (s scope) block(body hcl.Body, sch schema) *block {
	s.budget.spend(4*valueCost, body.MissingItemRange())
	content, diags := body.Content(sch.body())
	b := &block{scope: s, schema: sch, header: body.MissingItemRange(), content: content, values: map[string]cty.Value{}}
	for _, d := range diags {
		if name := s.report.source(*d.Subject); strings.HasPrefix(d.Summary, "Unsupported") && !strings.Contains(d.Detail, "Did you mean") {
			d.Detail = misplaced(name, sch)
		} else {
			b.misspelt = true
		}
	}
	s.report.add(diags)
	return b
}

// misplaced is the hint for a name that resembles none of its block's.
func misplaced(name string, sch schema) string {
	var homes, own []string
	for _, entry := range Reference() {
		if entry.Name == name {
			homes = append(homes, strings.TrimPrefix(entry.Block, "gate."))
		}
	}
	if len(homes) > 0 {
		return "the attribute " + name + " belongs in: " + strings.Join(homes, ", ")
	}
	for _, a := range sch.attributes {
		own = append(own, a.Name)
	}
	for _, b := range sch.blocks {
		own = append(own, b.name)
	}
	return "this place takes: " + strings.Join(own, ", ")
}

// enter starts on a block within the present one.
func (b *block) enter(def *hcl.Block) *block {
	inner := b.open(def, b.schema.child(def.Type))
	inner.name = b.nameOf(append([]string{def.Type}, def.Labels...)...)
	inner.parent = b
	return inner
}

// nameOf returns the name of a block within the present one.
func (b *block) nameOf(parts ...string) string {
	return strings.TrimPrefix(b.name+"."+strings.Join(parts, "."), ".")
}

// emptyBlock stands for a block that is not written.
func (s scope) emptyBlock(sch schema, name string) *block {
	return &block{scope: s, schema: sch, name: name, content: &hcl.BodyContent{}}
}

// open starts on a block, and checks that it has what it must.
func (s scope) open(def *hcl.Block, sch schema) *block {
	b := s.block(def.Body, sch)
	b.header = def.DefRange
	b.checkRequired(def.Type)
	return b
}

func (b *block) checkRequired(kind string) {
	for _, a := range b.schema.attributes {
		// A condition is evaluated later, in a scope of its own.
		if _, written := b.content.Attributes[a.Name]; a.Required && (!written || a.Name != "condition" && !b.has(a.Name)) {
			b.missing("%s needs %s", kind, a.Name)
		}
	}
}

func (b *block) missing(format string, args ...any) *diagnostic {
	if b.misspelt {
		return &diagnostic{}
	}
	return b.report.errorf(b.header, format, args...)
}

// blocks returns the blocks of these types, in the file's order.
func (b *block) blocks(types ...string) hcl.Blocks {
	return slices.DeleteFunc(slices.Clone(b.content.Blocks), func(def *hcl.Block) bool { return !slices.Contains(types, def.Type) })
}

// child returns a block that may appear once, and whether it does. One that
// does not has no attributes.
func (b *block) child(name string) (*block, bool) {
	defs := b.blocks(name)
	if len(defs) == 0 {
		absent := b.emptyBlock(b.schema.child(name), b.nameOf(name))
		absent.header = b.header
		absent.parent = b
		return absent, false
	}
	for _, extra := range defs[1:] {
		b.report.errorf(extra.DefRange, "the gate already has its %s block, on line %d", name, defs[0].DefRange.Start.Line).hint("merge the two")
	}
	return b.enter(defs[0]), true
}

// at returns where an attribute's value is written, or else the block's header.
func (b *block) at(name string) hcl.Range {
	if a, ok := b.content.Attributes[name]; ok {
		return a.Expr.Range()
	}
	return b.header
}

// atItem is like at, for an item of a list that is written out.
func (b *block) atItem(name string, i int) hcl.Range {
	if tuple, ok := hcl.UnwrapExpression(b.content.Attributes[name].Expr).(*hclsyntax.TupleConsExpr); ok && i < len(tuple.Exprs) {
		return tuple.Exprs[i].Range()
	}
	return b.at(name)
}

func (b *block) errorf(name, format string, args ...any) *diagnostic {
	return b.report.errorf(b.at(name), format, args...)
}

func (b *block) value(name string) cty.Value {
	a, ok := b.content.Attributes[name]
	if !ok {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	if _, ok := b.values[name]; !ok {
		b.values[name] = b.eval(a.Expr)
		if !b.values[name].IsWhollyKnown() && !b.opts.Inspect && !b.report.failed() && !b.isTemplate() {
			b.errorf(name, "%s has no value", name)
		}
	}
	return b.values[name]
}

// has reports whether an attribute is set, even if its value is not known.
func (b *block) has(name string) bool { return !b.value(name).IsNull() }

func (b *block) known(name string) (cty.Value, bool) {
	v := b.value(name)
	return v, v.IsKnown() && !v.IsNull()
}

// exactlyOne checks that one of two attributes is set.
func (b *block) exactlyOne(what, first, second string) {
	switch {
	case !b.has(first) && !b.has(second):
		b.missing("%s needs %s or %s", what, first, second)
	case b.surely(first) && b.surely(second):
		b.errorf(second, "%s has both %s and %s", what, first, second).hint("keep one")
	}
}

// surely reports whether an attribute is set whatever the variables turn out to be.
func (b *block) surely(name string) bool {
	_, ok := b.known(name)
	return ok
}
