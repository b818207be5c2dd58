package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// gemini is the Gemini API's generateContent.
var gemini = format{
	opaque:    []string{"args", "response", "parameters", "parametersjsonschema", "responseschema", "responsejsonschema"},
	forbidden: []string{"cachedcontent"}, // it can hold tools that the request does not show
	tool: func(tool *value) bool {
		for _, m := range tool.members {
			if m.folded != "functiondeclarations" {
				return false
			}
		}
		return true
	},
	event: func(r *reply, _ string, data []byte) error { return geminiChunk(r, data) },
	whole: geminiWhole,
	ask: func(model, message string) (string, []byte) {
		return "/v1beta/models/" + strings.TrimPrefix(model, "models/") + ":generateContent",
			fmt.Appendf(nil, `{"contents":[{"role":"user","parts":[{"text":%s}]}]}`, quote(message))
	},
}

var geminiPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/v1(?:beta|alpha)?/models/(\w[\w.@-]*):(generateContent|streamGenerateContent|countTokens)$`)
})

// geminiWhole reads one reply, or the array of them that a stream is when it
// was not asked for as events.
func geminiWhole(r *reply, body []byte) error {
	chunks := []json.RawMessage{body}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		chunks = nil
		if err := json.Unmarshal(body, &chunks); err != nil {
			return err
		}
	}
	for _, chunk := range chunks {
		if err := geminiChunk(r, chunk); err != nil {
			return err
		}
	}
	return nil
}

func geminiChunk(r *reply, data []byte) error {
	var chunk struct {
		Candidates []struct {
			Content struct {
				Parts []struct {
					Text    string `json:"text"`
					Thought bool   `json:"thought"`
					Call    *struct {
						Name    string            `json:"name"`
						Args    json.RawMessage   `json:"args"`
						Partial []json.RawMessage `json:"partialArgs"`
					} `json:"functionCall"`
				} `json:"parts"`
			} `json:"content"`
			Finish string `json:"finishReason"`
		} `json:"candidates"`
		Feedback json.RawMessage `json:"promptFeedback"`
		Usage    struct {
			Prompt     count `json:"promptTokenCount"`
			Cached     count `json:"cachedContentTokenCount"`
			ToolPrompt count `json:"toolUsePromptTokenCount"`
			Candidates count `json:"candidatesTokenCount"`
			Thoughts   count `json:"thoughtsTokenCount"`
			Total      count `json:"totalTokenCount"`
		} `json:"usageMetadata"`
		Error json.RawMessage `json:"error"`
	}
	if err := json.Unmarshal(data, &chunk); err != nil {
		return err
	}
	r.recognised = r.recognised || chunk.Candidates != nil || chunk.Feedback != nil
	r.fail(chunk.Error)
	final := len(chunk.Candidates) == 0
	for _, candidate := range chunk.Candidates {
		final = final || candidate.Finish != ""
		for _, part := range candidate.Content.Parts {
			switch {
			case part.Call != nil && len(part.Call.Partial) > 0: // only Vertex AI sends these
				return errors.New("a function call's arguments come in pieces")
			case part.Call != nil:
				r.call("", part.Call.Name, string(part.Call.Args), false)
			case !part.Thought && r.events == 0:
				r.text += part.Text
			}
		}
	}
	u := chunk.Usage
	r.meter(inclusiveUsage(u.Prompt+u.ToolPrompt, u.Candidates+u.Thoughts, u.Total, inputDetails{Cached: u.Cached}), final)
	return nil
}
