package broker

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// chat is OpenAI's Chat Completions API, which most other servers speak too.
var chat = format{
	opaque:    []string{"parameters", "schema", "arguments"},
	forbidden: append([]string{"websearchoptions"}, gatewayMembers...),
	tool: func(tool *value) bool {
		kind := tool.get("type").text
		return kind == "function" || kind == "custom"
	},
	event: func(r *reply, _ string, data []byte) error { return chatChunk(r, data) },
	whole: chatChunk,
	ask: func(model, message string) (string, []byte) {
		return "/chat/completions", fmt.Appendf(nil, `{"model":%s,"messages":[{"role":"user","content":%s}]}`, quote(model), quote(message))
	},
}

// gatewayMembers are how compatible services are told to search the web, or to
// send the request to another model or endpoint.
var gatewayMembers = []string{"plugins", "searchparameters", "enablesearch", "datasources", "mcpservers", "models", "apibase", "extrabody"}

type chatFunction struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
	Input     string          `json:"input"` // of a custom tool
}

type chatCall struct {
	Index    *int          `json:"index"`
	ID       string        `json:"id"`
	Function chatFunction  `json:"function"`
	Custom   *chatFunction `json:"custom"`
}

type chatMessage struct {
	Content   json.RawMessage `json:"content"`
	ToolCalls []chatCall      `json:"tool_calls"`
	Legacy    *chatFunction   `json:"function_call"`
}

// chatChunk reads a piece of a stream, or a whole reply: they differ only in
// whether a choice has a delta or a message.
func chatChunk(r *reply, data []byte) error {
	var chunk struct {
		Choices []struct {
			Index   int          `json:"index"`
			Delta   chatMessage  `json:"delta"`
			Message *chatMessage `json:"message"`
			Finish  string       `json:"finish_reason"`
		} `json:"choices"`
		Usage struct {
			Prompt     count        `json:"prompt_tokens"`
			Details    inputDetails `json:"prompt_tokens_details"`
			CacheHits  count        `json:"prompt_cache_hit_tokens"` // DeepSeek's name for the cached tokens
			Completion count        `json:"completion_tokens"`
			Total      count        `json:"total_tokens"`
		} `json:"usage"`
		Error json.RawMessage `json:"error"`
	}
	if err := json.Unmarshal(data, &chunk); err != nil {
		return err
	}
	r.recognised = r.recognised || chunk.Choices != nil
	r.fail(chunk.Error)
	u := chunk.Usage
	u.Details.Cached = max(u.Details.Cached, u.CacheHits)
	r.meter(inclusiveUsage(u.Prompt, u.Completion, u.Total, u.Details), true)
	for _, choice := range chunk.Choices {
		if err := chatCalls(r, choice.Index, choice.Delta); err != nil {
			return err
		}
		if choice.Message != nil {
			r.text += jsonText(choice.Message.Content)
			if err := chatCalls(r, choice.Index, *choice.Message); err != nil {
				return err
			}
		}
		for _, d := range r.drafts {
			if d.slot[0] == choice.Index && (choice.Finish != "" || choice.Message != nil) {
				r.close(d)
			}
		}
	}
	return nil
}

func chatCalls(r *reply, choice int, message chatMessage) error {
	calls := message.ToolCalls
	if message.Legacy != nil {
		calls = append(calls, chatCall{Index: new(-1), Function: *message.Legacy})
	}
	for i, call := range calls {
		d, err := r.draft([2]int{choice, *cmp.Or(call.Index, &i)})
		if err != nil {
			return err
		}
		// Some servers give every call the same index, or none.
		if call.ID != "" && d.id != "" && call.ID != d.id {
			r.close(d)
			*d = draft{slot: d.slot}
		}
		function := *cmp.Or(call.Custom, &call.Function)
		d.id = cmp.Or(call.ID, d.id)
		d.tool = cmp.Or(function.Name, d.tool)
		d.program = d.program || call.Custom != nil
		if err := r.extend(d, jsonText(function.Arguments)+function.Input); err != nil {
			return err
		}
	}
	return nil
}
