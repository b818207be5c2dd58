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

func matches(pattern, name string) bool { return Fits(strings.Split(pattern, "*"), name) }

// Fits reports whether s consists of the pieces, with any text between them.
func Fits(pieces []string, s string) bool {
	s, ok := strings.CutPrefix(s, pieces[0])
	if !ok || len(pieces) == 1 {
		return ok && s == ""
	}
	last := len(pieces) - 1
	for _, piece := range pieces[1:last] {
		if _, s, ok = strings.Cut(s, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(s, pieces[last])
}
