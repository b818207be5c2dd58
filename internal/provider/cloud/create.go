package cloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/vm"
)

const (
	// replyGrace is how long an interrupted create call still waits for its
	// reply, which saves the teardown a search.
	replyGrace = 1500 * time.Millisecond
	// maxSends bounds the create calls for one resource that go unanswered.
	maxSends = 3
)

// creation is the making of one host. It has one create call unsettled at
// most: while notes.InFlight is set, the last of notes.Made has not been read
// back, and it has no id if the call went unanswered.
type creation struct {
	*Provider
	req   provider.Request
	order Order
	notes provider.Notes
}

// Create implements [provider.Provider].
func (p *Provider) Create(ctx context.Context, req provider.Request) (provider.Host, error) {
	offers, err := p.offers(ctx, req.Host)
	if err != nil {
		return nil, err
	}
	identity, err := vm.NewIdentity()
	if err != nil {
		return nil, err
	}
	c := &creation{Provider: p, req: req, order: Order{
		Claim: req.Claim, Host: req.Host, PublicKey: identity.AuthorizedKey(), UserData: identity.UserData(req.Expires),
	}}
	server, err := c.host(ctx, offers)
	if err != nil {
		if CauseOf(err) == Quota {
			return nil, c.quota(ctx, err)
		}
		return nil, p.explain("create host "+req.Host.Ref(), err)
	}
	facts := p.facts(req.Host, c.order.Offer)
	facts.Warning = unusedFallbacks(req.Host, offers)
	facts.Name, facts.ID, facts.Address = server.Name, server.ID, server.Address
	return identity.Host(facts, p.options, req.Progress), nil
}

func (c *creation) host(ctx context.Context, offers []Offer) (Object, error) {
	// Without a key object both clouds expire root's password, which breaks logins.
	key, err := c.make(ctx, Key)
	if err != nil {
		return Object{}, err
	}
	c.order.KeyID = key.ID
	guarded := len(c.req.Host.SSHFrom) > 0
	if guarded && !c.vendor.FirewallLast {
		firewall, err := c.make(ctx, Firewall)
		if err != nil {
			return Object{}, err
		}
		c.order.FirewallID = firewall.ID
	}
	server, err := c.server(ctx, offers)
	if err == nil && guarded && c.vendor.FirewallLast {
		c.order.ServerID = server.ID
		_, err = c.make(ctx, Firewall)
	}
	return server, err
}

// server orders each offer in turn until one can be had.
func (c *creation) server(ctx context.Context, offers []Offer) (Object, error) {
	tags := c.vendor.Tags(c.req.Claim)
	c.notes.Made = append(c.notes.Made, tags...)
	c.hold(tags, 1)
	defer c.hold(tags, -1)

	var refusals []string
	for _, offer := range offers {
		c.order.Offer = offer
		c.req.Progress(fmt.Sprintf("ordering a %s server in %s", offer.Type, offer.Location))
		server, err := c.make(ctx, Server)
		if err == nil || CauseOf(err) != NoCapacity {
			return server, err
		}
		refusals = append(refusals, fmt.Sprintf("%s in %s: %v", offer.Type, offer.Location, err))
		if server.ID == "" {
			continue
		}
		// It was accepted and then failed, and may still hold the name.
		if !c.Delete(ctx, []provider.Resource{server.Resource}).Confirmed {
			return Object{}, fmt.Errorf("%s failed and cannot be deleted: %w", describe(server.Resource), err)
		}
		if err := c.settled(); err != nil {
			return Object{}, err
		}
	}
	if unused := unusedFallbacks(c.req.Host, offers); unused.Code != "" {
		refusals = append(refusals, unused.Message)
	}
	return Object{}, gate.Reasonf(gate.BadHost, "no server could be had: %s", strings.Join(refusals, "; ")).
		WithHint("try again later, or list more types and locations: they are tried in order")
}

// hold keeps other hosts' teardowns off tags that a server is about to carry.
func (p *Provider) hold(tags []provider.Resource, by int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, tag := range tags {
		p.creating[tag.ID] += by
	}
}

func (p *Provider) held(tag provider.Resource) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.creating[tag.ID] > 0
}

// make creates one resource and waits until it is usable. If it was created
// but did not become so, it is returned with the error.
func (c *creation) make(ctx context.Context, kind string) (Object, error) {
	object, err := c.obtain(ctx, kind)
	if err != nil {
		return Object{}, fmt.Errorf("order the %s: %w", kind, err)
	}
	c.notes.Made[len(c.notes.Made)-1] = object.Resource
	if err := c.note(); err != nil {
		return object, err
	}
	ready, err := c.vendor.API.Await(ctx, object)
	if err != nil {
		return object, fmt.Errorf("wait for %s: %w", describe(object.Resource), err)
	}
	return ready, c.settled()
}

// obtain sends a create call until one is known to have made the resource. It
// never sends another while an earlier one may yet take effect.
func (c *creation) obtain(ctx context.Context, kind string) (Object, error) {
	var backoff Backoff
	for try, unanswered := 1, 0; ; try++ {
		if err := c.client.turn(ctx); err != nil {
			return Object{}, err
		}
		c.notes.Made = append(c.notes.Made, Claimed(c.req.Claim, kind, "", c.req.Name))
		if err := c.unsettled(); err != nil {
			return Object{}, err
		}
		object, failure := c.send(ctx, kind)
		if failure == nil {
			return object, nil
		}
		if cause := CauseOf(failure); cause == Unknown || cause == Exists {
			c.req.Progress(fmt.Sprintf("looking for the %s, whose order failed: %v", kind, failure))
			found, err := c.find(ctx, kind)
			if err != nil || found.ID != "" {
				return Object{Resource: found}, err
			}
			unanswered++
		}
		c.notes.Made = c.notes.Made[:len(c.notes.Made)-1]
		if err := c.settled(); err != nil {
			return Object{}, err
		}
		if !passing(failure) || try == maxTries || unanswered == maxSends {
			return Object{}, failure
		}
		if err := backoff.Wait(ctx, failure); err != nil {
			return Object{}, err
		}
	}
}

func (c *creation) send(ctx context.Context, kind string) (Object, error) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(replyGrace, cancel) })()
	return c.vendor.API.Create(withPriority(patient, paid), kind, c.order)
}

// find looks for what an unanswered call made. It returns nothing only when a
// listing that began after the settling time shows nothing.
func (c *creation) find(ctx context.Context, kind string) (found provider.Resource, err error) {
	if err := c.unsettled(); err != nil {
		return found, err
	}
	err = Poll(ctx, func() (bool, error) {
		late := time.Since(c.notes.InFlight) > c.settle
		listed, err := c.vendor.API.List(ctx, kind)
		for _, r := range listed {
			known := slices.ContainsFunc(c.notes.Made, func(made provider.Resource) bool { return same(made, r) })
			if belongs(r, c.req.Claim) && !known {
				found = r
			}
		}
		return found.ID != "" || late, err
	})
	return found, err
}

func (c *creation) unsettled() error {
	c.notes.InFlight = time.Now()
	return c.note()
}

func (c *creation) settled() error {
	c.notes.InFlight = time.Time{}
	return c.note()
}

func (c *creation) note() error {
	return c.req.Note(provider.Notes{InFlight: c.notes.InFlight, Made: slices.Clone(c.notes.Made)})
}

// quota says what is using the quota that refused an order.
func (c *creation) quota(ctx context.Context, refusal error) error {
	servers, err := retry(ctx, func() ([]provider.Resource, error) { return c.vendor.API.List(ctx, Server) })
	count, last := map[string]int{}, map[string]time.Time{}
	for _, server := range servers {
		count[server.Run]++
		if server.Expires.After(last[server.Run]) {
			last[server.Run] = server.Expires
		}
	}
	var runs []string
	for _, run := range slices.Sorted(maps.Keys(count)) {
		runs = append(runs, fmt.Sprintf("%d of run %s until %s", count[run], run, last[run].Format(time.RFC3339)))
	}
	users := "gatekeeper's servers there: " + strings.Join(runs, ", ")
	if err != nil {
		users = "its servers cannot be listed: " + err.Error()
	} else if len(runs) == 0 {
		users = "none of its servers is gatekeeper's"
	}
	if e, ok := errors.AsType[*Error](refusal); ok {
		refusal = e
	}
	return provider.Mark(gate.Reasonf(gate.BadHost, "the %s account's quota is used up: %v; %s", c.vendor.Name, refusal, users).
		WithHint(`"gatekeeper gc" deletes expired servers and "gatekeeper destroy RUN" those of a run; or ask %s for a higher limit`, c.vendor.Name), provider.ErrQuota)
}
