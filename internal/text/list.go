package text

import (
	"fmt"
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
