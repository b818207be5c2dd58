package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var patchTable = table[gate.Patch]{
	attr("file", operatorPathType, func(p *gate.Patch) *string { return &p.File }, widen.OnChange(),
		"A diff. A patch needs this or `ref`"),
	attr("ref", stringType(revision), func(p *gate.Patch) *string { return &p.Ref }, widen.OnChange(),
		"The change is what this ref adds since it left `source.sha`"),
}

func decodePatch(g *block) {
	b, ok := g.child("patch")
	if !ok {
		return
	}
	if g.gate.Agent != nil {
		b.report.errorf(b.header, "the gate has both an agent and a patch").hint("keep one, or write two gates")
	}
	b.exactlyOne("patch", "file", "ref")
	g.gate.Patch = &gate.Patch{}
	patchTable.decode(b, g.gate.Patch)
}
