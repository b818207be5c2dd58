package digitalocean

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/godo"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/cloud"
	"gatekeeper/internal/receipt"
)

// leastCharge is what the shortest-lived droplet costs, in dollars.
const leastCharge = 0.01

// Offers implements [cloud.API].
func (a *api) Offers(ctx context.Context, host gate.Host) ([]cloud.Offer, error) {
	if err := checkTags(host.Tags); err != nil {
		return nil, err
	}
	sizes, err := a.sizes.Get(struct{}{}, func() ([]godo.Size, error) {
		sizes, err := all(ctx, a.sdk.Sizes.List)
		// A droplet with a GPU is left out of listings, so no sweep would find it.
		return slices.DeleteFunc(sizes, func(s godo.Size) bool { return !s.Available || s.GPUInfo != nil || len(s.Regions) == 0 }), err
	})
	if err != nil {
		return nil, err
	}
	image, err := a.images.Get(host.Image, func() (*godo.Image, error) { return a.image(ctx, host.Image) })
	if err != nil {
		return nil, err
	}
	if len(host.SSHFrom) > 0 {
		// The firewall is made after the droplet, too late to learn that the token may not.
		_, err := a.firewallScope.Get(struct{}{}, func() (struct{}, error) {
			_, _, err := a.sdk.Firewalls.List(ctx, &godo.ListOptions{PerPage: 1})
			return struct{}{}, classify(err)
		})
		if err != nil {
			return nil, fmt.Errorf("read the firewalls, for ssh_from: %w", err)
		}
	}
	var offers []cloud.Offer
	for _, slug := range host.Types {
		i := slices.IndexFunc(sizes, func(s godo.Size) bool { return s.Slug == slug })
		for _, region := range host.Locations {
			if i >= 0 && slices.Contains(sizes[i].Regions, region) {
				hourly := sizes[i].PriceHourly
				billing := receipt.Billing{Unit: time.Second, Least: max(hourly/60, leastCharge)}
				offers = append(offers, cloud.Offer{
					Type: slug, Location: region, Arch: "amd64", ImageID: int64(image.ID),
					Price: receipt.NewPrice("USD", hourly, billing, host.MaxLifetime.Std()),
				})
			}
		}
	}
	if len(offers) == 0 {
		return nil, cloud.NothingOffered(host, describe(sizes, host))
	}
	offers = slices.DeleteFunc(offers, func(o cloud.Offer) bool { return !slices.Contains(image.Regions, o.Location) })
	if len(offers) == 0 {
		return nil, gate.Reasonf(gate.BadHost, "the image %q is not in %s", host.Image, strings.Join(host.Locations, " or ")).
			WithHint("it is in %s", strings.Join(image.Regions, ", "))
	}
	return offers, nil
}

func checkTags(tags []string) error {
	valid := regexp.MustCompile(`^[A-Za-z0-9:_-]+$`)
	for _, tag := range tags {
		if err := cloud.Unreserved("tag", tag); err != nil {
			return err
		}
		if !valid.MatchString(tag) || len(tag) > 255 {
			return gate.Reasonf(gate.BadHost, "digitalocean does not take the tag %q", tag).
				WithHint(`use at most 255 letters, digits, ":", "_" and "-"`)
		}
	}
	return nil
}

// image finds an image by its slug or its id.
func (a *api) image(ctx context.Context, name string) (*godo.Image, error) {
	image, _, err := a.sdk.Images.GetBySlug(ctx, url.PathEscape(name))
	if err = unlessAbsent(err); err != nil || image != nil {
		return image, err
	}
	images, err := all(ctx, a.sdk.Images.ListDistribution)
	if err != nil {
		return nil, err
	}
	var slugs []string
	for _, image := range images {
		if image.Slug != "" {
			slugs = append(slugs, image.Slug)
		}
	}
	return nil, gate.Reasonf(gate.BadHost, "digitalocean has no image %q", name).
		WithHint("it offers %s; a snapshot goes by its id", strings.Join(slugs, ", "))
}

// describe lists where the wanted sizes are, and the cheapest of the others.
func describe(sizes []godo.Size, host gate.Host) (offered []string) {
	const others = 8
	sizes = slices.SortedStableFunc(slices.Values(sizes), func(a, b godo.Size) int { return cmp.Compare(a.PriceHourly, b.PriceHourly) })
	for i, size := range sizes {
		if i < others || slices.Contains(host.Types, size.Slug) {
			offered = append(offered, fmt.Sprintf("%s in %s", size.Slug, strings.Join(size.Regions, ", ")))
		}
	}
	return offered
}
