package hetzner

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/cloud"
	"gatekeeper/internal/receipt"
)

type priceList struct {
	types   []*hcloud.ServerType
	pricing schema.Pricing
}

type imageKey struct {
	name string
	arch hcloud.Architecture
}

// Offers implements [cloud.API]. What is sold out just now comes last.
func (a *api) Offers(ctx context.Context, host gate.Host) ([]cloud.Offer, error) {
	if err := checkLabels(host.Labels); err != nil {
		return nil, err
	}
	priceList, err := a.priceList.Get(struct{}{}, func() (c priceList, err error) {
		if c.types, err = a.sdk.ServerType.All(ctx); err == nil {
			c.pricing, err = a.pricing(ctx)
		}
		return c, classify(err)
	})
	if err != nil {
		return nil, err
	}
	var offers, soldOut []cloud.Offer
	for _, name := range host.Types {
		i := slices.IndexFunc(priceList.types, func(t *hcloud.ServerType) bool { return t.Name == name })
		if i < 0 {
			continue
		}
		serverType := priceList.types[i]
		for _, place := range places(serverType, host.Locations) {
			image, err := a.image(ctx, imageKey{host.Image, serverType.Architecture})
			if err != nil {
				return nil, err
			}
			offer := cloud.Offer{Type: name, Location: place.Location.Name, Arch: "amd64", ImageID: image.ID}
			if serverType.Architecture == hcloud.ArchitectureARM {
				offer.Arch = "arm64"
			}
			if offer.Price, err = priceList.price(serverType, offer.Location, host.MaxLifetime.Std()); err != nil {
				return nil, err
			}
			if place.Available {
				offers = append(offers, offer)
			} else {
				soldOut = append(soldOut, offer)
			}
		}
	}
	if offers = append(offers, soldOut...); len(offers) == 0 {
		return nil, cloud.NothingOffered(host, priceList.describe())
	}
	return offers, nil
}

// pricing skips the SDK's Pricing.Get, which panics on a list with more kinds
// of primary IP than of floating IP.
func (a *api) pricing(ctx context.Context) (schema.Pricing, error) {
	var reply schema.PricingGetResponse
	request, err := a.sdk.NewRequest(ctx, http.MethodGet, "/pricing", nil)
	if err == nil {
		_, err = a.sdk.Do(request, &reply)
	}
	return reply.Pricing, err
}

func checkLabels(labels map[string]string) error {
	for key, value := range labels {
		if err := cloud.Unreserved("label", key); err != nil {
			return err
		}
		if ok, _ := hcloud.ValidateResourceLabels(map[string]any{key: value}); !ok {
			return gate.Reasonf(gate.BadHost, "hetzner does not take the label %q = %q", key, value).
				WithHint(`use at most 63 letters, digits, ".", "_" and "-", with a letter or digit at both ends`)
		}
	}
	return nil
}

// places returns where a type is not retired: among the wanted locations, in
// their order, or else everywhere.
func places(serverType *hcloud.ServerType, wanted []string) []hcloud.ServerTypeLocation {
	order := func(l hcloud.ServerTypeLocation) int { return slices.Index(wanted, l.Location.Name) }
	found := slices.DeleteFunc(slices.Clone(serverType.Locations), func(l hcloud.ServerTypeLocation) bool {
		return l.IsDeprecated() && time.Now().After(l.UnavailableAfter()) || len(wanted) > 0 && order(l) < 0
	})
	slices.SortStableFunc(found, func(a, b hcloud.ServerTypeLocation) int { return order(a) - order(b) })
	return found
}

func (a *api) image(ctx context.Context, key imageKey) (*hcloud.Image, error) {
	return a.images.Get(key, func() (*hcloud.Image, error) {
		image, _, err := a.sdk.Image.GetForArchitecture(ctx, key.name, key.arch)
		if err != nil || image != nil && image.Architecture == key.arch {
			return image, classify(err)
		}
		images, err := a.sdk.Image.AllWithOpts(ctx, hcloud.ImageListOpts{
			Type: []hcloud.ImageType{hcloud.ImageTypeSystem}, Architecture: []hcloud.Architecture{key.arch},
		})
		if err != nil {
			return nil, classify(err)
		}
		var names []string
		for _, image := range images {
			names = append(names, image.Name)
		}
		return nil, gate.Reasonf(gate.BadHost, "hetzner has no %s image %q", key.arch, key.name).
			WithHint("it offers %s; a snapshot goes by its id", strings.Join(names, ", "))
	})
}

// price adds the server's IPv4 address, which is billed apart. Each started hour counts.
func (c priceList) price(serverType *hcloud.ServerType, location string, lifetime time.Duration) (receipt.Price, error) {
	i := slices.IndexFunc(serverType.Pricings, func(p hcloud.ServerTypeLocationPricing) bool { return p.Location.Name == location })
	if i < 0 {
		return receipt.Price{}, gate.Reasonf(gate.BadHost, "hetzner names no price for %s in %s", serverType.Name, location)
	}
	amounts := []string{serverType.Pricings[i].Hourly.Net}
	for _, ip := range c.pricing.PrimaryIPs {
		for _, p := range ip.Prices {
			if ip.Type == "ipv4" && p.Location == location {
				amounts = append(amounts, p.PriceHourly.Net)
			}
		}
	}
	var hourly float64
	for _, text := range amounts {
		amount, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return receipt.Price{}, gate.Reasonf(gate.BadHost, "hetzner's price for %s in %s is not a number: %q", serverType.Name, location, text)
		}
		hourly += amount
	}
	return receipt.NewPrice(c.pricing.Currency, hourly, receipt.Billing{Unit: time.Hour}, lifetime), nil
}

func (c priceList) describe() (offered []string) {
	for _, serverType := range c.types {
		var names []string
		for _, place := range places(serverType, nil) {
			names = append(names, place.Location.Name)
		}
		if len(names) > 0 {
			offered = append(offered, fmt.Sprintf("%s in %s", serverType.Name, strings.Join(names, ", ")))
		}
	}
	return offered
}
