package broker

import (
	"context"

	"gatekeeper/internal/gate"
)

const (
	// bytesPerToken estimates a call whose endpoint gave no count, so that
	// hanging up before the count, or not asking for one, saves nothing.
	bytesPerToken = 4
	// maxOutput is more tokens than a model puts in one reply.
	maxOutput = 1 << 17
)

// budget is what the run has used, and what its calls in flight may yet use.
type budget struct {
	steps, tokens int
	inFlight      int
	reserved      int           // tokens
	changed       chan struct{} // closed and replaced when a call ends
}

// reserve is the most that the call can cost: a token is at least a byte.
func (c *call) reserve() int { return c.size + maxOutput }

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
		tokensLeft := limits.Tokens == 0 || used.tokens+used.reserved < limits.Tokens
		switch {
		case stepsLeft && tokensLeft:
			used.inFlight++
			used.reserved += c.reserve()
			return true
		case used.inFlight > 0:
			changed := used.changed
			b.mu.Unlock()
			select {
			case <-changed:
			case <-ctx.Done():
			}
			b.mu.Lock()
		case tokensLeft:
			b.stop(gate.Reasonf(gate.StepLimit, "the agent asked for more after its limit of %d steps", limits.Steps).
				WithHint("narrow the task, or raise limits.steps"))
		default:
			b.stopForTokens()
		}
	}
	return false
}

func (c *call) release() {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	b.budget.inFlight--
	b.budget.reserved -= c.reserve()
	close(b.budget.changed)
	b.budget.changed = make(chan struct{})
}

// record charges the call's tokens so far and records its new steps. It reports
// whether the run goes on.
func (c *call) record(tokens int, steps []gate.TraceStep) bool {
	b := c.broker
	used := &c.broker.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if tokens > c.tokens {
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
	if limit := b.config.Limits.Tokens; limit > 0 && used.tokens > limit {
		b.stopForTokens()
	}
	return b.ctx.Err() == nil
}

func (b *Broker) stopForTokens() {
	if h := b.health; !h.answered && h.trouble != nil && b.budget.steps == 0 { // all of it went on calls that the endpoint failed
		b.stop(*h.trouble)
		return
	}
	b.stop(gate.Reasonf(gate.TokenLimit, "the agent used %d tokens, and its limit is %d", b.budget.tokens, b.config.Limits.Tokens).
		WithHint("narrow the task, or raise limits.tokens; cached input counts each time that it is sent"))
}
