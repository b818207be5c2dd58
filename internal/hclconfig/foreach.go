package hclconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
)

// anyKey stands in a name for the key of a for_each that has none, or none that is known.
const anyKey = "*"

// maxGateName leaves room in a file name for what is added to a gate's.
const maxGateName = 220

// instance is a block as one key of its for_each sees it.
type instance struct {
	*block
	key  string // empty if the block has no for_each
	name string
}

// instances returns the block itself, or one instance for each key. With no key
// to go by there is one for anyKey, so that the body is still checked. If empty
// is set, that one is for nothing else.
func (b *block) instances(name string, most int) (all []instance, empty bool) {
	attr, written := b.content.Attributes["for_each"]
	if !written {
		return []instance{{block: b, name: name}}, false
	}
	add := func(label string, key, value cty.Value) {
		each := cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
		inner := *b
		inner.scope = b.with(map[string]cty.Value{"each": each})
		inner.values = map[string]cty.Value{"for_each": key} // audit asks only whether it is known
		inner.forEach = attr.Expr
		all = append(all, instance{block: &inner, key: label, name: name + "." + label})
	}
	entries, known := forEach(b, most)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		add(key, cty.StringVal(key), entries[key])
	}
	if len(all) > 0 {
		return all, false
	}
	add(anyKey, cty.UnknownVal(cty.String), cty.DynamicVal)
	// An audit must show what a variable could make of it.
	return all, known && (!b.opts.Inspect || len(newExplainer(false).formula(b.scope, attr.Expr).variables) == 0)
}

// expand returns the gates that decode makes of each instance of a gate or module block.
func (b *block) expand(name string, most int, decode func(b *block, name string) []*gate.Gate) (gates []*gate.Gate) {
	hosts := len(b.hosts)
	instances, empty := b.instances(name, most)
	for _, in := range instances {
		if b.budget.spentAt == nil {
			made := b.unlessUnwanted(in.name, func() []*gate.Gate { return decode(in.block, in.name) })
			for _, g := range made {
				if in.key != "" && g.Group == "" {
					g.Group = name + "." + anyKey + strings.TrimPrefix(g.Name, in.name)
				}
			}
			gates = append(gates, made...)
		}
	}
	if !empty {
		return gates
	}
	b.hosts = b.hosts[:hosts]
	b.gateCount -= len(gates)
	if !b.isTemplate() {
		b.report.warnf(b.at("for_each"), "for_each is empty, so %q makes no gate", name)
		b.empty = append(b.empty, name)
	}
	return nil
}

// expandGate returns the gates of a gate block: one, or one for each key.
func (l *loader) expandGate(def *hcl.Block) []*gate.Gate {
	b := l.newScope().open(def, gateSchema)
	return b.expand(l.prefix+def.Labels[0], maxGates-l.gateCount, func(b *block, name string) []*gate.Gate {
		if l.gateCount++; l.gateCount > maxGates && !b.isTemplate() {
			l.report.errorf(b.header, "a file may make at most %d gates", maxGates)
			return nil
		}
		if len(name) > maxGateName {
			l.report.errorf(b.header, "with its modules and keys, a gate's name has at most %d characters: %s", maxGateName, name)
		}
		return []*gate.Gate{decodeGate(b, name)}
	})
}

// isTemplate reports whether the scope is within a for_each that has no key.
func (s scope) isTemplate() bool {
	each, ok := s.names["each"]
	return ok && !each.GetAttr("key").IsKnown() || s.call != nil && s.call.isTemplate()
}

func forEach(b *block, most int) (entries map[string]cty.Value, known bool) {
	v := b.value("for_each")
	entries = map[string]cty.Value{}
	switch t := v.Type(); {
	case !v.IsKnown(), t.IsSetType() && !v.IsWhollyKnown():
		return nil, false
	case v.IsNull():
		b.errorf("for_each", "for_each must be a map or a set of strings, not null")
		return nil, false
	case v.CanIterateElements() && v.LengthInt() > most:
		b.errorf("for_each", "for_each has %d keys, and a file may make at most %d %ss", v.LengthInt(), maxGates, b.schema.name)
		return nil, false
	case t.IsMapType() || t.IsObjectType():
		entries = v.AsValueMap()
	case t.IsSetType():
		for _, item := range v.AsValueSlice() {
			key, ok := b.text(item, b.at("for_each"), "an item of for_each", anyText)
			if !ok {
				return nil, false
			}
			entries[key] = item
		}
	default:
		b.errorf("for_each", "for_each must be a map or a set of strings, not a %s", kind(v)).hint("make a set of a list with toset(…)")
		return nil, false
	}
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := validName(key); err != nil {
			b.errorf("for_each", "a key of for_each: %v", err).hint(`make a map with keys of your own: { for f in … : join("-", regexall("[A-Za-z0-9_-]+", trimsuffix(f, ".md"))) => f }`)
		} else if other, ok := seen[strings.ToLower(key)]; ok {
			b.errorf("for_each", "the keys %q and %q differ only in case", other, key)
		}
		seen[strings.ToLower(key)] = key
	}
	return entries, true
}
