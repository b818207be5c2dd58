package broker

import (
	"net/http"
	"time"

	"gatekeeper/internal/gate"
)

// maxFailures is how many calls may find no endpoint, or none of this API, before
// the run stops. Agents would go on trying for minutes.
const maxFailures = 3

// health is how the endpoint has behaved.
type health struct {
	answered bool         // at least once
	failures int          // calls that got no readable answer, not even an error
	trouble  *gate.Reason // why the last call failed
	waited   time.Duration
}

// Trouble returns why the agent could not use its model, if it could not. Either
// the endpoint failed the last call, or the broker refused calls and none was
// ever answered. A failure that a later call got past, such as a 429, is not trouble.
func (b *Broker) Trouble() (gate.Reason, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	trouble := b.health.trouble
	if trouble == nil && !b.health.answered {
		trouble = b.refusals.first()
	}
	if trouble == nil {
		return gate.Reason{}, false
	}
	return *trouble, true
}

func (c *call) answered() {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	b.health = health{answered: true}
	b.lastFormat = c.to.format
}

// abandoned notes a call that ended before the endpoint said anything.
func (c *call) abandoned() {
	if c.to.counts {
		return
	}
	b := c.broker
	b.mu.Lock()
	if !b.health.answered && b.health.trouble == nil {
		b.health.trouble = new(b.endpoint.reason(failure{what: "never answered"}))
	}
	b.health.waited = time.Since(c.began)
	b.mu.Unlock()
	c.record(gate.Usage{Input: c.size / bytesPerToken, Estimated: 1}, true, nil)
}

// Waited returns how long the last call went unanswered before it was given up, if it was.
func (b *Broker) Waited() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.health.waited
}

// failed notes a call that the endpoint did not serve.
func (c *call) failed(f failure) {
	if c.to.counts {
		return // many compatible servers cannot count, and agents do without
	}
	b := c.broker
	reason := b.endpoint.reason(f)
	b.mu.Lock()
	defer b.mu.Unlock()
	h := &b.health
	h.trouble = &reason
	if f.status < 300 {
		h.failures++
	}
	// After an answer the agent may try again: some servers use OpenAI's code for an empty account as a rate limit.
	permanent := f.status/100 == 3 || f.status == http.StatusForbidden || f.needsFunds() || h.failures >= maxFailures
	if f.refusedKey() || f.status == http.StatusPaymentRequired || permanent && !h.answered {
		b.stop(reason)
	}
}
