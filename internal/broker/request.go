package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
)

// vet says why a request may not be sent. One that may is sent byte for byte.
// pinned is the only model allowed, if there is one.
func vet(body []byte, to route, pinned string) error {
	request, err := parseObject(body)
	if err != nil {
		return fmt.Errorf("cannot read the request: %w", err)
	}
	// A server that does not find the name as it spells it may use a default.
	named := to.model != "" || slices.ContainsFunc(request.members, func(m member) bool { return m.name == "model" })
	if pinned != "" && !named {
		return gate.Reasonf(gate.BadModel, "the request names no model, and the gate pins %q", pinned).
			WithHint("have the agent ask for $MODEL_NAME, or remove name from the model block")
	}
	v := vetter{to.format, pinned}
	if to.model != "" {
		if err := v.model(to.model); err != nil {
			return err
		}
	}
	return v.walk(request)
}

type vetter struct {
	*format
	pinned string
}

// walk checks every member at any depth: the APIs take tools, models and URLs
// in the middle of a conversation as well as at the top.
func (v vetter) walk(parent *value) error {
	for _, item := range parent.items {
		if err := v.walk(item); err != nil {
			return err
		}
	}
	seen := make(map[string]bool, len(parent.members))
	for _, m := range parent.members {
		if seen[m.folded] {
			return fmt.Errorf("the request gives %.40q twice", m.name)
		}
		seen[m.folded] = true
		if slices.Contains(v.opaque, m.folded) || strings.HasSuffix(m.folded, "metadata") {
			continue
		}
		if err := cmp.Or(v.member(m), v.walk(m.value)); err != nil {
			return err
		}
	}
	return nil
}

func (v vetter) member(m member) error {
	switch name, text := m.folded, m.value.text; {
	case name == "model":
		return v.model(text)
	case !m.value.set:
	case slices.Contains(v.forbidden, name), name == "fileid", name == "fallbacks" && v.pinned != "":
		return fmt.Errorf("the request uses %.40q, which makes the endpoint do more than answer", m.name)
	case name == "tools", name == "definition" && v.format == &anthropic:
		tools := m.value.items
		if tools == nil {
			tools = []*value{m.value}
		}
		for _, tool := range tools {
			if tool.items != nil || !v.tool(tool) {
				return fmt.Errorf("the request offers a tool that runs at the endpoint (%.40q)", toolName(tool))
			}
		}
	case text != "" && !strings.HasPrefix(text, "data:") && (strings.HasSuffix(name, "url") || strings.HasSuffix(name, "uri")),
		name == "filedata" && strings.Contains(text, "://"):
		return fmt.Errorf("the request gives the endpoint a URL to fetch (%.40q)", m.name)
	}
	return nil
}

func (v vetter) model(name string) error {
	if v.pinned != "" && v.plainName(name) != v.plainName(v.pinned) {
		return gate.Reasonf(gate.BadModel, "the request asks for the model %.80q, and the gate pins %q", name, v.pinned).
			WithHint("write name = %.80q in the model block, or have the agent ask for $MODEL_NAME", name)
	}
	return nil
}

// plainName removes what does not change which model a name means. Claude Code
// takes "[1m]" for a long context, and leaves it out of the name that it sends.
func (f *format) plainName(model string) string {
	switch f {
	case &gemini:
		return strings.TrimPrefix(model, "models/")
	case &anthropic:
		return strings.TrimSuffix(model, "[1m]")
	}
	return model
}

func toolName(tool *value) string {
	name := tool.get("type").text
	for _, m := range tool.members {
		if m.folded != "functiondeclarations" {
			name = cmp.Or(name, m.name)
		}
	}
	return name
}
