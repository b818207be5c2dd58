package glob

import (
	"slices"
	"strings"
)

// matches reports whether the pattern matches the path itself.
func (p pattern) matches(path string) (matched bool) {
	if !p.rooted {
		return matchName(p.segments[0].atoms, path[strings.LastIndexByte(path, '/')+1:])
	}
	p.walk(path, func(_ int, isLast bool) { matched = isLast })
	return matched
}

// walk calls found for each folder above the path that the pattern matches, and
// for the path itself if it matches. A top-level name has depth zero. Each name
// is read once, so the time grows in line with the depth of the path.
func (p pattern) walk(path string, found func(depth int, isLast bool)) {
	// reached[i] says that the first i segments match the names read so far.
	reached := make([]bool, len(p.segments)+1)
	reached[0] = true
	for depth, more := 0, true; more; depth++ {
		var name string
		name, path, more = strings.Cut(path, "/")
		if !p.rooted {
			if matchName(p.segments[0].atoms, name) {
				found(depth, !more)
			}
			continue
		}
		p.advance(reached, name)
		if reached[len(p.segments)] {
			found(depth, !more)
		} else if !slices.Contains(reached, true) {
			return
		}
	}
}

// advance updates reached for one more name. No rooted pattern ends in "**",
// because parse adds a segment after it.
func (p pattern) advance(reached []bool, name string) {
	for i, s := range p.segments {
		if s.anyDepth && reached[i] {
			reached[i+1] = true // "**" may stand for no folder at all
		}
	}
	reached[len(p.segments)] = false
	for i, s := range slices.Backward(p.segments) {
		if reached[i] && !s.anyDepth {
			reached[i] = false
			reached[i+1] = reached[i+1] || matchName(s.atoms, name)
		}
	}
}
