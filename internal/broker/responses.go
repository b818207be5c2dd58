package broker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// responses is OpenAI's Responses API.
var responses = format{
	opaque: []string{"parameters", "outputschema", "schema", "arguments"},
	// A stored prompt or conversation can bring tools that the request does not
	// show, and a background response is read by a path of its own.
	forbidden: append([]string{"prompt", "conversation", "background"}, gatewayMembers...),
	tool: func(tool *value) bool {
		switch tool.get("type").text {
		case "function", "custom", "namespace", "local_shell", "apply_patch", "computer", "computer_use_preview":
			return true
		case "shell":
			return tool.get("environment").get("type").text == "local"
		case "tool_search":
			return tool.get("execution").text == "client"
		}
		return false
	},
	event: responsesEvent,
	whole: responsesWhole,
	ask: func(model, message string) (string, []byte) {
		return "/responses", fmt.Appendf(nil, `{"model":%s,"store":false,"input":%s}`, quote(model), quote(message))
	},
}

type responsesItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"` // function_call, tool_search_call
	Input     json.RawMessage `json:"input"`     // custom_tool_call
	Action    json.RawMessage `json:"action"`    // shell_call, local_shell_call, computer_call
	Operation json.RawMessage `json:"operation"` // apply_patch_call
	Content   json.RawMessage `json:"content"`   // message
}

func (item responsesItem) isCall() bool    { return strings.HasSuffix(item.Type, "_call") }
func (item responsesItem) isProgram() bool { return item.Type == "custom_tool_call" }
func (item responsesItem) tool() string {
	return cmp.Or(item.Name, strings.TrimSuffix(item.Type, "_call"))
}

// id is the same in each of the events that repeat the item.
func (item responsesItem) id(index int) string {
	return cmp.Or(item.CallID, item.ID, fmt.Sprint(index))
}

func (item responsesItem) input() string {
	return cmp.Or(jsonText(item.Arguments), jsonText(item.Input), jsonText(item.Action), jsonText(item.Operation))
}

func responsesWhole(r *reply, body []byte) error {
	var response struct {
		Output []responsesItem `json:"output"`
		Error  json.RawMessage `json:"error"`
		Usage  struct {
			Input   count        `json:"input_tokens"`
			Details inputDetails `json:"input_tokens_details"`
			Output  count        `json:"output_tokens"`
			Total   count        `json:"total_tokens"`
		} `json:"usage"`
	}
	if err := json.Unmarshal(body, &response); err != nil {
		return err
	}
	r.recognised = r.recognised || response.Output != nil
	r.fail(response.Error)
	u := response.Usage
	r.meter(inclusiveUsage(u.Input, u.Output, u.Total, u.Details), true)
	for i, item := range response.Output {
		var parts []struct {
			Text string `json:"text"`
		}
		if item.isCall() {
			r.call(item.id(i), item.tool(), item.input(), item.isProgram())
		} else if item.Type == "message" && json.Unmarshal(item.Content, &parts) == nil {
			for _, part := range parts {
				r.text += part.Text
			}
		}
	}
	return nil
}

func responsesEvent(r *reply, name string, data []byte) error {
	kind, err := eventType(name, data)
	step, ours := strings.CutPrefix(kind, "response.")
	r.recognised = r.recognised || ours
	switch step {
	case "error":
		r.fail(data)
		return nil
	case "completed", "incomplete", "failed", "output_item.added", "output_item.done",
		"function_call_arguments.delta", "function_call_arguments.done",
		"custom_tool_call_input.delta", "custom_tool_call_input.done":
	default:
		return err
	}
	var e struct {
		responsesItem                 // the arguments or input of a ….done
		Index         int             `json:"output_index"`
		Item          responsesItem   `json:"item"`
		Delta         string          `json:"delta"`
		Response      json.RawMessage `json:"response"`
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	if !strings.Contains(step, ".") {
		r.closeAll()
		return responsesWhole(r, e.Response)
	}
	if strings.HasPrefix(step, "output_item") && !e.Item.isCall() {
		return nil
	}
	d, err := r.draft([2]int{0, e.Index})
	if err != nil {
		return err
	}
	whole := e.input()
	if strings.HasPrefix(step, "output_item") {
		d.id = e.Item.id(e.Index)
		d.tool = e.Item.tool()
		d.program = e.Item.isProgram()
		whole = e.Item.input()
	}
	switch {
	case strings.HasSuffix(step, ".delta"):
		return r.extend(d, e.Delta)
	case strings.HasSuffix(step, ".done"):
		// Some clients run the joined pieces and some the whole. They count as
		// one call only if they agree.
		if len(d.input) > 0 {
			r.close(d)
		}
		if whole != "" || !d.emitted {
			r.call(d.id, d.tool, whole, d.program)
		}
		d.emitted = true
	}
	return nil
}
