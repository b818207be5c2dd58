package hclconfig

import (
	"reflect"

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

// remoteHost has the attributes of every host but this machine.
var remoteHost = table[gate.Host]{
	attr("reconnect", durationType, func(h *gate.Host) *gate.Duration { return &h.Reconnect }, widen.OnRise().UnlessRemoved().Described("it is added or rises"),
		"How long a run outlives [a lost connection](hosts.md#a-lost-connection)"),
}
