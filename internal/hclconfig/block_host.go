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

// These are taken by several providers.
var (
	hostImage = attr("image", stringType(imageName), func(h *gate.Host) *string { return &h.Image }, widen.OnChange(),
		"What the host starts from").required()
	hostPrepare = attr("prepare", scriptsType, func(h *gate.Host) *[]string { return &h.Prepare }, widen.OnChange(),
		"Commands run as root before the user exists")
	hostSSHFrom = attr("ssh_from", stringsType(cidr).notEmpty(), func(h *gate.Host) *[]string { return &h.SSHFrom }, widen.OnMoreAddresses().OrRemoval(),
		"CIDRs that a cloud firewall lets in").byDefault("anywhere, by key only")
)

var hostTables = map[string]table[gate.Host]{
	gate.Local: hostTable(
		attr("tools", stringsType(toolName), func(h *gate.Host) *[]string { return &h.Tools }, widen.OnNewItem(),
			"Commands on your `PATH` whose installation the rooms see, read-only"),
	),
	gate.SSH: hostTable(
		attr("address", stringType(address), func(h *gate.Host) *string { return &h.Address }, widen.OnChange(),
			"A name, an IP address or an ssh_config alias").required(),
		attr("port", countType(65535), func(h *gate.Host) *int { return &h.Port }, widen.OnChange(),
			"The port to connect to").byDefault("ssh's own"),
		attr("user", stringType(userName), func(h *gate.Host) *string { return &h.User }, widen.OnChange(),
			"The user to log in as").byDefault("ssh's own"),
		attr("identity_file", operatorPathType, func(h *gate.Host) *string { return &h.IdentityFile }, widen.OnChange(),
			"The key to log in with").byDefault("ssh's own"),
		attr("known_hosts_file", operatorPathType, func(h *gate.Host) *string { return &h.KnownHostsFile }, widen.OnChange(),
			"Where the host's key is looked up").byDefault("ssh's own"),
		attr("host_key", stringType(hostKey), func(h *gate.Host) *string { return &h.HostKey }, widen.OnChange(),
			"The host's public key, or its `SHA256:…` fingerprint, in place of known_hosts"),
		attr("jump", stringType(jumpHosts), func(h *gate.Host) *string { return &h.Jump }, widen.OnChange(),
			"`[user@]host[:port]`"),
	),
	gate.Docker: hostTable(hostImage, hostPrepare),
	// Labels and tags can widen, because a cloud attaches firewalls by them.
	gate.Hetzner: hostTable(hostImage, hostPrepare, hostSSHFrom,
		attr("server_type", choicesType(cloudSlug), hostTypes, widen.OnNewItem(),
			"The types of server to try, in order").required(),
		attr("location", choicesType(cloudSlug), hostLocations, widen.OnNewItem().OrRemoval(),
			"The locations to try, in order"),
		attr("labels", mapType(notOurs(labelKey), labelValue), func(h *gate.Host) *map[string]string { return &h.Labels }, widen.OnChange(),
			"Keys that start with `gatekeeper-` are reserved"),
	),
	gate.DigitalOcean: hostTable(hostImage, hostPrepare, hostSSHFrom,
		attr("size", choicesType(cloudSlug), hostTypes, widen.OnNewItem(),
			"The sizes to try, in order").required(),
		attr("region", choicesType(cloudSlug), hostLocations, widen.OnNewItem(),
			"The regions to try, in order").required(),
		attr("tags", stringsType(notOurs(tagName)), func(h *gate.Host) *[]string { return &h.Tags }, widen.OnOtherItems(),
			"Tags that start with `gatekeeper-` are reserved"),
	),
}

func hostTable(own ...tableRow[gate.Host]) table[gate.Host] { return append(own, everyHost...) }

func hostTypes(h *gate.Host) *[]string { return &h.Types }

func hostLocations(h *gate.Host) *[]string { return &h.Locations }

var scriptsType = stringsType(notBlank).then(func(_ *block, scripts []string) []string {
	for i, script := range scripts {
		scripts[i] = lineFeeds(script)
	}
	return scripts
})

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
