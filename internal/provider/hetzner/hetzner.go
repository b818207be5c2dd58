// Package hetzner makes hosts on Hetzner Cloud.
package hetzner

import (
	"context"
	"errors"
	"maps"
	"net"
	"strconv"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/time/rate"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/cloud"
)

const perPage = 50

type api struct {
	sdk       *hcloud.Client
	priceList cloud.Cache[struct{}, priceList]
	images    cloud.Cache[imageKey, *hcloud.Image]
	lists     map[string]*cloud.Batch[[]provider.Resource]
	actions   cloud.Batch[map[int64]*hcloud.Action]
	running   cloud.Batch[[]*hcloud.Action]
}

// Open implements [provider.Open].
func Open(options provider.Options) (provider.Provider, error) {
	client, err := cloud.NewClient(cloud.Access{
		TokenVariables: catalog.Named(catalog.Hetzner).Credentials, EndpointVariable: "HCLOUD_ENDPOINT", DefaultEndpoint: hcloud.Endpoint,
		Pace: rate.NewLimiter(rate.Inf, 0), // there is only the hourly limit, which the replies report
	}, options.Getenv)
	if err != nil {
		return nil, err
	}
	a := &api{lists: map[string]*cloud.Batch[[]provider.Resource]{}, sdk: hcloud.NewClient(
		hcloud.WithEndpoint(client.Endpoint), hcloud.WithHTTPClient(client.HTTP()), hcloud.WithApplication("gatekeeper", ""),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}), // it would repeat a POST
	)}
	a.actions.Pace, a.actions.Fetch = cloud.PollPace(), a.fetchActions
	a.running.Pace, a.running.Fetch = cloud.PollPace(), a.fetchRunning
	kinds := []string{cloud.Server, cloud.Firewall, cloud.Key}
	for _, kind := range kinds {
		a.lists[kind] = &cloud.Batch[[]provider.Resource]{
			Pace:  cloud.PollPace(),
			Fetch: func(ctx context.Context, _ []int64) ([]provider.Resource, error) { return a.fetchList(ctx, kind) },
		}
	}
	return cloud.New(cloud.Vendor{Name: catalog.Hetzner, API: a, Kinds: kinds}, client, options), nil
}

// Create implements [cloud.API].
func (a *api) Create(ctx context.Context, kind string, order cloud.Order) (cloud.Object, error) {
	name := order.Claim.Name
	labels := map[string]string{}
	maps.Copy(labels, order.Host.Labels)
	labels[provider.LabelRun], labels[provider.LabelExpires] = order.Claim.Run, cloud.Expiry(order.Claim)
	object := func(id int64) cloud.Object {
		return cloud.Object{Resource: cloud.Claimed(order.Claim, kind, strconv.FormatInt(id, 10), name)}
	}

	switch kind {
	case cloud.Key:
		key, _, err := a.sdk.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: name, Labels: labels, PublicKey: order.PublicKey})
		if err != nil {
			return cloud.Object{}, classify(err)
		}
		return object(key.ID), nil
	case cloud.Firewall:
		rule, err := sshRule(order.Host.SSHFrom)
		if err != nil {
			return cloud.Object{}, err
		}
		made, _, err := a.sdk.Firewall.Create(ctx, hcloud.FirewallCreateOpts{Name: name, Labels: labels, Rules: []hcloud.FirewallRule{rule}})
		if err != nil {
			return cloud.Object{}, classify(err)
		}
		return object(made.Firewall.ID), nil
	}

	opts := hcloud.ServerCreateOpts{
		Name: name, Labels: labels, UserData: order.UserData,
		ServerType: &hcloud.ServerType{Name: order.Offer.Type}, Location: &hcloud.Location{Name: order.Offer.Location},
		Image: &hcloud.Image{ID: order.Offer.ImageID}, SSHKeys: []*hcloud.SSHKey{{ID: cloud.Number(order.KeyID)}},
	}
	if order.FirewallID != "" {
		opts.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: hcloud.Firewall{ID: cloud.Number(order.FirewallID)}}}
	}
	made, _, err := a.sdk.Server.Create(ctx, opts)
	// Another location may work. Should this order take effect after all, its
	// server holds the name, and the next order finds it by that.
	if hcloud.IsError(err, hcloud.ErrorCodeMaintenance, hcloud.ErrorCodeServiceError) {
		return cloud.Object{}, cloud.Errorf(cloud.NoCapacity, "%v", classify(err))
	}
	if err != nil {
		return cloud.Object{}, classify(err)
	}
	server := object(made.Server.ID)
	for _, action := range append(made.NextActions, made.Action) {
		server.Actions = append(server.Actions, action.ID)
	}
	return server, nil
}

func sshRule(from []string) (hcloud.FirewallRule, error) {
	networks, err := cloud.Networks(from)
	rule := hcloud.FirewallRule{Direction: hcloud.FirewallRuleDirectionIn, Protocol: hcloud.FirewallRuleProtocolTCP, Port: new("22")}
	for _, n := range networks {
		rule.SourceIPs = append(rule.SourceIPs, net.IPNet{IP: n.Addr().AsSlice(), Mask: net.CIDRMask(n.Bits(), n.Addr().BitLen())})
	}
	return rule, err
}

// Await implements [cloud.API].
func (a *api) Await(ctx context.Context, object cloud.Object) (cloud.Object, error) {
	if object.Kind != cloud.Server {
		return object, nil
	}
	id := cloud.Number(object.ID)
	if err := a.finish(ctx, id, object.Actions, cloud.NoCapacity); err != nil {
		return object, err
	}
	err := cloud.Poll(ctx, func() (bool, error) {
		server, _, err := a.sdk.Server.GetByID(ctx, id)
		switch {
		case err != nil:
			return false, classify(err)
		case server == nil:
			return false, cloud.Errorf(cloud.NoCapacity, "it vanished before it started")
		case server.PublicNet.IPv4.IsUnspecified():
			return false, cloud.Errorf(cloud.Refused, "it has no IPv4 address")
		}
		object.Address = server.PublicNet.IPv4.IP.String()
		return server.Status == hcloud.ServerStatusRunning, nil
	})
	return object, err
}

// List implements [cloud.API].
func (a *api) List(ctx context.Context, kind string) ([]provider.Resource, error) {
	return a.lists[kind].Get(ctx)
}

func (a *api) fetchList(ctx context.Context, kind string) (found []provider.Resource, err error) {
	opts := hcloud.ListOpts{PerPage: perPage, LabelSelector: provider.LabelRun + "," + provider.LabelExpires}
	add := func(id int64, name string, labels map[string]string) {
		if r, ok := cloud.Marked(kind, strconv.FormatInt(id, 10), name, labels[provider.LabelRun], labels[provider.LabelExpires]); ok {
			found = append(found, r)
		}
	}
	switch kind {
	case cloud.Key:
		keys, err := a.sdk.SSHKey.AllWithOpts(ctx, hcloud.SSHKeyListOpts{ListOpts: opts})
		for _, key := range keys {
			add(key.ID, key.Name, key.Labels)
		}
		return found, classify(err)
	case cloud.Firewall:
		firewalls, err := a.sdk.Firewall.AllWithOpts(ctx, hcloud.FirewallListOpts{ListOpts: opts})
		for _, firewall := range firewalls {
			add(firewall.ID, firewall.Name, firewall.Labels)
		}
		return found, classify(err)
	}
	servers, err := a.sdk.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: opts})
	for _, server := range servers {
		add(server.ID, server.Name, server.Labels)
	}
	return found, classify(err)
}

// Delete implements [cloud.API].
func (a *api) Delete(ctx context.Context, r provider.Resource) ([]int64, error) {
	id := cloud.Number(r.ID)
	switch r.Kind {
	case cloud.Key:
		_, err := a.sdk.SSHKey.Delete(ctx, &hcloud.SSHKey{ID: id})
		return nil, classify(err)
	case cloud.Firewall:
		_, err := a.sdk.Firewall.Delete(ctx, &hcloud.Firewall{ID: id})
		return nil, classify(err)
	case cloud.Server:
		deletion, _, err := a.sdk.Server.DeleteWithResult(ctx, &hcloud.Server{ID: id})
		if err != nil {
			return nil, classify(err)
		}
		return []int64{deletion.Action.ID}, nil
	}
	return nil, cloud.Errorf(cloud.Refused, "hetzner has no %s", r.Kind)
}

// Gone implements [cloud.API]. A server reads as absent while its deletion
// runs, and comes back if that fails.
func (a *api) Gone(ctx context.Context, r provider.Resource, actions []int64) error {
	id := cloud.Number(r.ID)
	if err := a.finish(ctx, id, actions, cloud.Busy); err != nil {
		return err
	}
	server, _, err := a.sdk.Server.GetByID(ctx, id)
	if server != nil {
		return cloud.Errorf(cloud.Busy, "it is still there, and %s", server.Status)
	}
	return classify(err)
}

// classify turns the SDK's errors into [cloud.Error].
func classify(err error) error {
	refusal, ok := errors.AsType[hcloud.Error](err)
	if !ok {
		return err
	}
	message := "hetzner says: " + refusal.Message + ", " + string(refusal.Code)
	if details, ok := refusal.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range details.Fields {
			for _, problem := range field.Messages {
				message += "; " + field.Name + ": " + problem
			}
		}
	}
	e := cloud.Refusal(refusal.Response().Response, message)
	switch refusal.Code {
	case hcloud.ErrorCodeNotFound:
		e.Cause = cloud.NotFound
	case hcloud.ErrorCodeLocked, hcloud.ErrorCodeConflict, hcloud.ErrorCodeResourceInUse, hcloud.ErrorCodeResourceLocked,
		hcloud.ErrorCodeMaintenance, hcloud.ErrorCodeServiceError:
		e.Cause = cloud.Busy
	case hcloud.ErrorCodeUniquenessError:
		e.Cause = cloud.Exists
	case hcloud.ErrorCodeResourceLimitExceeded:
		e.Cause = cloud.Quota
	case hcloud.ErrorCodeResourceUnavailable, hcloud.ErrorCodePlacementError, hcloud.ErrorCodeInvalidServerType:
		e.Cause = cloud.NoCapacity
	case hcloud.ErrorCodeInvalidInput:
		if strings.Contains(message, "unsupported location for server type") {
			e.Cause = cloud.NoCapacity
		}
	}
	return e
}
