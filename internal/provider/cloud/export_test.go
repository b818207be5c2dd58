package cloud

import "time"

// SetSettleTime shortens the search for what an unanswered call made.
func (p *Provider) SetSettleTime(d time.Duration) { p.settle = d }
