package broker

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit/model"
)

// A token of input costs 0.01, a cached one 0.001, and one of output 0.1.
var testPrice = gate.Price{Input: 1e4, CachedInput: 1e3, CacheWrite: 1e4, Output: 1e5}

// turnCost is for the scripted model's 70 tokens of input, 30 cached ones and 20 of output.
const turnCost = 2.73

func priced(t *testing.T, f model.Format, endpoint string, limit float64) *testBroker {
	d := open(t, f, endpoint, model.Key, gate.Limits{Steps: 80, Cost: limit})
	d.config.Model.Price = &testPrice
	return d
}

func TestCachedTokensArePricedApart(t *testing.T) {
	eachWay(t, func(t *testing.T, f model.Format, stream bool) {
		// Gemini's first chunk does not say yet what was cached. At its face value it would pass the limit.
		m := model.Start(t, model.Turn{Text: "A reply that takes several events.", Tokens: 1020, Cached: 900})
		d := priced(t, f, m.URL, 4)
		if status, body := d.send(d.request(stream)); status != 200 {
			t.Errorf("got %d %s", status, body)
		}
		d.finish("")
		if used := d.Usage(); testPrice.Of(used) != 3.9 || used.CachedInput != 900 || used.Estimated != 0 {
			t.Errorf("%+v costs %v", used, testPrice.Of(used))
		}
	})
}

func TestACostLimitIsPassedByOneCallAtMost(t *testing.T) {
	eachWay(t, func(t *testing.T, f model.Format, stream bool) {
		for limit, calls := range map[float64]int{8.19: 3, 8.191: 4} {
			m := model.Start(t)
			d := priced(t, f, m.URL, limit)
			var wg sync.WaitGroup
			for range 8 {
				wg.Go(func() { d.send(d.request(stream)) })
			}
			wg.Wait()
			d.finish(gate.CostLimit)
			if cost := testPrice.Of(d.Usage()); len(m.Requests()) != calls || fmt.Sprintf("%.2f", cost/turnCost) != fmt.Sprint(calls, ".00") {
				t.Errorf("limit %v: %d calls cost %v, want %d calls", limit, len(m.Requests()), cost, calls)
			}
		}
	})
}

func TestEarlierAttemptsCountAgainstTheCost(t *testing.T) {
	m := model.Start(t)
	d := priced(t, model.Chat, m.URL, 1)
	d.config.Spent = gate.Usage{Output: 10}
	d.send(d.request(false))
	if d.finish(gate.CostLimit); len(m.Requests()) != 0 {
		t.Error("a call was made with no money left")
	}
}

func TestUsageAsEndpointsReportIt(t *testing.T) {
	const start = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":5,"output_tokens":1,` +
		`"cache_creation_input_tokens":30,"cache_creation":{"ephemeral_5m_input_tokens":10,"ephemeral_1h_input_tokens":20}}}}`
	for name, c := range map[string]struct {
		format model.Format
		events []string
		want   gate.Usage
	}{
		"writes for an hour": {model.Anthropic, []string{start, `{"type":"message_delta","usage":{"output_tokens":9,"cache_creation_input_tokens":30}}`},
			gate.Usage{Input: 5, CacheWrite: 10, LongCacheWrite: 20, Output: 9}},
		"no closing count": {model.Anthropic, []string{start, `{"type":"message_delta","delta":{}}`},
			gate.Usage{Input: 5, CacheWrite: 10, LongCacheWrite: 20, Output: 3, Estimated: 1}},
		"writes among the input": {model.Responses, []string{`{"type":"response.completed","response":{"output":[],"usage":` +
			`{"input_tokens":100,"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},"output_tokens":7}}}`},
			gate.Usage{Input: 10, CachedInput: 60, CacheWrite: 30, Output: 7}},
		"DeepSeek's cache": {model.Chat, []string{`{"choices":[],"usage":{"prompt_tokens":100,"prompt_cache_hit_tokens":64,"completion_tokens":7}}`},
			gate.Usage{Input: 36, CachedInput: 64, Output: 7}},
		"reasoning only in the total": {model.Chat, []string{`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":7,"total_tokens":150}}`},
			gate.Usage{Input: 100, Output: 50}},
		"no input counted": {model.Chat, []string{`{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":7}}`},
			gate.Usage{Input: 1000, Output: 7, Estimated: 1}},
		"counts of zero": {model.Chat, []string{`{"choices":[],"usage":{"prompt_tokens":0,"completion_tokens":0}}`},
			gate.Usage{Input: 1000, Output: 1, Estimated: 1}},
		"no count, and a long call in one event": {model.Chat,
			[]string{`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"` + strings.Repeat("a", 800) + `"}}]}}]}`},
			gate.Usage{Input: 1000, Output: 200, Estimated: 1}},
		"no count from Gemini": {model.Gemini, []string{`{"candidates":[{"finishReason":"STOP"}]}`}, gate.Usage{Input: 1000, Output: 1, Estimated: 1}},
		"no count in a response": {model.Responses, []string{`{"type":"response.completed","response":{"output":[],"usage":null}}`},
			gate.Usage{Input: 1000, Output: 1, Estimated: 1}},
	} {
		d := priced(t, c.format, serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: "+strings.Join(c.events, "\n\ndata: ")+"\n\n")
		}), 0)
		d.send(d.post(d.request(true).URL.RequestURI(), fmt.Sprintf("%-4000s", `{"model":"m"}`)))
		if d.finish(""); d.Usage() != c.want {
			t.Errorf("%s: got %+v, want %+v", name, d.Usage(), c.want)
		}
	}
}

func TestNoCountRefundsOrLosesTokens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string) count {
			return count(rapid.OneOf(rapid.IntRange(-5, 200), rapid.Int()).Draw(t, name))
		}
		input, output, total := draw("input"), draw("output"), draw("total")
		u := inclusiveUsage(input, output, total, inputDetails{draw("cached"), draw("written")})
		if min(u.Input, u.CachedInput, u.CacheWrite, u.Output) < 0 || u.Tokens() != max(total.tokens(), input.tokens()+output.tokens()) {
			t.Fatalf("got %+v", u)
		}
	})
}
