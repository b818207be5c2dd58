package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var networkTable = table[gate.Network]{
	attr("setup", stringsType(hostPattern), func(n *gate.Network) *[]string { return &n.Setup }, widen.OnMoreHosts(),
		"The hosts that setups may reach"),
	attr("agent", stringsType(hostPattern), func(n *gate.Network) *[]string { return &n.Agent }, widen.OnMoreHosts(),
		"The hosts that the agent may reach"),
	attr("check", stringsType(hostPattern), func(n *gate.Network) *[]string { return &n.Check }, widen.OnMoreHosts(),
		"The hosts that checks and tests may reach"),
}

func decodeNetwork(g *block) {
	b, _ := g.child("network")
	networkTable.decode(b, &g.gate.Network)
}
