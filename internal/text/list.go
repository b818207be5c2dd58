package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Listed is how many things a message names.
const Listed = 10

// List names the first few items, and counts the rest.
func List(items []string) string {
	if len(items) > Listed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:Listed], ", "), len(items)-Listed)
	}
	return strings.Join(items, ", ")
}

// Some is [List] for names that came from a room.
func Some(names []string) string {
	quoted := slices.Clone(names)
	for i, name := range quoted[:min(Listed, len(quoted))] {
		quoted[i] = strconv.Quote(name)
		if len(name) > 1000 { // not cut, since masking would miss half a secret
			quoted[i] = fmt.Sprintf("a name of %d bytes", len(name))
		}
	}
	return List(quoted)
}
