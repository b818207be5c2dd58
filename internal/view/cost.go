package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// costWords names each cost that is known. The model's is in the currency of
// the gate's prices, so the two are not added up.
func costWords(c receipt.Cost) string {
	var parts []string
	if m := c.Model; m != nil {
		words := fmt.Sprintf("model %.4f", m.Amount)
		if m.Estimated > 0 {
			words += fmt.Sprintf(" (%s estimated)", count(m.Estimated, "call"))
		}
		parts = append(parts, words)
	}
	if h := c.Host; h != nil {
		parts = append(parts, fmt.Sprintf("host %.4f %s", h.Amount, h.Currency))
	}
	return strings.Join(parts, ", ")
}

// plannedModel describes how a model is called and what it charges.
func plannedModel(m *gate.Model) (lines []string) {
	if m.Auth == gate.BearerAuth {
		lines = append(lines, "the key is sent as a bearer token")
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		lines = append(lines, fmt.Sprintf("header %s: %s", name, m.Headers[name]))
	}
	if p := m.Price; p != nil {
		lines = append(lines, fmt.Sprintf("a million tokens cost %s as input, %s as output, %s read from the cache and %s written to it",
			gate.Amount(p.Input), gate.Amount(p.Output), gate.Amount(p.CachedInput), gate.Amount(p.CacheWrite)))
	}
	return lines
}
