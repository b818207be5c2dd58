package cloud

import (
	"net/http"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

var longAgo = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

func hetznerPage[T, V any](r *request, field string, items []T, view func(T) V) reply {
	type pagination struct {
		Page     int  `json:"page"`
		PerPage  int  `json:"per_page"`
		Previous *int `json:"previous_page"`
		Next     *int `json:"next_page"`
		Last     int  `json:"last_page"`
		Total    int  `json:"total_entries"`
	}
	views, p := paginate(r, items, 25, 50, view)
	meta := pagination{Page: p.number, PerPage: p.size, Last: p.last, Total: p.total}
	if p.number > 1 {
		meta.Previous = new(p.number - 1)
	}
	if p.number < p.last {
		meta.Next = new(p.number + 1)
	}
	return reply{http.StatusOK, map[string]any{field: views, "meta": map[string]pagination{"pagination": meta}}}
}

func euros(net string) schema.Price { return schema.Price{Net: net, Gross: "9.9999"} }

// hetznerTypes has a retired type, cx22, and an arm64 one.
func hetznerTypes() []schema.ServerType {
	eu := []string{"fsn1", "nbg1", "hel1"}
	var types []schema.ServerType
	for i, t := range []struct {
		name, arch, hourly string
		places             []string
	}{
		{"cx22", "x86", "0.0060", eu}, {"cx23", "x86", "0.0088", eu}, {"cx33", "x86", "0.0136", eu},
		{"cpx11", "x86", "0.0280", []string{"ash"}}, {"cax11", "arm", "0.0096", eu},
	} {
		made := schema.ServerType{ID: int64(i + 1), Name: t.name, Cores: 2, Memory: 4, Disk: 40, StorageType: "local", CPUType: "shared", Architecture: t.arch}
		for j, place := range t.places {
			location := schema.ServerTypeLocation{ID: int64(j + 1), Name: place, Available: t.name != "cx22"}
			if !location.Available {
				location.Deprecation = &schema.DeprecationInfo{Announced: longAgo, UnavailableAfter: longAgo}
			}
			made.Locations = append(made.Locations, location)
			made.Prices = append(made.Prices, schema.PricingServerTypePrice{
				Location: place, PriceHourly: euros(t.hourly), PriceMonthly: euros("5.49"), PricePerTBTraffic: euros("1.00"),
			})
		}
		types = append(types, made)
	}
	return types
}

func hetznerType(name string) schema.ServerType {
	types := hetznerTypes()
	if i := slices.IndexFunc(types, func(t schema.ServerType) bool { return t.Name == name }); i >= 0 {
		return types[i]
	}
	return schema.ServerType{}
}

func hetznerPricing() schema.Pricing {
	ipv4 := schema.PricingPrimaryIP{Type: "ipv4"}
	for _, place := range []string{"fsn1", "nbg1", "hel1", "ash"} {
		ipv4.Prices = append(ipv4.Prices, schema.PricingPrimaryIPTypePrice{Location: place, PriceHourly: euros("0.0008"), PriceMonthly: euros("0.50")})
	}
	return schema.Pricing{
		Currency: "EUR", VATRate: "19.00", PrimaryIPs: []schema.PricingPrimaryIP{ipv4}, FloatingIPs: []schema.PricingFloatingIPType{},
		ServerTypes: []schema.PricingServerType{}, LoadBalancerTypes: []schema.PricingLoadBalancerType{},
	}
}

// hetznerImages repeat their names for each architecture: odd ids are x86.
func hetznerImages() (images []schema.Image) {
	for _, name := range []string{"debian-12", "debian-13", "ubuntu-24.04"} {
		for _, arch := range []string{"x86", "arm"} {
			images = append(images, schema.Image{
				ID: int64(len(images) + 1), Name: &name, Architecture: arch, Status: "available", Type: "system",
				Created: &longAgo, OSFlavor: name[:6], Labels: map[string]string{},
			})
		}
	}
	return images
}

func labelsOf(o *object) map[string]string {
	if o.Labels == nil {
		return map[string]string{}
	}
	return o.Labels
}

func hetznerServer(o *object) schema.Server {
	return schema.Server{
		ID: o.number, Name: o.Name, Created: longAgo, Labels: labelsOf(o), ServerType: hetznerType(o.Type),
		Status: []string{running: "running", starting: "initializing", deleting: "deleting", off: "off"}[o.state],
		Locked: o.state == starting || o.state == deleting, Protection: schema.ServerProtection{Delete: o.Protected},
		Location: schema.Location{ID: 1, Name: o.Location, NetworkZone: "eu-central"},
		PublicNet: schema.ServerPublicNet{
			IPv4: schema.ServerPublicNetIPv4{ID: o.number + 1, IP: o.Address}, IPv6: schema.ServerPublicNetIPv6{ID: o.number + 2, IP: "::1/128"},
			FloatingIPs: []int64{}, Firewalls: []schema.ServerFirewall{},
		},
		PrivateNet: []schema.ServerPrivateNet{}, Volumes: []int64{}, LoadBalancers: []int64{},
	}
}

func hetznerKey(o *object) schema.SSHKey {
	return schema.SSHKey{ID: o.number, Name: o.Name, Labels: labelsOf(o), Created: longAgo, PublicKey: o.publicKey, Fingerprint: fingerprint(o.publicKey)}
}

func hetznerFirewall(o *object) schema.Firewall {
	return schema.Firewall{ID: o.number, Name: o.Name, Labels: labelsOf(o), Created: longAgo, AppliedTo: []schema.FirewallResource{}, Rules: []schema.FirewallRule{
		{Direction: "in", Protocol: "tcp", Port: new("22"), SourceIPs: append([]string{}, o.SSHFrom...), DestinationIPs: []string{}},
	}}
}

func hetznerAction(act *action) schema.Action {
	view := schema.Action{
		ID: act.id, Command: act.command, Status: "running", Started: act.started,
		Resources: []schema.ActionResourceReference{{ID: act.server, Type: "server"}},
	}
	if act.done {
		view.Status, view.Progress, view.Finished = "success", 100, &act.started
	}
	if act.failed {
		view.Status, view.Error = "error", &schema.ActionError{Code: "action_failed", Message: "Action failed"}
	}
	return view
}
