package receipt

import (
	"math"
	"time"

	"gatekeeper/internal/gate"
)

// Cost is what a gate's run cost. A part whose price is not known is nil.
type Cost struct {
	Model *ModelCost `json:"model,omitempty"`
	Host  *HostCost  `json:"host,omitempty"`
}

// ModelCost covers every call to the model, in all attempts.
type ModelCost struct {
	Amount float64 `json:"amount"` // in the currency of model.price
	gate.Usage
}

// HostCost is a gate's share of the bill for a cloud host, before tax.
type HostCost struct {
	Amount   float64 `json:"amount"`
	Currency string  `json:"currency"`
	Seconds  float64 `json:"seconds"` // from the order to the end of the teardown
}

// AddModel adds calls to the model's cost, if the model has a price.
func (c *Cost) AddModel(price *gate.Price, used gate.Usage) {
	if price == nil {
		return
	}
	if c.Model != nil {
		used = used.Plus(c.Model.Usage)
	}
	c.Model = &ModelCost{Amount: price.Of(used), Usage: used}
}

// Price is what a cloud host costs, before tax.
type Price struct {
	Currency string  `json:"currency"`
	Hourly   float64 `json:"hourly"`
	AtMost   float64 `json:"at_most"` // if it lives until its expiry

	Billing Billing `json:"-"`
}

// Billing is how a cloud turns a host's time into a bill.
type Billing struct {
	Unit  time.Duration // each one that has begun is billed in full
	Least float64       // the smallest bill
}

// NewPrice returns the price of a host that may live for a lifetime.
func NewPrice(currency string, hourly float64, billing Billing, lifetime time.Duration) Price {
	p := Price{Currency: currency, Hourly: millionths(hourly), Billing: billing}
	p.AtMost = p.Share(lifetime, 1).Amount
	return p
}

// Share divides the bill for a host that lived so long evenly among its gates.
func (p Price) Share(lived time.Duration, gates int) HostCost {
	unit := max(p.Billing.Unit, time.Second)
	billed := (lived + unit - 1).Truncate(unit)
	bill := max(p.Hourly*billed.Hours(), p.Billing.Least)
	return HostCost{Amount: millionths(bill / float64(gates)), Currency: p.Currency, Seconds: math.Ceil(lived.Seconds())}
}

// millionths rounds an amount, which rids it of binary fractions.
func millionths(amount float64) float64 { return math.Round(amount*1e6) / 1e6 }
