package wire

import (
	"time"

	"gatekeeper/internal/gate"
)

// Usage is what a command used of its room's resources.
type Usage struct {
	CPU         time.Duration
	PeakMemory  int64         // in bytes; zero where it is not known
	PassedLimit gate.Resource // empty when it passed none
}
