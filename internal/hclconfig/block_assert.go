package hclconfig

import (
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var assertTable = table[gate.Assert]{
	manual[gate.Assert]("condition", "bool", nil, widen.OnChange(),
		"It must be true after the run. One that is null or cannot be evaluated never passes").required(),
	manual[gate.Assert]("error_message", "string", nil, widen.Never(),
		"What is shown if it is not"),
}

func decodeAsserts(g *block) {
	defs := g.unique(g.blocks("assert"))
	if len(defs) == 0 {
		return
	}
	shapes, _ := factValues(&gate.Facts{}, g.gate.Checks, nil)
	for name, value := range shapes {
		shapes[name] = cty.UnknownVal(value.Type())
	}
	for _, def := range defs {
		b := g.enter(def)
		b.scope = b.with(shapes)
		a := assertion{checks: g.gate.Checks, condition: b.deferred("condition", cty.Bool), message: b.deferred("error_message", cty.String)}
		a.written = restoreSpelling(b.report.source(b.at("condition")))
		assert := gate.Assert{Name: def.Labels[0], Condition: a.written, Eval: a.eval}
		assertTable.decode(b, &assert)
		g.gate.Asserts = append(g.gate.Asserts, assert)
	}
}
