package digitalocean

import (
	"context"
	"slices"
	"time"

	"github.com/digitalocean/godo"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/cloud"
)

// patience is how long a droplet may stay as it is before it gets a call of
// its own: a look at its create action, or another DELETE.
const patience = 10 * time.Second

// fetchDroplets lists them all, since a listing by tag lags.
func (a *api) fetchDroplets(ctx context.Context, _ []int64) ([]godo.Droplet, error) {
	began := time.Now()
	droplets, err := all(ctx, a.sdk.Droplets.List)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil && began.After(a.latestAt) {
		a.latest, a.latestAt = droplets, began
	}
	return droplets, err
}

// listed returns a droplet from the next listing, or nil.
func (a *api) listed(ctx context.Context, id int) (*godo.Droplet, error) {
	droplets, err := a.droplets.Get(ctx)
	if i := slices.IndexFunc(droplets, func(d godo.Droplet) bool { return d.ID == id }); i >= 0 {
		return &droplets[i], nil
	}
	return nil, err
}

// carried reports whether a droplet of the latest listing has a tag, or is about to.
func (a *api) carried(tag provider.Resource) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.ContainsFunc(a.latest, func(d godo.Droplet) bool {
		r, ok := markedDroplet(d)
		return slices.Contains(d.Tags, tag.ID) ||
			ok && slices.ContainsFunc(tagsOf(provider.Claim{Run: r.Run, Expires: r.Expires}), func(t provider.Resource) bool { return t.ID == tag.ID })
	})
}

func (a *api) awaitDroplet(ctx context.Context, object cloud.Object) (cloud.Object, error) {
	id, asked := number(object.ID), time.Now()
	err := cloud.Poll(ctx, func() (bool, error) {
		droplet, err := a.listed(ctx, id)
		if err != nil {
			return false, err
		}
		if droplet != nil && droplet.Status == "active" && !droplet.Locked {
			object.Address, _ = droplet.PublicIPv4() // it has none until it is given one
			return object.Address != "", nil
		}
		if since := time.Since(asked); since < time.Second || droplet != nil && since < patience {
			return false, nil
		}
		asked = time.Now()
		return false, a.failure(ctx, object)
	})
	return object, err
}

// failure returns an error if a droplet that was accepted will never start.
func (a *api) failure(ctx context.Context, object cloud.Object) error {
	if len(object.Actions) == 0 {
		// It was found in a listing, so it is past the time when it may not show yet.
		droplet, _, err := a.sdk.Droplets.Get(ctx, number(object.ID))
		if err = unlessAbsent(err); err == nil && droplet == nil {
			return cloud.Errorf(cloud.NoCapacity, "it vanished before it started")
		}
		return err
	}
	action, _, err := a.sdk.Actions.Get(ctx, int(object.Actions[0]))
	if action != nil && action.Status == "errored" {
		return cloud.Errorf(cloud.NoCapacity, "digitalocean accepted it, and then failed to create it")
	}
	return unlessAbsent(err)
}

// Gone implements [cloud.API]. A deletion has no action, and one of a new
// droplet may come to nothing.
func (a *api) Gone(ctx context.Context, r provider.Resource, _ []int64) error {
	id, began := number(r.ID), time.Now()
	err := cloud.Poll(ctx, func() (bool, error) {
		droplet, err := a.listed(ctx, id)
		return droplet == nil || droplet.Status == "new" || time.Since(began) > patience, err
	})
	if err != nil {
		return err
	}
	// A listing may skip a droplet, as others go and its pages shift.
	droplet, _, err := a.sdk.Droplets.Get(ctx, id)
	if droplet != nil {
		return cloud.Errorf(cloud.Busy, "it is still there, and %s", droplet.Status)
	}
	return unlessAbsent(err)
}
