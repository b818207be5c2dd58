// Package digitalocean makes hosts on DigitalOcean.
package digitalocean

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/digitalocean/godo"
	"golang.org/x/time/rate"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/cloud"
)

type api struct {
	sdk           *godo.Client
	sizes         cloud.Cache[struct{}, []godo.Size]
	images        cloud.Cache[string, *godo.Image]
	firewallScope cloud.Cache[struct{}, struct{}]
	droplets      cloud.Batch[[]godo.Droplet]
	others        map[string]*cloud.Batch[[]provider.Resource]

	mu       sync.Mutex
	latest   []godo.Droplet // of the listing that began last
	latestAt time.Time
}

// Open implements [provider.Open].
func Open(options provider.Options) (provider.Provider, error) {
	client, err := cloud.NewClient(cloud.Access{
		TokenVariables:   catalog.Named(catalog.DigitalOcean).Credentials,
		EndpointVariable: "DIGITALOCEAN_API_URL", DefaultEndpoint: "https://api.digitalocean.com",
		// Of the 250 calls a minute, this leaves 55 for urgent deletions.
		Pace: rate.NewLimiter(rate.Every(time.Minute/155), 40),
	}, options.Getenv)
	if err != nil {
		return nil, err
	}
	// Unlike NewFromToken, New repeats no call.
	sdk, err := godo.New(client.HTTP(), godo.SetBaseURL(client.Endpoint+"/"), godo.SetUserAgent("gatekeeper"))
	if err != nil {
		return nil, err
	}
	a := &api{sdk: sdk}
	a.droplets.Pace, a.droplets.Fetch = cloud.PollPace(), a.fetchDroplets
	a.others = map[string]*cloud.Batch[[]provider.Resource]{
		cloud.Tag:      {Pace: cloud.PollPace(), Fetch: a.fetchTags},
		cloud.Firewall: {Pace: cloud.PollPace(), Fetch: a.fetchFirewalls},
		// Keys may be listed ten times a minute.
		cloud.Key: {Pace: rate.NewLimiter(rate.Every(10*time.Second), 3), Fetch: a.fetchKeys},
	}
	return cloud.New(cloud.Vendor{
		Name: catalog.DigitalOcean, API: a, FirewallLast: true, Tags: tagsOf,
		// Tags come first, so that a live run's tag is never seen without its key.
		Kinds: []string{cloud.Tag, cloud.Server, cloud.Firewall, cloud.Key},
	}, client, options), nil
}

// Create implements [cloud.API]. Even a droplet has the marks in its name,
// because tags arrive after it and vanish from it when anyone deletes them.
func (a *api) Create(ctx context.Context, kind string, order cloud.Order) (cloud.Object, error) {
	name := cloud.MarkedName(order.Claim)
	object := func(id string) cloud.Object {
		return cloud.Object{Resource: cloud.Claimed(order.Claim, kind, id, name)}
	}

	switch kind {
	case cloud.Key:
		key, _, err := a.sdk.Keys.Create(ctx, &godo.KeyCreateRequest{Name: name, PublicKey: order.PublicKey})
		if err != nil || key == nil {
			return cloud.Object{}, unanswered(err)
		}
		return object(strconv.Itoa(key.ID)), nil
	case cloud.Firewall:
		request, err := firewallRequest(name, order)
		if err != nil {
			return cloud.Object{}, err
		}
		firewall, _, err := a.sdk.Firewalls.Create(ctx, request)
		if err != nil || firewall == nil {
			return cloud.Object{}, unanswered(err)
		}
		return object(firewall.ID), nil
	}

	request := &godo.DropletCreateRequest{
		Name: name, Size: order.Offer.Type, Region: order.Offer.Location, UserData: order.UserData,
		Image:   godo.DropletCreateImage{ID: int(order.Offer.ImageID)},
		SSHKeys: []godo.DropletCreateSSHKey{{ID: number(order.KeyID)}}, WithDropletAgent: new(false),
	}
	for _, tag := range tagsOf(order.Claim) {
		request.Tags = append(request.Tags, tag.Name)
	}
	request.Tags = append(request.Tags, order.Host.Tags...)
	droplet, reply, err := a.sdk.Droplets.Create(ctx, request)
	if err != nil || droplet == nil {
		return cloud.Object{}, unanswered(err)
	}
	server := object(strconv.Itoa(droplet.ID))
	if reply.Links != nil && len(reply.Links.Actions) > 0 {
		server.Actions = []int64{int64(reply.Links.Actions[0].ID)}
	}
	return server, nil
}

func firewallRequest(name string, order cloud.Order) (*godo.FirewallRequest, error) {
	networks, err := cloud.Networks(order.Host.SSHFrom)
	sources := &godo.Sources{}
	for _, network := range networks {
		sources.Addresses = append(sources.Addresses, network.String())
	}
	request := &godo.FirewallRequest{
		Name: name, DropletIDs: []int{number(order.ServerID)},
		InboundRules: []godo.InboundRule{{Protocol: "tcp", PortRange: "22", Sources: sources}},
	}
	// Without outbound rules nothing could leave.
	anywhere := &godo.Destinations{Addresses: []string{"0.0.0.0/0", "::/0"}}
	// The API lists "all ports" as "0", but has refused that in orders. ICMP has no ports.
	request.OutboundRules = []godo.OutboundRule{
		{Protocol: "tcp", PortRange: "1-65535", Destinations: anywhere},
		{Protocol: "udp", PortRange: "1-65535", Destinations: anywhere},
		{Protocol: "icmp", Destinations: anywhere},
	}
	return request, err
}

// Await implements [cloud.API].
func (a *api) Await(ctx context.Context, object cloud.Object) (cloud.Object, error) {
	if object.Kind == cloud.Server {
		return a.awaitDroplet(ctx, object)
	}
	return object, cloud.Poll(ctx, func() (bool, error) {
		if object.Kind == cloud.Key {
			_, _, err := a.sdk.Keys.GetByID(ctx, number(object.ID))
			return err == nil, unlessAbsent(err)
		}
		firewall, _, err := a.sdk.Firewalls.Get(ctx, object.ID)
		if firewall != nil && firewall.Status == "failed" {
			return false, cloud.Errorf(cloud.Refused, "digitalocean could not apply it")
		}
		return firewall != nil && firewall.Status == "succeeded", unlessAbsent(err)
	})
}

// Delete implements [cloud.API].
func (a *api) Delete(ctx context.Context, r provider.Resource) (_ []int64, err error) {
	switch r.Kind {
	case cloud.Server:
		_, err = a.sdk.Droplets.Delete(ctx, number(r.ID))
	case cloud.Key:
		_, err = a.sdk.Keys.DeleteByID(ctx, number(r.ID))
	case cloud.Firewall:
		_, err = a.sdk.Firewalls.Delete(ctx, r.ID)
	case cloud.Tag:
		// A tag that is still carried goes with the last droplet's teardown.
		if !a.carried(r) {
			_, err = a.sdk.Tags.Delete(ctx, r.ID)
		}
	default:
		err = cloud.Errorf(cloud.Refused, "digitalocean has no %s", r.Kind)
	}
	return nil, classify(err)
}

func number(id string) int { return int(cloud.Number(id)) }

// unanswered is the error of a create call that returned no object.
func unanswered(err error) error {
	if err == nil {
		return errors.New("the reply describes nothing")
	}
	return classify(err)
}

// unlessAbsent classifies any error but "not found".
func unlessAbsent(err error) error {
	if err = classify(err); err != nil && cloud.CauseOf(err) == cloud.NotFound {
		return nil
	}
	return err
}

// classify turns the SDK's errors into [cloud.Error]. The API tells many
// causes apart only by its wording.
func classify(err error) error {
	refusal, ok := errors.AsType[*godo.ErrorResponse](err)
	if !ok {
		return err
	}
	reply := refusal.Response
	if !strings.Contains(reply.Header.Get("Content-Type"), "json") {
		// A gateway's page says nothing of the resource.
		return cloud.Errorf(cloud.Unknown, "digitalocean answered HTTP %d, without its usual JSON", reply.StatusCode)
	}
	e := cloud.Refusal(reply, "digitalocean says: "+refusal.Message)
	says := func(words string) bool { return strings.Contains(strings.ToLower(refusal.Message), words) }
	switch {
	case reply.StatusCode == http.StatusNotFound:
		e.Cause = cloud.NotFound
	case reply.StatusCode != http.StatusUnprocessableEntity:
	case says("droplet limit"):
		e.Cause = cloud.Quota
	case says("not available"), says("unavailable"):
		e.Cause = cloud.NoCapacity
	case says("pending event"), says("invalid key identifiers"):
		e.Cause = cloud.Busy
	case says("already in use"):
		e.Cause = cloud.Exists
	}
	return e
}
