package broker

import "gatekeeper/internal/gate"

// bytesPerToken estimates a call whose endpoint gave no count, so that hanging
// up before the count, or not asking for one, saves nothing.
const bytesPerToken = 4

// count is a number of tokens that an endpoint reported.
type count int

// tokens keeps a count within bounds, so that no reply can refund tokens or
// overflow a sum.
func (c count) tokens() int { return min(max(int(c), 0), 1<<40) }

// inputDetails is the part of OpenAI's usage that divides the input up.
type inputDetails struct {
	Cached     count `json:"cached_tokens"`
	CacheWrite count `json:"cache_write_tokens"`
}

// inclusiveUsage reads the counts of an API in which the input includes what
// was read from the cache and written to it.
func inclusiveUsage(input, output, total count, details inputDetails) gate.Usage {
	u := gate.Usage{Input: input.tokens(), Output: output.tokens()}
	// Some servers count reasoning only in the total, and some give nothing but a total.
	if rest := total.tokens() - u.Tokens(); rest > 0 && u.Input > 0 {
		u.Output += rest
	} else if rest > 0 {
		u.Input = rest
	}
	u.CachedInput = min(details.Cached.tokens(), u.Input)
	u.CacheWrite = min(details.CacheWrite.tokens(), u.Input-u.CachedInput)
	u.Input -= u.CachedInput + u.CacheWrite
	return u
}

// meter notes the endpoint's count of the reply's tokens so far.
func (r *reply) meter(u gate.Usage, final bool) {
	if u.Tokens() > 0 && u.Tokens() >= r.usage.Tokens() {
		r.usage = u
	}
	r.metered = r.metered || final && u.Tokens() > 0
}

// estimate fills in what the endpoint has not counted by the end of a reply.
// Input that is guessed is priced as if none of it was cached.
func (r *reply) estimate(requestBytes, generated int) {
	u := &r.usage
	if u.Tokens() == u.Output {
		u.Input = requestBytes / bytesPerToken
		u.Estimated = 1
	}
	if !r.metered {
		u.Output += max(generated, r.callBytes/bytesPerToken)
		u.Estimated = 1
	}
}
