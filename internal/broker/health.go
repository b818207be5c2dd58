package broker

import (
	"net/http"
	"net/url"
	"strings"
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
		b.health.trouble = new(b.endpoint.reason(0, "never answered"))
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

// failed notes a call that the endpoint did not serve. The status is zero when
// there was none.
func (c *call) failed(status int, what string) {
	if c.to.counts {
		return // many compatible servers cannot count, and agents do without
	}
	b := c.broker
	if strings.Contains(what, "API key not valid") || strings.Contains(what, "API key expired") {
		status = http.StatusUnauthorized // Gemini says so with a 400
	}
	reason := b.endpoint.reason(status, what)
	b.mu.Lock()
	defer b.mu.Unlock()
	h := &b.health
	h.trouble = &reason
	if status < 300 {
		h.failures++
	}
	permanent := status/100 == 3 || status == http.StatusForbidden || h.failures >= maxFailures
	if status == http.StatusUnauthorized || status == http.StatusPaymentRequired || permanent && !h.answered {
		b.stop(reason)
	}
}

func (e *endpoint) reason(status int, what string) gate.Reason {
	where := e.model.BaseURL
	if u, err := url.Parse(where); err == nil {
		where = u.Host
	}
	reason := gate.Reasonf(gate.BadModel, "the model at %s %s", where, e.mask.String(what))
	switch {
	case status == http.StatusUnauthorized && e.key == "":
		return reason.WithHint("no key was sent: name the variable that holds one in model.key_env")
	case status == http.StatusUnauthorized || status == http.StatusPaymentRequired || status == http.StatusForbidden:
		return reason.WithHint("check the key in %s, and its account", e.model.KeyEnv)
	case status == http.StatusTooManyRequests || status >= 500:
		return reason.WithHint("run the gate again later")
	case status == 0:
		return reason.WithHint("check model.base_url; it is dialled from this machine, not from the host")
	}
	return reason.WithHint("if it is not a passing fault, check model.api, model.name and model.base_url, which ends in /v1 for openai and before it for the others")
}
