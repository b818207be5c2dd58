package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Format is a wire format.
type Format string

// The formats.
const (
	Anthropic Format = "anthropic"
	Responses Format = "openai-responses"
	Chat      Format = "openai-chat"
	Gemini    Format = "gemini"
)

// Reply is what the model says, in no format yet.
type Reply struct {
	ID     int
	Model  string
	Text   string
	Calls  []Tool
	Tokens int // 20 of them are output
	Cached int // of the input, read from the cache; by default 30
	Piece  int // characters of a call's input in each event; by default 16
}

// Every reply has so many tokens of output. In Anthropic's format, it also writes some to the cache.
const (
	outputTokens  = 20
	writtenTokens = 10
)

func (r Reply) inputTokens() int { return cmp.Or(r.Tokens, Tokens) - outputTokens }

func (r Reply) cachedTokens() int { return cmp.Or(r.Cached, 30) }

func (r Reply) callID(i int) string { return fmt.Sprintf("call_%d_%d", r.ID, i) }

func (r Reply) pieces(text string) []string {
	var pieces []string
	for piece := range slices.Chunk([]rune(text), cmp.Or(r.Piece, 16)) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}

// Whole returns the reply as a body that is not streamed.
func (r Reply) Whole(f Format) string {
	whole, _ := r.in(f)
	return encode(whole)
}

// Events returns the reply as server-sent events.
func (r Reply) Events(f Format) []string {
	_, events := r.in(f)
	var stream []string
	for _, e := range events {
		switch {
		case e["type"] != nil:
			stream = append(stream, fmt.Sprintf("event: %s\ndata: %s\n\n", e["type"], encode(e)))
		case f == Gemini:
			stream = append(stream, "data: "+encode(e)+"\r\n\r\n")
		default:
			stream = append(stream, "data: "+encode(e)+"\n\n")
		}
	}
	if f == Chat {
		stream = append(stream, "data: [DONE]\n\n")
	}
	return stream
}

func (r Reply) in(f Format) (whole object, events []object) {
	return map[Format]func() (object, []object){Anthropic: r.anthropic, Responses: r.responses, Chat: r.chat, Gemini: r.gemini}[f]()
}

func (r Reply) anthropic() (object, []object) {
	message := func(content []object, stop any, output int) object {
		return object{
			"id": fmt.Sprint("msg_", r.ID), "type": "message", "role": "assistant", "model": r.Model, "content": content, "stop_reason": stop,
			"usage": object{
				"input_tokens": r.inputTokens() - writtenTokens - r.cachedTokens(), "output_tokens": output,
				"cache_creation_input_tokens": writtenTokens, "cache_read_input_tokens": r.cachedTokens(),
			},
		}
	}
	content, stop := []object{}, "end_turn"
	events := []object{{"type": "message_start", "message": message(content, nil, 1)}}
	block := func(whole, empty object, kind, field, text string) {
		index := len(content)
		content = append(content, whole)
		events = append(events, object{"type": "content_block_start", "index": index, "content_block": empty})
		for _, piece := range r.pieces(text) {
			events = append(events, object{"type": "content_block_delta", "index": index, "delta": object{"type": kind, field: piece}})
		}
		events = append(events, object{"type": "content_block_stop", "index": index})
	}
	if r.Text != "" {
		block(object{"type": "text", "text": r.Text}, object{"type": "text", "text": ""}, "text_delta", "text", r.Text)
	}
	for i, c := range r.Calls {
		use := func(input any) object {
			return object{"type": "tool_use", "id": r.callID(i), "name": c.Name, "input": input}
		}
		block(use(json.RawMessage(c.Input)), use(object{}), "input_json_delta", "partial_json", c.Input)
		stop = "tool_use"
	}
	return message(content, stop, outputTokens), append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": outputTokens}},
		object{"type": "message_stop"})
}

func (r Reply) responses() (object, []object) {
	response := func(status string, output []object) object {
		return object{"id": fmt.Sprint("resp_", r.ID), "object": "response", "created_at": 1, "model": r.Model, "status": status, "output": output}
	}
	output := []object{}
	events := []object{{"type": "response.created", "response": response("in_progress", output)}}
	item := func(with func(text, status string) object, kind, field, text string) {
		index, done := len(output), with(text, "completed")
		output = append(output, done)
		events = append(events, object{"type": "response.output_item.added", "output_index": index, "item": with("", "in_progress")})
		for _, piece := range r.pieces(text) {
			events = append(events, object{"type": kind + ".delta", "item_id": done["id"], "output_index": index, "content_index": 0, "delta": piece})
		}
		events = append(events, object{"type": kind + ".done", "item_id": done["id"], "output_index": index, field: text},
			object{"type": "response.output_item.done", "output_index": index, "item": done})
	}
	if r.Text != "" {
		item(func(text, status string) object {
			return object{
				"type": "message", "id": fmt.Sprint("msg_", r.ID), "role": "assistant", "status": status,
				"content": []object{{"type": "output_text", "text": text, "annotations": []object{}}},
			}
		}, "response.output_text", "text", r.Text)
	}
	for i, c := range r.Calls {
		kind, field := "function_call", "arguments"
		if c.Program {
			kind, field = "custom_tool_call", "input"
		}
		item(func(input, status string) object {
			return object{"type": kind, "id": "fc_" + r.callID(i), "call_id": r.callID(i), "name": c.Name, field: input, "status": status}
		}, "response."+kind+"_"+field, field, c.Input)
	}
	whole := response("completed", output)
	whole["usage"] = object{
		"input_tokens": r.inputTokens(), "input_tokens_details": object{"cached_tokens": r.cachedTokens()},
		"output_tokens": outputTokens, "output_tokens_details": object{"reasoning_tokens": 5}, "total_tokens": r.inputTokens() + outputTokens,
	}
	return whole, append(events, object{"type": "response.completed", "response": whole})
}

func (r Reply) chat() (object, []object) {
	chunk := func(kind string, choices ...object) object {
		return object{"id": fmt.Sprint("chatcmpl-", r.ID), "object": kind, "created": 1, "model": r.Model, "choices": append([]object{}, choices...)}
	}
	var events []object
	delta := func(delta object, finish any) {
		events = append(events, chunk("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish}))
	}
	delta(object{"role": "assistant", "content": ""}, nil)
	for _, piece := range r.pieces(r.Text) {
		delta(object{"content": piece}, nil)
	}
	var calls []object
	finish := "stop"
	for i, c := range r.Calls {
		calls = append(calls, object{"id": r.callID(i), "type": "function", "function": object{"name": c.Name, "arguments": c.Input}})
		delta(object{"tool_calls": []object{{"index": i, "id": r.callID(i), "type": "function", "function": object{"name": c.Name, "arguments": ""}}}}, nil)
		for _, piece := range r.pieces(c.Input) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}}, nil)
		}
		finish = "tool_calls"
	}
	delta(object{}, finish)
	whole := chunk("chat.completion", object{"index": 0, "finish_reason": finish, "message": object{"role": "assistant", "content": r.Text, "tool_calls": calls}})
	last := chunk("chat.completion.chunk")
	last["usage"] = object{
		"prompt_tokens": r.inputTokens(), "prompt_tokens_details": object{"cached_tokens": r.cachedTokens()},
		"completion_tokens": outputTokens, "total_tokens": r.inputTokens() + outputTokens,
	}
	whole["usage"] = last["usage"]
	return whole, append(events, last)
}

func (r Reply) gemini() (object, []object) {
	chunk := func(last bool, parts ...object) object {
		candidate := object{"index": 0, "content": object{"role": "model", "parts": parts}}
		usage := object{"promptTokenCount": r.inputTokens(), "totalTokenCount": r.inputTokens()}
		if last {
			candidate["finishReason"] = "STOP"
			usage["cachedContentTokenCount"] = r.cachedTokens()
			usage["candidatesTokenCount"], usage["thoughtsTokenCount"], usage["totalTokenCount"] = outputTokens-5, 5, r.inputTokens()+outputTokens
		}
		return object{"candidates": []object{candidate}, "usageMetadata": usage}
	}
	var parts, events []object
	for _, piece := range r.pieces(r.Text) {
		parts = append(parts, object{"text": piece})
	}
	for _, c := range r.Calls {
		parts = append(parts, object{"functionCall": object{"name": c.Name, "args": json.RawMessage(c.Input)}})
	}
	if parts == nil {
		parts = []object{{"text": ""}}
	}
	for i, part := range parts {
		events = append(events, chunk(i == len(parts)-1, part))
	}
	return chunk(true, parts...), events
}
