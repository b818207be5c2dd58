package gate

import "strings"

// Selects reports whether a pattern of --gate takes in the gate with this name.
// A * stands for any text. A module or a for_each stands for all of its gates.
func Selects(pattern, name string) bool {
	declared, _ := SplitTrial(name)
	return matches(pattern, name) || matches(pattern, declared) || matches(pattern+".*", name)
}

// MaySelectIn reports whether a pattern could select a gate whose name starts with prefix.
func MaySelectIn(pattern, prefix string) bool {
	fixed, _, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		fixed += "."
	}
	return strings.HasPrefix(prefix, fixed) || strings.HasPrefix(fixed, prefix)
}

func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return name == pattern
	}
	rest, ok := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
