package hclconfig

import (
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

// commandTable has what setup, check and tests blocks share.
var commandTable = table[gate.Command]{
	attr("timeout", durationType, func(c *gate.Command) *gate.Duration { return &c.Timeout }, widen.OnRise(),
		"How long the command may run").inheriting("limits.command_timeout").
		orDerived("`limits.command_timeout`", func(b *block, _ *gate.Command) gate.Duration { return b.gate.Limits.CommandTimeout }),
	attr("secrets", secretsType, func(c *gate.Command) *[]string { return &c.Secrets }, widen.OnNewItem(),
		"The [secrets](#secrets) that this command gets"),
	attr("dir", checkoutPathType(localDir), func(c *gate.Command) *string { return &c.Dir }, widen.OnChange(),
		"Where this command starts, as a path from `source.dir`"),
	attr("env", commandEnvType, func(c *gate.Command) *map[string]string { return &c.Env }, widen.OnChange(),
		"[Variables](rooms.md#one-commands-folder-and-variables) for this command alone"),
	attr("artifacts", stringsType(artifactGlob), func(c *gate.Command) *[]string { return &c.Artifacts }, widen.OnNewItem(),
		"Globs of [files to keep](evidence.md#artifacts), however the command ends: from where it starts, or under `~/` or `/tmp/`"),
}

var requiredRun = table[gate.Command]{
	attr("run", scriptType, func(c *gate.Command) *string { return &c.Run }, widen.OnChange(),
		"A script for `bash -e -o pipefail`").required(),
}

var setupTable = slices.Concat(requiredRun, commandTable)

func decodeSetups(g *block) {
	for _, def := range g.unique(g.blocks("setup")) {
		setup := &gate.Command{Name: def.Labels[0]}
		b := g.enter(def)
		setupTable.decode(b, setup)
		setup.Cache = decodeCache(b)
		g.gate.Setups = append(g.gate.Setups, *setup)
	}
}
