package widen

import "gatekeeper/internal/gate"

// OnMoreHistory is for how many of a commit's ancestors are sent.
func OnMoreHistory() Rule {
	ancestors := func(values []string) (h gate.History) {
		for _, value := range values {
			_ = h.UnmarshalText([]byte(value)) // gatekeeper wrote it
		}
		return h
	}
	return Rule{When: "it is added, or rises", Within: func(before, after []string) bool { return ancestors(after) <= ancestors(before) }}
}
