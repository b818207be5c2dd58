package hclconfig

import (
	"fmt"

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
	case catalog.Bool:
		return describedRow(a, boolType, v.Field)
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
	}
	panic(fmt.Sprintf("the attribute %s has the unknown type %T", a.Name, a.Value))
}

func describedRow[V any](a *catalog.Attribute, t valueType[V], field func(*gate.Host) *V) tableRow[gate.Host] {
	r := attr(a.Name, t, field, a.Widens, a.Help).byDefault(a.Default)
	r.Required = a.Required
	return r
}

var scriptsType = stringsType(notBlank).then(func(_ *block, scripts []string) []string {
	for i, script := range scripts {
		scripts[i] = lineFeeds(script)
	}
	return scripts
})
