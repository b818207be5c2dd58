package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/preset"
	"gatekeeper/internal/widen"
)

var agentTable = table[gate.Agent]{
	attr("run", scriptType, func(a *gate.Agent) *string { return &a.Run }, widen.OnChange(),
		"Any command. An agent needs this or `preset`"),
	attr("preset", stringType(oneOf(preset.Names()...)), func(a *gate.Agent) *string { return &a.Preset }, widen.OnChange(),
		"`claude-code`, `codex`, `gemini-cli` or `opencode`. A preset needs a `model` that it can speak to"),
	attr("version", stringType(version), func(a *gate.Agent) *string { return &a.Version }, widen.OnChange(),
		"An exact version of the preset, such as `\"1.2.3\"`").byDefault("the preset's pinned one"),
	attr("args", stringsType(anyText), func(a *gate.Agent) *[]string { return &a.Args }, widen.OnChange(),
		"More arguments for a preset"),
	attr("secrets", secretsType, func(a *gate.Agent) *[]string { return &a.Secrets }, widen.OnNewItem(),
		"The [secrets](#secrets) that the agent gets"),
	attr("timeout", durationType, func(a *gate.Agent) *gate.Duration { return &a.Timeout }, widen.OnRise().OrRemoval(),
		"How long the agent may run in each attempt"),
	attr("must_finish", mustFinishType, func(a *gate.Agent) **bool { return &a.MustFinish }, widen.WhenTurnedOff(),
		"If false, the patch is [proved anyway](nightly.md#an-agent-that-does-not-finish) when the agent exits non-zero or runs out of its time, steps, tokens or cost").or(new(true)),
}

var mustFinishType = valueType[*bool]{
	name: boolType.name,
	read: func(b *block, name string, fallback *bool) *bool { return new(b.boolean(name, *fallback)) },
	show: func(v *bool) []string { return boolType.show(*v) },
}

func decodeAgent(g *block) {
	b, ok := g.child("agent")
	if !ok {
		return
	}
	b.exactlyOne("agent", "run", "preset")
	g.gate.Agent = &gate.Agent{}
	agentTable.decode(b, g.gate.Agent)
	for _, name := range []string{"version", "args"} {
		if b.surely(name) && b.surely("run") && !b.has("preset") {
			b.errorf(name, "%s goes only with preset", name).hint("with run, write the whole command there")
		}
	}
	if modelIsKnown(g) {
		if err := preset.Check(*g.gate.Agent, g.gate.Model); err != nil {
			reason := gate.ReasonOf(err, gate.BadConfig)
			b.errorf("preset", "%s", reason.Message).hint("%s", reason.Hint)
		}
	}
}

// modelIsKnown is false where a mistake or a variable with no value has left
// the model's API or name empty.
func modelIsKnown(g *block) bool {
	m := g.gate.Model
	if m == nil {
		return !g.misspelt
	}
	b, _ := g.child("model")
	return m.API != "" && (m.Name != "" || !b.has("name") && !b.misspelt)
}
