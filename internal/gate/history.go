package gate

import (
	"fmt"
	"math"
	"strconv"
)

// History is how many generations of the commit's ancestors the rooms get.
type History int

// AllHistory stands for every ancestor.
const AllHistory History = math.MaxInt32

func (h History) String() string {
	if h == AllHistory {
		return "all"
	}
	return strconv.Itoa(int(h))
}

// MarshalText implements [encoding.TextMarshaler].
func (h History) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads "all" or a whole number.
func (h *History) UnmarshalText(text []byte) error {
	if string(text) == "all" {
		*h = AllHistory
		return nil
	}
	n, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil {
		return fmt.Errorf(`%.40q is not a number of ancestors, or "all"`, text)
	}
	*h = History(n)
	return nil
}

// Tag is a git tag that a room gets.
type Tag struct {
	Name string `json:"name"` // without refs/tags/
	ID   string `json:"id"`   // of the tag's own object, or of the commit if it has none
}
