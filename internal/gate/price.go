package gate

import (
	"math"
	"strconv"
)

// Price is what a million tokens of each kind cost, in a currency of the user's choice.
type Price struct {
	Input       float64 `json:"input"`
	Output      float64 `json:"output"`
	CachedInput float64 `json:"cached_input"`
	CacheWrite  float64 `json:"cache_write"`
}

// Anthropic and OpenAI charge these multiples of their input price for writing to a cache.
const (
	cacheWriteFactor     = 1.25
	longCacheWriteFactor = 2
)

// CacheWritePrice returns the usual price of a write to the cache.
func CacheWritePrice(input float64) float64 { return math.Round(cacheWriteFactor*input*1e9) / 1e9 }

// Usage counts the tokens of model calls. Each token is of exactly one kind.
type Usage struct {
	Input          int `json:"input_tokens"`
	CachedInput    int `json:"cached_input_tokens"`
	CacheWrite     int `json:"cache_write_tokens"`
	LongCacheWrite int `json:"long_cache_write_tokens"` // kept for an hour
	Output         int `json:"output_tokens"`           // with the reasoning
	// Estimated is the number of calls for which the endpoint gave no complete count.
	Estimated int `json:"estimated_calls"`
}

// Tokens returns the number of tokens of all kinds.
func (u Usage) Tokens() int {
	return u.Input + u.CachedInput + u.CacheWrite + u.LongCacheWrite + u.Output
}

// Plus returns the sum of two usages.
func (u Usage) Plus(other Usage) Usage { return u.add(other, 1) }

// Minus returns what was used since an earlier usage.
func (u Usage) Minus(earlier Usage) Usage { return u.add(earlier, -1) }

func (u Usage) add(other Usage, sign int) Usage {
	u.Input += sign * other.Input
	u.CachedInput += sign * other.CachedInput
	u.CacheWrite += sign * other.CacheWrite
	u.LongCacheWrite += sign * other.LongCacheWrite
	u.Output += sign * other.Output
	u.Estimated += sign * other.Estimated
	return u
}

// Of returns what a usage costs. It rounds to billionths, so that a cost which
// equals its limit in decimals also equals it as a float.
func (p Price) Of(u Usage) float64 {
	millionths := float64(u.Input)*p.Input +
		float64(u.CachedInput)*p.CachedInput +
		float64(u.CacheWrite)*p.CacheWrite +
		float64(u.LongCacheWrite)*max(p.CacheWrite, longCacheWriteFactor*p.Input) +
		float64(u.Output)*p.Output
	return math.Round(millionths*1e3) / 1e9
}

// Amount writes an amount of money in full, with no exponent.
func Amount(money float64) string { return strconv.FormatFloat(money, 'f', -1, 64) }
