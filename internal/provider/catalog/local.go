package catalog

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
	"gatekeeper/internal/widen"
)

func init() {
	toolName := text.Form(`\w[\w.+-]*`, `the name of a command on your PATH, such as "node"`)
	add(Description{
		Name: gate.Local, Isolation: gate.Namespaces, ThisMachine: true,
		CommandLine: func(_ gate.Host, command string) string { return command },
		Attributes: []*Attribute{{
			Name: "tools", Help: "Commands on your `PATH` whose installation the rooms see, read-only", Widens: widen.OnNewItem(),
			Value: List{Field: func(h *gate.Host) *[]string { return &h.Tools }, Valid: toolName},
		}},
	})
}
