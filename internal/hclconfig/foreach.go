package hclconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
)

// expand returns the gates of a gate block: one, or one for each key.
func (l *loader) expand(def *hcl.Block) []*gate.Gate {
	name := def.Labels[0]
	b := l.newScope().open(def, gateSchema)
	attr, written := b.content.Attributes["for_each"]
	if !written {
		return []*gate.Gate{decodeGate(b, name)}
	}
	instance := func(name string, key, value cty.Value) *gate.Gate {
		each := cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
		inner := *b
		inner.scope = b.with(map[string]cty.Value{"each": each})
		inner.values = map[string]cty.Value{"for_each": key} // audit asks only whether it is known
		inner.forEach = attr.Expr
		return decodeGate(&inner, name)
	}
	entries, known := forEach(b, maxGates-l.gates)
	var gates []*gate.Gate
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if l.budget.spentAt == nil {
			gates = append(gates, instance(name+"."+key, cty.StringVal(key), entries[key]))
		}
	}
	if len(gates) > 0 {
		return gates
	}
	// With no key to go by, the body is still checked.
	template := instance(name+".*", cty.UnknownVal(cty.String), cty.DynamicVal)
	// An audit must show what a variable could make of it.
	if known && (!l.opts.Inspect || len(newExplainer(false).formula(b.scope, attr.Expr).variables) == 0) {
		l.report.warnf(b.at("for_each"), "for_each is empty, so %q makes no gate", name)
		l.empty = append(l.empty, name)
		return nil
	}
	return []*gate.Gate{template}
}

// isTemplate reports whether the scope is that of a for_each with no key.
func (s scope) isTemplate() bool {
	each, ok := s.names["each"]
	return ok && !each.GetAttr("key").IsKnown()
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
		b.errorf("for_each", "for_each has %d keys, and a file may make at most %d gates", v.LengthInt(), maxGates)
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
