package kubernetes

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/provider"
)

// overQuota reports whether a refusal is that of a ResourceQuota which is full.
func overQuota(refusal string) bool { return strings.Contains(refusal, "exceeded quota") }

// queue decides where a host that the quota has refused waits. It returns nil
// to wait here, within boot_timeout, for someone else's pods to go. But while
// this run has pods of its own, the host waits in the run's queue, where no
// clock runs and no call is made.
func (c *creation) queue(refusal string, since time.Time) error {
	if c.admitted.any() && time.Since(since) >= refusalPatience {
		return fmt.Errorf("%w: %s", provider.ErrQuota, refusal)
	}
	// What comes before these words names a new pod on every try.
	c.waiting(fmt.Sprintf("waiting for room in namespace %s: %s", c.name, refusal[strings.Index(refusal, "exceeded quota"):]))
	return nil
}

// admitted holds the names of this run's Jobs that have a pod.
type admitted struct {
	mu   sync.Mutex
	jobs map[string]bool
}

func (a *admitted) add(job string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.jobs == nil {
		a.jobs = map[string]bool{}
	}
	a.jobs[job] = true
}

func (a *admitted) remove(job string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.jobs, job)
}

func (a *admitted) any() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.jobs) > 0
}
