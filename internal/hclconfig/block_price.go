package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var (
	priceType = moneyType(0, func(v float64) []string { return []string{gate.Amount(v)} })
	// costType is never zero, which stands for no limit.
	costType = moneyType(0.000001, func(v float64) []string {
		if v == 0 {
			return nil
		}
		return []string{gate.Amount(v)}
	})
)

// cheaper is for a price: a lower one lets limits.cost buy more. A block that
// is added or removed permits nothing by itself, because limits.cost needs it.
var cheaper = widen.Rule{When: "it falls", Within: func(before, after []string) bool {
	return len(before) == 0 || len(after) == 0 || widen.OnFall().Within(before, after)
}}

var priceTable = table[gate.Price]{
	attr("input", priceType, func(p *gate.Price) *float64 { return &p.Input }, cheaper,
		"The price of a million input tokens. See [cost](agents.md#cost)").required(),
	attr("output", priceType, func(p *gate.Price) *float64 { return &p.Output }, cheaper,
		"The price of a million output tokens, which include reasoning").required(),
	attr("cached_input", priceType, func(p *gate.Price) *float64 { return &p.CachedInput }, cheaper,
		"The price of a million input tokens that are read from the cache").
		orDerived("`input`", func(_ *block, p *gate.Price) float64 { return p.Input }).inheriting("model.price.input"),
	attr("cache_write", priceType, func(p *gate.Price) *float64 { return &p.CacheWrite }, cheaper,
		"The price of a million input tokens that are written to the cache").
		orDerived("1.25 times `input`", func(_ *block, p *gate.Price) float64 { return gate.CacheWritePrice(p.Input) }).inheriting("model.price.input"),
}

func moneyType(least float64, show func(float64) []string) valueType[float64] {
	const most = 1e9
	return valueType[float64]{name: "number", show: show, read: func(b *block, name string, fallback float64) float64 {
		v, ok := b.known(name)
		if !ok {
			return fallback
		}
		if n, ok := numberBetween(v, least, most); ok {
			return n
		}
		b.errorf(name, "%s must be a number from %s to %s", name, gate.Amount(least), gate.Amount(most)).
			hint("write an amount such as 2.50, with no currency")
		return fallback
	}}
}

// decodePrice returns nil for a model that has no price block.
func decodePrice(model *block) *gate.Price {
	b, ok := model.child("price")
	if !ok {
		return nil
	}
	price := &gate.Price{}
	priceTable.decode(b, price)
	return price
}

// checkCostLimit refuses a limit on cost that could not be enforced.
func checkCostLimit(g *block) {
	limits, _ := g.child("limits")
	if !limits.has("cost") || g.misspelt {
		return
	}
	model, _ := g.child("model")
	switch m := g.gate.Model; {
	case model.misspelt:
	case m == nil || m.Price == nil:
		if limits.surely("cost") {
			limits.errorf("cost", "cost needs the model's price").
				hint("in the model block, add a price block with the input and output prices of a million tokens")
		}
	case !model.has("name"):
		limits.report.warnf(limits.at("cost"), "the agent may choose any model, and all of them are counted at one price").
			hint("set name in the model block")
	}
}
