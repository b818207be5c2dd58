package catalog

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
	"gatekeeper/internal/widen"
)

// DigitalOcean makes hosts of droplets.
const DigitalOcean = "digitalocean"

func init() {
	tagName := text.Form(`[\w:-]+`, "a tag: use letters, digits, _, - and :")
	add(Description{
		Name: DigitalOcean, Isolation: gate.VM, Disposable: true,
		Credentials: []string{"DIGITALOCEAN_TOKEN", "DIGITALOCEAN_ACCESS_TOKEN"},
		Attributes: []*Attribute{image, prepare, sshFrom, {
			Name: "size", Required: true, Help: "The sizes to try, in order", Widens: widen.OnNewItem(),
			Value: Choices{hostTypes, cloudSlug},
		}, {
			Name: "region", Required: true, Help: "The regions to try, in order", Widens: widen.OnNewItem(),
			Value: Choices{hostLocations, cloudSlug},
		}, {
			// Tags can widen, because firewalls are attached by them.
			Name: "tags", Help: "Tags that start with `gatekeeper-` are reserved", Widens: widen.OnOtherItems(),
			Value: List{Field: func(h *gate.Host) *[]string { return &h.Tags }, Valid: notOurs(tagName)},
		}},
	})
}
