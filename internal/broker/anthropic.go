package broker

import (
	"encoding/json"
	"fmt"
	"strings"

	"gatekeeper/internal/gate"
)

// anthropic is the Messages API.
var anthropic = format{
	opaque:    []string{"input", "inputschema", "inputexamples", "schema"},
	forbidden: []string{"mcpservers", "container"},
	tool: func(tool *value) bool {
		kind := tool.get("type").text
		return kind == "" || kind == "custom" || hasPrefix(kind, "bash_2", "text_editor_2", "computer_2", "memory_2")
	},
	event: anthropicEvent,
	whole: anthropicWhole,
	ask: func(model, message string) (string, []byte) {
		return "/v1/messages", fmt.Appendf(nil, `{"model":%s,"max_tokens":4096,"messages":[{"role":"user","content":%s}]}`, quote(model), quote(message))
	},
}

type anthropicBlock struct {
	Type  string          `json:"type"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
	Text  string          `json:"text"`
}

func (b anthropicBlock) isCall() bool { return strings.HasSuffix(b.Type, "tool_use") }

// anthropicUsage is cumulative: each report replaces the counts that it holds.
type anthropicUsage struct {
	Type       string `json:"type"`         // of an iteration
	Input      count  `json:"input_tokens"` // neither read from the cache nor written to it
	CacheWrite count  `json:"cache_creation_input_tokens"`
	CacheRead  count  `json:"cache_read_input_tokens"`
	Output     count  `json:"output_tokens"`
	Written    struct {
		ForAnHour count `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	Iterations []anthropicUsage `json:"iterations"`
}

func (u anthropicUsage) total() gate.Usage {
	long := min(u.Written.ForAnHour.tokens(), u.CacheWrite.tokens())
	total := gate.Usage{
		Input: u.Input.tokens(), CachedInput: u.CacheRead.tokens(), Output: u.Output.tokens(),
		CacheWrite: u.CacheWrite.tokens() - long, LongCacheWrite: long,
	}
	for _, iteration := range u.Iterations {
		if iteration.Type == "compaction" { // billed, but left out of the counts above
			total = total.Plus(iteration.total())
		}
	}
	return total
}

func anthropicWhole(r *reply, body []byte) error {
	if err := anthropicMessage(r, body); err != nil {
		return err
	}
	r.meter(r.anthropic.total(), true)
	return nil
}

func anthropicMessage(r *reply, body []byte) error {
	message := struct {
		Content []anthropicBlock `json:"content"`
		Usage   *anthropicUsage  `json:"usage"`
		Error   json.RawMessage  `json:"error"`
	}{Usage: &r.anthropic}
	if err := json.Unmarshal(body, &message); err != nil {
		return err
	}
	r.recognised = r.recognised || message.Content != nil
	r.fail(message.Error)
	for _, block := range message.Content {
		r.text += block.Text
		if block.isCall() {
			r.call("", block.Name, string(block.Input), false)
		}
	}
	return nil
}

func anthropicEvent(r *reply, name string, data []byte) error {
	kind, err := eventType(name, data)
	switch kind {
	case "message_start", "message_delta", "message_stop", "error",
		"content_block_start", "content_block_delta", "content_block_stop":
		r.recognised = true
	default:
		return err
	}
	e := struct {
		Message json.RawMessage `json:"message"`
		Index   int             `json:"index"`
		Block   anthropicBlock  `json:"content_block"`
		Delta   struct {
			JSON string `json:"partial_json"`
		} `json:"delta"`
		Usage *anthropicUsage `json:"usage"`
	}{Usage: &r.anthropic}
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	switch {
	case kind == "error":
		r.fail(data)
	case kind == "message_start":
		err = anthropicMessage(r, e.Message)
	case kind == "content_block_start" && e.Block.isCall():
		d, err := r.draft([2]int{0, e.Index})
		if err != nil {
			return err
		}
		d.tool = e.Block.Name
		d.emitted = false
		// The input is empty here, unless a compatible server sends it whole.
		var input map[string]json.RawMessage
		if json.Unmarshal(e.Block.Input, &input) != nil || len(input) > 0 {
			return r.extend(d, string(e.Block.Input))
		}
	case kind == "content_block_delta" && e.Delta.JSON != "":
		d, err := r.draft([2]int{0, e.Index})
		if err != nil {
			return err
		}
		return r.extend(d, e.Delta.JSON)
	case kind == "content_block_stop":
		for _, d := range r.drafts {
			if d.slot[1] == e.Index {
				r.close(d)
			}
		}
	case kind == "message_delta" || kind == "message_stop":
		r.closeAll()
	}
	r.meter(r.anthropic.total(), kind == "message_delta" && hasUsage(data))
	return err
}

// hasUsage reports whether an event has a count. Without one in the closing
// event, all that is known of the output is its first token.
func hasUsage(data []byte) bool {
	var e struct {
		Usage *struct{} `json:"usage"`
	}
	return json.Unmarshal(data, &e) == nil && e.Usage != nil
}
