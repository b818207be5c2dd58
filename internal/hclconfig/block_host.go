package hclconfig

import (
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

// hostType is the type of host.PROVIDER.NAME, which can be chosen but not
// looked into.
var hostType = cty.Capsule("host", reflect.TypeFor[gate.Host]())

// everyHost has the attributes that all providers take.
var everyHost = table[gate.Host]{
	attr("packages", stringsType(packageName), func(h *gate.Host) *[]string { return &h.Packages }, widen.OnNewItem(),
		"Debian or Ubuntu packages to install: `name`, `name:arch` or `name=version`"),
	attr("shared", boolType, func(h *gate.Host) *bool { return &h.Shared }, widen.WhenTurnedOn(),
		"One host with a user for each gate, in place of a host for each").or(false),
	attr("boot_timeout", durationType, func(h *gate.Host) *gate.Duration { return &h.BootTimeout }, widen.OnRise(),
		"Until the host is ready for rooms").or(gate.DefaultBootTimeout),
	attr("max_lifetime", durationType, func(h *gate.Host) *gate.Duration { return &h.MaxLifetime }, widen.OnRise(),
		"When the host expires").byDefault("`boot_timeout`, its gates' wall clocks and 15m"),
	attr("proxy", boolType, func(h *gate.Host) *bool { return &h.Proxy }, widen.OnChange(),
		"Allowed connections, packages and presets leave through [your proxy](hosts.md#a-companys-proxy-and-certificates)").or(false),
	attr("ca_file", operatorPathType, func(h *gate.Host) *string { return &h.CAFile }, widen.OnChange().UnlessRemoved(),
		"A PEM file of more certificates for the rooms' tools to trust").
		shownAs(func(h *gate.Host) []string { return pathAndDigest(h.CAFile, h.CAText) }),
}

func (l *loader) decodeHost(def *hcl.Block) *gate.Host {
	h := &gate.Host{Provider: def.Labels[0], Name: def.Labels[1]}
	rows, ok := hostTables[h.Provider]
	if !ok {
		l.report.errorf(def.LabelRanges[0], "there is no provider %q", h.Provider).
			hint("%s", choose(h.Provider, slices.Sorted(maps.Keys(hostTables))))
		return h
	}
	s := l.newScope()
	s.owner = &owner{name: h.Ref()}
	l.hostOwners = append(l.hostOwners, s.owner)
	b := s.open(def, schema{attributes: rows.attributes()})
	rows.decode(b, h)
	// One in the repository is a part of the gate, like its task. Any other is read when a gate needs it.
	if h.CAFile != "" && within(l.files.tree.Root(), h.CAFile) == nil {
		h.CAText, _ = l.files.read(h.CAFile) // A gate on this host reports the error.
	}
	return h
}

// hostValues is what "host" stands for in a gate's host attribute.
func (l *loader) hostValues() cty.Value {
	byProvider := map[string]map[string]cty.Value{}
	for _, h := range l.hosts {
		if byProvider[h.Provider] == nil {
			byProvider[h.Provider] = map[string]cty.Value{}
		}
		byProvider[h.Provider][h.Name] = cty.CapsuleVal(hostType, h)
	}
	providers := map[string]cty.Value{}
	for provider, hosts := range byProvider {
		providers[provider] = cty.ObjectVal(hosts)
	}
	return cty.ObjectVal(providers)
}

// hostOf returns the host that a gate runs on.
func hostOf(g *block) gate.Host {
	b := *g
	b.scope = b.with(map[string]cty.Value{"host": b.hostValues()})
	example := "host.PROVIDER.NAME"
	if len(b.hosts) > 0 {
		example = "host." + b.hosts[0].Ref()
	}
	switch v := b.value("host"); {
	case !v.IsKnown():
	case !v.IsNull() && v.Type() == hostType:
		return *v.EncapsulatedValue().(*gate.Host)
	case !v.IsNull():
		b.errorf("host", "host must refer to a host block").hint("write host = %s, with no quotes", example)
	case len(b.hosts) == 1:
		return *b.hosts[0]
	case len(b.hosts) > 1:
		b.missing("the file declares several hosts, so the gate must choose one").hint("add host = %s", example)
	}
	return gate.LocalHost()
}
