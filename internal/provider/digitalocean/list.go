package digitalocean

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/cloud"
)

const (
	perPage    = 200
	runTag     = provider.LabelRun + ":"
	expiresTag = provider.LabelExpires + ":"
)

// all follows a listing's pages.
func all[T any](ctx context.Context, list func(context.Context, *godo.ListOptions) ([]T, *godo.Response, error)) ([]T, error) {
	var items []T
	for page := 1; ; page++ {
		more, reply, err := list(ctx, &godo.ListOptions{Page: page, PerPage: perPage})
		if err != nil {
			return nil, classify(err)
		}
		items = append(items, more...)
		if len(more) == 0 || reply.Links == nil || reply.Links.IsLastPage() {
			return items, nil
		}
	}
}

// marked keeps the items that are gatekeeper's.
func marked[T any](items []T, mark func(T) (provider.Resource, bool)) (found []provider.Resource) {
	for _, item := range items {
		if r, ok := mark(item); ok {
			found = append(found, r)
		}
	}
	return found
}

// List implements [cloud.API].
func (a *api) List(ctx context.Context, kind string) ([]provider.Resource, error) {
	if kind != cloud.Server {
		return a.others[kind].Get(ctx)
	}
	droplets, err := a.droplets.Get(ctx)
	return marked(droplets, markedDroplet), err
}

func markedDroplet(d godo.Droplet) (provider.Resource, bool) {
	if r, ok := cloud.MarkedByName(cloud.Server, strconv.Itoa(d.ID), d.Name); ok {
		return r, true
	}
	var run, expiry string
	for _, tag := range d.Tags {
		if value, ok := strings.CutPrefix(tag, runTag); ok {
			run = value
		} else if value, ok := strings.CutPrefix(tag, expiresTag); ok {
			expiry = value
		}
	}
	return cloud.Marked(cloud.Server, strconv.Itoa(d.ID), d.Name, run, expiry)
}

func (a *api) fetchKeys(ctx context.Context, _ []int64) ([]provider.Resource, error) {
	keys, err := all(ctx, func(ctx context.Context, opts *godo.ListOptions) ([]godo.Key, *godo.Response, error) {
		if opts.Page > 1 { // the batch has waited for the first
			if err := a.others[cloud.Key].Pace.Wait(ctx); err != nil {
				return nil, nil, err
			}
		}
		return a.sdk.Keys.List(ctx, opts)
	})
	return marked(keys, func(k godo.Key) (provider.Resource, bool) {
		return cloud.MarkedByName(cloud.Key, strconv.Itoa(k.ID), k.Name)
	}), err
}

func (a *api) fetchFirewalls(ctx context.Context, _ []int64) ([]provider.Resource, error) {
	firewalls, err := all(ctx, a.sdk.Firewalls.List)
	if err != nil && cloud.CauseOf(err) == cloud.Denied {
		return nil, nil // only ssh_from needs this scope, and Offers checks it then
	}
	return marked(firewalls, func(f godo.Firewall) (provider.Resource, bool) {
		return cloud.MarkedByName(cloud.Firewall, f.ID, f.Name)
	}), err
}

func (a *api) fetchTags(ctx context.Context, _ []int64) ([]provider.Resource, error) {
	tags, err := all(ctx, a.sdk.Tags.List)
	found := marked(tags, func(t godo.Tag) (provider.Resource, bool) {
		r := provider.Resource{Kind: cloud.Tag, ID: t.Name, Name: t.Name}
		if run, ok := strings.CutPrefix(t.Name, runTag); ok {
			r.Run = run
			return r, run != ""
		}
		expiry, ok := strings.CutPrefix(t.Name, expiresTag)
		if ok {
			r.Expires, ok = cloud.ParseExpiry(expiry)
		}
		return r, ok
	})
	if len(found) == 0 {
		return nil, err
	}
	// A tag on a droplet that is not gatekeeper's is not gatekeeper's to delete.
	droplets, err := a.droplets.Get(ctx)
	return slices.DeleteFunc(found, func(tag provider.Resource) bool {
		return slices.ContainsFunc(droplets, func(d godo.Droplet) bool {
			_, ours := markedDroplet(d)
			return !ours && slices.Contains(d.Tags, tag.ID)
		})
	}), err
}

func tagsOf(claim provider.Claim) (tags []provider.Resource) {
	for _, name := range []string{runTag + claim.Run, expiresTag + cloud.Expiry(claim)} {
		tags = append(tags, cloud.Claimed(claim, cloud.Tag, name, name))
	}
	return tags
}
