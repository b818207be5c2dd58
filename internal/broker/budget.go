package broker

import (
	"context"

	"gatekeeper/internal/gate"
)

// maxOutput is more tokens than a model puts in one reply.
const maxOutput = 1 << 17

// budget is what the agent has used, and what its calls in flight may yet use.
type budget struct {
	steps, tokens int
	charged       gate.Usage // of the calls whose count is final
	inFlight      int
	reserved      gate.Usage
	changed       chan struct{} // closed and replaced when a call ends
}

// Usage returns what the agent's calls have used. It is complete after [Broker.Close].
func (b *Broker) Usage() gate.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.budget.charged
}

// reserve is the most that the call can use: a token is at least a byte, and
// no input costs more than a long write to the cache.
func (c *call) reserve() gate.Usage { return gate.Usage{LongCacheWrite: c.size, Output: maxOutput} }

// spent returns the run's tokens and cost, with some more usage added. b.mu is held.
func (b *Broker) spent(more gate.Usage) (tokens int, cost float64) {
	more = more.Plus(b.config.Spent)
	if price := b.config.Model.Price; price != nil {
		cost = price.Of(b.budget.charged.Plus(more))
	}
	return b.budget.tokens + more.Tokens(), cost
}

// admit waits until the call may start, and reports whether it may. A call
// starts beside others only if they cannot spend the rest of a budget, so a
// limit is passed by one call at most.
func (c *call) admit(ctx context.Context) bool {
	b := c.broker
	used := &c.broker.budget
	limits := c.broker.config.Limits
	b.mu.Lock()
	defer b.mu.Unlock()
	for ctx.Err() == nil && b.ctx.Err() == nil {
		stepsLeft := used.steps+used.inFlight < limits.Steps
		tokens, cost := b.spent(used.reserved)
		tokensLeft := limits.Tokens == 0 || tokens < limits.Tokens
		moneyLeft := limits.Cost == 0 || cost < limits.Cost
		switch {
		case stepsLeft && tokensLeft && moneyLeft:
			used.inFlight++
			used.reserved = used.reserved.Plus(c.reserve())
			return true
		case used.inFlight > 0:
			changed := used.changed
			b.mu.Unlock()
			select {
			case <-changed:
			case <-ctx.Done():
			}
			b.mu.Lock()
		case !tokensLeft:
			b.stopForTokens()
		case !moneyLeft:
			b.stopForCost()
		default:
			b.stop(gate.Reasonf(gate.StepLimit, "the agent asked for more after its limit of %d steps", limits.Steps).
				WithHint("narrow the task, or raise limits.steps"))
		}
	}
	return false
}

func (c *call) release() {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	b.budget.inFlight--
	b.budget.reserved = b.budget.reserved.Minus(c.reserve())
	close(b.budget.changed)
	b.budget.changed = make(chan struct{})
}

// record charges the call's tokens so far and records its new steps. It reports
// whether the run goes on. Only a final count is priced, because an early one
// may not yet say which tokens came from the cache.
func (c *call) record(usage gate.Usage, final bool, steps []gate.TraceStep) bool {
	b := c.broker
	used := &c.broker.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if final {
		used.charged = used.charged.Minus(c.charged).Plus(usage)
		c.charged = usage
	}
	if tokens := usage.Tokens(); tokens > c.tokens {
		used.tokens += tokens - c.tokens
		c.tokens = tokens
		b.config.Recorder.Tokens(used.tokens)
	}
	for _, step := range steps {
		step.Tokens = used.tokens
		used.steps++
		c.steps++
		if !b.config.Recorder.Model(step) {
			b.cancel() // the recorder gives the reason
		}
	}
	tokens, cost := b.spent(gate.Usage{})
	switch limits := b.config.Limits; {
	case limits.Tokens > 0 && tokens > limits.Tokens:
		b.stopForTokens()
	case limits.Cost > 0 && cost > limits.Cost:
		b.stopForCost()
	}
	return b.ctx.Err() == nil
}

// stopForTokens and stopForCost end a run whose budget is spent. b.mu is held.
func (b *Broker) stopForTokens() {
	tokens, _ := b.spent(gate.Usage{})
	b.stopForBudget(gate.Reasonf(gate.TokenLimit, "the agent used %d tokens, and its limit is %d", tokens, b.config.Limits.Tokens).
		WithHint("narrow the task, or raise limits.tokens; cached input counts each time that it is sent"))
}

func (b *Broker) stopForCost() {
	_, cost := b.spent(gate.Usage{})
	b.stopForBudget(gate.Reasonf(gate.CostLimit, "the agent's calls to the model cost %s, and its limit is %s", gate.Amount(cost), gate.Amount(b.config.Limits.Cost)).
		WithHint("narrow the task, or raise limits.cost"))
}

func (b *Broker) stopForBudget(reason gate.Reason) {
	if h := b.health; !h.answered && h.trouble != nil && b.budget.steps == 0 { // all of it went on calls that the endpoint failed
		reason = *h.trouble
	}
	b.stop(reason)
}
