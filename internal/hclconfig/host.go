package hclconfig

import (
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
)

// hostType is the type of host.PROVIDER.NAME, which can be chosen but not
// looked into.
var hostType = cty.Capsule("host", reflect.TypeFor[gate.Host]())

func (l *loader) decodeHost(def *hcl.Block) *gate.Host {
	h := &gate.Host{Provider: def.Labels[0], Name: def.Labels[1]}
	sch, ok := hostSchemas()[h.Provider]
	if !ok {
		l.report.errorf(def.LabelRanges[0], "there is no provider %q", h.Provider).
			hint("%s", choose(h.Provider, slices.Sorted(maps.Keys(hostSchemas()))))
		return h
	}
	// The block holds only its provider's attributes; the others read as absent.
	s := l.newScope()
	s.place = HostPlace(*h)
	b := s.open(def, sch)
	h.Packages = b.list("packages", packageName)
	h.BootTimeout = b.duration("boot_timeout", gate.DefaultBootTimeout)
	h.MaxLifetime = b.duration("max_lifetime", 0)
	h.Shared = b.boolean("shared", false)
	h.Tools = b.list("tools", toolName)

	h.Address = b.str("address", address)
	h.Port = b.count("port", 0, 65535)
	h.User = b.str("user", userName)
	h.IdentityFile = l.anywhere(b.str("identity_file", notBlank))
	h.KnownHostsFile = l.anywhere(b.str("known_hosts_file", notBlank))
	h.HostKey = b.str("host_key", hostKey)
	h.Jump = b.str("jump", jumpHosts)

	h.Image = b.str("image", imageName)
	for _, command := range b.list("prepare", notBlank) {
		h.Prepare = append(h.Prepare, lineFeeds(command))
	}
	h.Types = append(b.fallbacks("server_type", cloudSlug), b.fallbacks("size", cloudSlug)...)
	h.Locations = append(b.fallbacks("location", cloudSlug), b.fallbacks("region", cloudSlug)...)
	h.SSHFrom = b.someOf("ssh_from", cidr)
	h.Labels = b.stringMap("labels", notOurs(labelKey), labelValue)
	h.Tags = b.list("tags", notOurs(tagName))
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
