package hclconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
)

// maxHosts is how many hosts a file and its modules may declare.
const maxHosts = 10_000

// declaredHost is a host, and what audit needs to list it.
type declaredHost struct {
	*gate.Host
	owner *owner
}

// hostBlock is a host block of one file.
type hostBlock struct {
	provider, name string
	value          cty.Value      // what host.PROVIDER.NAME stands for
	forEach        hcl.Expression // nil if it has none
}

// declareHost reads a host block: one host, or one for each key.
func (l *loader) declareHost(def *hcl.Block) {
	declared := &hostBlock{provider: def.Labels[0], name: def.Labels[1], value: cty.DynamicVal}
	l.hostBlocks = append(l.hostBlocks, declared)
	rows, ok := hostTables[declared.provider]
	if !ok {
		l.report.errorf(def.LabelRanges[0], "there is no provider %q", declared.provider).
			hint("%s", choose(declared.provider, slices.Sorted(maps.Keys(hostTables))))
		return
	}
	b := l.newScope().block(def.Body, schema{name: "host", attributes: append(rows.attributes(), &Attribute{Name: "for_each"})})
	b.header = def.DefRange
	instances, empty := b.instances(l.prefix+declared.name, maxHosts-len(l.hosts))
	byKey := map[string]cty.Value{}
	for _, in := range instances {
		h := &gate.Host{Provider: declared.provider, Name: in.name}
		in.owner = &owner{name: h.Ref()}
		in.checkRequired("host")
		decodeHost(in.block, rows, h)
		// Gates share a host by its name. A module's host and a key can make the same one.
		if first, taken := l.hostHeaders[h.Ref()]; taken {
			l.report.errorf(b.header, "the host %s is already declared at %s:%d", h.Ref(), first.Filename, first.Start.Line).hint("rename one of them")
		}
		l.hostHeaders[h.Ref()] = b.header
		if !empty {
			l.hosts = append(l.hosts, declaredHost{h, in.owner})
			byKey[in.key] = cty.CapsuleVal(hostType, h)
		}
	}
	if a, written := b.content.Attributes["for_each"]; !written {
		declared.value = byKey[""]
	} else if declared.forEach = a.Expr; len(instances) > 0 && instances[0].key != anyKey || empty {
		declared.value = cty.ObjectVal(byKey)
	}
}

func decodeHost(b *block, rows table[gate.Host], h *gate.Host) {
	rows.decode(b, h)
	// One in the repository is a part of the gate, like its task. Any other is read when a gate needs it.
	if h.CAFile != "" && within(b.files.tree.Root(), h.CAFile) == nil {
		h.CAText, _ = b.files.read(h.CAFile) // A gate on this host reports the error.
	}
}

// hostValues is what "host" stands for in the host attribute of a gate or a module.
func (l *loader) hostValues() cty.Value {
	byProvider := map[string]map[string]cty.Value{}
	for _, h := range l.hostBlocks {
		if byProvider[h.provider] == nil {
			byProvider[h.provider] = map[string]cty.Value{}
		}
		byProvider[h.provider][h.name] = h.value
	}
	providers := map[string]cty.Value{}
	for provider, hosts := range byProvider {
		providers[provider] = cty.ObjectVal(hosts)
	}
	return cty.ObjectVal(providers)
}

// exampleHost is a value for the host attribute, for hints.
func (l *loader) exampleHost() string {
	if len(l.hostBlocks) == 0 {
		return "host.PROVIDER.NAME"
	}
	h := l.hostBlocks[0]
	example := strings.Join([]string{"host", h.provider, h.name}, ".")
	if h.forEach != nil {
		example += "[each.key]"
	}
	return example
}

// namedHost returns the host that a block's host attribute names, or nil if it
// is left out. The local host stands in for one that is not known.
func (b *block) namedHost() *gate.Host {
	if _, written := b.content.Attributes["host"]; !written {
		return nil
	}
	withHosts := *b
	withHosts.scope = b.with(map[string]cty.Value{"host": b.hostValues()})
	switch v := withHosts.value("host"); {
	case v.IsNull():
		return nil
	case !v.IsKnown():
	case v.Type() == hostType:
		return v.EncapsulatedValue().(*gate.Host)
	case v.Type().IsObjectType():
		b.errorf("host", "host must refer to one host").hint("write host = %s; a host that has for_each needs its key", b.exampleHost())
	default:
		b.errorf("host", "host must refer to a host block").hint("write host = %s, with no quotes", b.exampleHost())
	}
	return new(gate.LocalHost())
}

// hostOf returns the host that a gate runs on: the one that its module is
// given, the one that it names, or the only host of the nearest file that has any.
func hostOf(g *block) gate.Host {
	named := g.namedHost()
	if g.givenHost != nil {
		return *g.givenHost
	}
	if named != nil {
		return *named
	}
	for _, b := range append([]*block{g}, g.callers()...) {
		switch hosts := b.hostBlocks; {
		case len(hosts) == 0:
			continue
		case len(hosts) > 1 || hosts[0].forEach != nil:
			b.missing("the file declares several hosts, so the %s must choose one", b.schema.name).hint("add host = %s", b.exampleHost())
		case hosts[0].value.IsKnown():
			return *hosts[0].value.EncapsulatedValue().(*gate.Host)
		}
		break
	}
	return gate.LocalHost()
}
