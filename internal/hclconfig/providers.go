package hclconfig

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
)

// hostTables has the attributes of each provider's host block.
var hostTables = func() map[string]table[gate.Host] {
	tables := map[string]table[gate.Host]{}
	rows := map[*catalog.Attribute]tableRow[gate.Host]{} // The reference lists a shared row once.
	for _, d := range catalog.All() {
		var own table[gate.Host]
		for _, a := range d.Attributes {
			if rows[a] == nil {
				rows[a] = hostRow(a)
			}
			own = append(own, rows[a])
		}
		if !d.ThisMachine {
			own = append(own, remoteHost...)
		}
		tables[d.Name] = append(own, everyHost...)
	}
	return tables
}()

// hostRow makes a row of an attribute that a provider describes.
func hostRow(a *catalog.Attribute) tableRow[gate.Host] {
	switch v := a.Value.(type) {
	case catalog.String:
		return describedRow(a, stringType(v.Valid), v.Field)
	case catalog.Path:
		return describedRow(a, operatorPathType, v.Field)
	case catalog.Number:
		return describedRow(a, countType(v.Most), v.Field)
	case catalog.List:
		if v.NotEmpty {
			return describedRow(a, stringsType(v.Valid).notEmpty(), v.Field)
		}
		return describedRow(a, stringsType(v.Valid), v.Field)
	case catalog.Choices:
		return describedRow(a, choicesType(v.Valid), v.Field)
	case catalog.Scripts:
		return describedRow(a, scriptsType, v.Field)
	case catalog.Map:
		return describedRow(a, mapType(v.ValidKey, v.ValidValue), v.Field)
	case catalog.Objects:
		return &objectsRow{v, Attribute{Name: a.Name, Type: "list of objects", Required: a.Required, Default: a.Default, Help: a.Help, Widens: a.Widens}}
	}
	panic(fmt.Sprintf("the attribute %s has the unknown type %T", a.Name, a.Value))
}

func describedRow[V any](a *catalog.Attribute, t valueType[V], field func(*gate.Host) *V) tableRow[gate.Host] {
	r := attr(a.Name, t, field, a.Widens, a.Help).byDefault(a.Default)
	r.Required = a.Required
	return r
}

type objectsRow struct {
	catalog.Objects
	about Attribute
}

func (r *objectsRow) About() *Attribute { return &r.about }

func (r *objectsRow) Values(from *gate.Host) []string { return append([]string{}, r.Show(*from)...) }

func (r *objectsRow) Decode(b *block, into *gate.Host) {
	name := r.about.Name
	list, ok := b.known(name)
	if !ok {
		return
	}
	if t := list.Type(); !t.IsTupleType() && !t.IsListType() && !t.IsSetType() {
		b.errorf(name, "%s must be a list of objects, not a %s", name, kind(list)).hint("write %s = [{ … }]", name)
		return
	}
	for i, item := range list.AsValueSlice() {
		at := b.atItem(name, i)
		if fields, ok := r.fields(b, item, at); ok {
			if err := r.Add(into, fields); err != nil {
				b.report.errorf(at, "an item of %s: %v", name, err)
			}
		}
	}
}

// fields reads one object, and reports whether all of it is known and valid.
func (r *objectsRow) fields(b *block, item cty.Value, at hcl.Range) (map[string]string, bool) {
	if !item.IsKnown() {
		return nil, false
	}
	if t := item.Type(); item.IsNull() || !t.IsObjectType() && !t.IsMapType() {
		b.report.errorf(at, "an item of %s must be an object", r.about.Name).hint("write %s = [{ … }]", r.about.Name)
		return nil, false
	}
	values := item.AsValueMap()
	fields := map[string]string{}
	whole := true
	for _, field := range slices.Sorted(maps.Keys(values)) {
		valid, ok := r.Valid[field]
		if !ok {
			b.report.errorf(at, "an item of %s has no field %q", r.about.Name, field).hint("%s", choose(field, slices.Sorted(maps.Keys(r.Valid))))
		} else if !values[field].IsNull() {
			fields[field], ok = b.text(values[field], at, r.about.Name+"."+field, valid)
		}
		whole = whole && ok
	}
	return fields, whole
}

var scriptsType = stringsType(notBlank).then(func(_ *block, scripts []string) []string {
	for i, script := range scripts {
		scripts[i] = lineFeeds(script)
	}
	return scripts
})
