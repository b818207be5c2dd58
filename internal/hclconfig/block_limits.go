package hclconfig

import (
	"math"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var limitsTable = table[gate.Limits]{
	attr("wall_clock", durationType, func(l *gate.Limits) *gate.Duration { return &l.WallClock }, widen.OnRise(),
		"A hard stop on all that runs in the rooms").required(),
	attr("steps", countType(math.MaxInt32), func(l *gate.Limits) *int { return &l.Steps }, widen.OnRise(),
		"A hard stop on the agent's steps").or(gate.DefaultSteps),
	attr("tokens", countType(math.MaxInt), func(l *gate.Limits) *int { return &l.Tokens }, widen.OnRise().OrRemoval(),
		"A hard stop on the agent's tokens, which are counted only with a `model`"),
	attr("cost", costType, func(l *gate.Limits) *float64 { return &l.Cost }, widen.OnRise().OrRemoval(),
		"A hard stop on what the agent's calls to the model [cost](agents.md#cost). It needs the model's `price`"),
	attr("command_timeout", durationType, func(l *gate.Limits) *gate.Duration { return &l.CommandTimeout }, widen.OnRise(),
		"The default `timeout` of a command").or(gate.DefaultCommandTimeout),
	attr("memory", memoryType, func(l *gate.Limits) *gate.Bytes { return &l.Memory }, widen.OnRise().OrRemoval(),
		"The most memory for each room, such as `\"4GiB\"`. See [limits](rooms.md#limits)"),
	attr("cpus", cpusType, func(l *gate.Limits) *float64 { return &l.CPUs }, widen.OnRise().OrRemoval(),
		"How many CPUs' worth of time each room gets, such as `2` or `0.5`"),
	attr("processes", countType(4<<20), func(l *gate.Limits) *int { return &l.Processes }, widen.OnRise().OrRemoval(),
		"The most processes and threads that each room may have at once"),
}

func decodeLimits(g *block) {
	b, ok := g.child("limits")
	if !ok {
		g.missing("the gate has no time limit").hint(`add limits { wall_clock = "20m" }`)
	}
	limitsTable.decode(b, &g.gate.Limits)
	if h := g.gate.Host; h.MaxLifetime != 0 && h.MaxLifetime < g.gate.Limits.WallClock {
		b.report.warnf(b.at("wall_clock"), "host %s ends after %s, before this wall clock does", h.Ref(), h.MaxLifetime).
			hint("raise its max_lifetime, or leave that out")
	}
	if b.surely("tokens") && len(g.blocks("model")) == 0 {
		b.report.warnf(b.at("tokens"), "tokens limits nothing here").hint("tokens are counted only in a gate with a model block")
	}
}
