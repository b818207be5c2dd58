package catalog

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

// Hetzner makes hosts of servers in Hetzner Cloud.
const Hetzner = "hetzner"

func init() {
	add(Description{
		Name: Hetzner, Isolation: gate.VM, Disposable: true,
		Credentials: []string{"HCLOUD_TOKEN"},
		Attributes: []*Attribute{image, prepare, sshFrom, {
			Name: "server_type", Required: true, Help: "The types of server to try, in order", Widens: widen.OnNewItem(),
			Value: Choices{hostTypes, cloudSlug},
		}, {
			Name: "location", Help: "The locations to try, in order", Widens: widen.OnNewItem().OrRemoval(),
			Value: Choices{hostLocations, cloudSlug},
		}, labels},
	})
}
