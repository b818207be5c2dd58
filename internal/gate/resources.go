package gate

import "fmt"

// Resources are the limits on each room of a gate. Zero is no limit.
type Resources struct {
	Memory    Bytes   `json:"memory,omitempty"`
	CPUs      float64 `json:"cpus,omitempty"`
	Processes int     `json:"processes,omitempty"` // threads count too
}

// Any reports whether there is a limit.
func (r Resources) Any() bool { return r.Memory > 0 || r.CPUs > 0 || r.Processes > 0 }

// Resource names a limit that a step can pass. A step that wants more CPU only waits for it.
type Resource string

// The resources, by the names of their attributes.
const (
	Memory    Resource = "memory"
	Processes Resource = "processes"
)

// Bytes is a size.
type Bytes int64

// String uses the largest unit in which the size is a whole number.
func (b Bytes) String() string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if b == 0 || b%1024 != 0 {
			break
		}
		b /= 1024
		unit = larger
	}
	return fmt.Sprintf("%d%s", int64(b), unit)
}
