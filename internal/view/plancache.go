package view

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
)

// plannedCache describes a setup's cache.
func plannedCache(g *gate.Gate, c *gate.Cache) string {
	words := "key " + orNone(c.Key) + "; paths " + orNone(c.Paths)
	if c.WholeCheckout {
		words += "; sees the whole checkout"
	}
	if c.Keep > 0 && !catalog.Of(g.Host).Disposable {
		return words + "; kept for " + c.Keep.String()
	}
	return words + "; ends with the run"
}
