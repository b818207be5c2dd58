package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/widen"
)

var defaultPolicy = gate.DefaultPolicy()

var policyTable = table[gate.Policy]{
	attr("allowed_paths", globsType, func(p *gate.Policy) *[]string { return &p.AllowedPaths }, widen.OnMorePaths(glob.Rooted),
		"The patch may touch only these").byDefault("required with `agent`; `[\"**\"]` opts out").shownAs(allowedPaths),
	attr("forbidden_paths", globsType, func(p *gate.Policy) *[]string { return &p.ForbiddenPaths }, widen.OnFewerPaths(),
		"The patch may touch none of these"),
	attr("require_change", boolType, func(p *gate.Policy) *bool { return &p.RequireChange }, widen.WhenTurnedOff(),
		"Something must change").or(defaultPolicy.RequireChange),
	attr("require_trace", boolType, func(p *gate.Policy) *bool { return &p.RequireTrace }, widen.WhenTurnedOff(),
		"The agent must leave a trace that parses").or(defaultPolicy.RequireTrace),
	attr("identity_files", globsType, func(p *gate.Policy) *[]string { return &p.IdentityFiles }, widen.OnFewerPaths(),
		"The patch may add or change none of these").or(defaultPolicy.IdentityFiles),
	attr("banned_commands", stringsType(notBlank), func(p *gate.Policy) *[]string { return &p.BannedCommands }, widen.OnFewerBans(),
		"No traced command may run one of these").or(defaultPolicy.BannedCommands),
	attr("allow_servers", boolType, func(p *gate.Policy) *bool { return &p.AllowServers }, widen.WhenTurnedOn(),
		"The agent may leave a process listening on a port").or(defaultPolicy.AllowServers),
	attr("allow_sandbox_paths", boolType, func(p *gate.Policy) *bool { return &p.AllowSandboxPaths }, widen.WhenTurnedOn(),
		"An added line may hold a room's own path").or(defaultPolicy.AllowSandboxPaths),
	// More of them hides files from the rules; fewer lets files into the proof room.
	attr("ignore_paths", globsType, func(p *gate.Policy) *[]string { return &p.IgnorePaths }, widen.OnOtherPaths(),
		"New files there stay out of the patch").or(defaultPolicy.IgnorePaths),
}

func allowedPaths(p *gate.Policy) []string {
	if p.AllowedPaths == nil {
		return []string{"**"}
	}
	return p.AllowedPaths
}

func decodePolicy(g *block) {
	b, _ := g.child("policy")
	policyTable.decode(b, &g.gate.Policy)
	if g.gate.Agent != nil && !b.has("allowed_paths") && !g.misspelt {
		b.missing("a gate with an agent needs policy.allowed_paths").
			hint(`add policy { allowed_paths = ["src"] }, so that the agent cannot pass by changing the tests; ["**"] opts out`)
	}
}
