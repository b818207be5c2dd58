// Package cloud is what the cloud providers share: an HTTP client that keeps to
// the rate limits, the marks, the order of a create, and a teardown that
// confirms only what it saw. A vendor's package supplies an [API].
package cloud

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

// The kinds of resource.
const (
	Server   = "server"
	Key      = "ssh key"
	Firewall = "firewall"
	Tag      = "tag"
)

// settleTime is how long the outcome of an unanswered create call is looked for.
const settleTime = 30 * time.Second

// API is one vendor's cloud. No method repeats a failed call. A refusal is an [*Error].
type API interface {
	// Offers returns the servers that fit the host, best first, and at least one.
	Offers(ctx context.Context, host gate.Host) ([]Offer, error)
	// Create sends exactly one request, for a resource that carries the claim's marks.
	Create(ctx context.Context, kind string, order Order) (Object, error)
	// Await returns an object once it can be read back and used.
	Await(ctx context.Context, object Object) (Object, error)
	// List returns the marked resources of a kind, as they are after the call began.
	List(ctx context.Context, kind string) ([]provider.Resource, error)
	// Delete asks for a deletion, and returns the ids of the actions that carry it out.
	Delete(ctx context.Context, resource provider.Resource) (actions []int64, err error)
	// Gone returns nil once a server's deletion has succeeded and it reads as absent.
	Gone(ctx context.Context, server provider.Resource, actions []int64) error
}

// Offer is a server that can be ordered.
type Offer struct {
	Type, Location string
	Arch           string // as GOARCH
	ImageID        int64
	Price          receipt.Price
}

// Order is all that a create call may need. Its ids are set as they come to exist.
type Order struct {
	Claim               provider.Claim
	Host                gate.Host
	Offer               Offer
	PublicKey, UserData string
	KeyID, FirewallID   string
	ServerID            string
}

// Object is a resource as its create call, or [API.Await], describes it.
type Object struct {
	provider.Resource
	Actions []int64 // that must succeed before it is ready
	Address string  // of a server
}

// Vendor describes a cloud.
type Vendor struct {
	Name string
	API  API
	// Kinds are what gatekeeper makes there.
	Kinds []string
	// FirewallLast is set where a firewall names its server, not the reverse.
	FirewallLast bool
	// Tags returns the objects that a server's create call makes on the side,
	// and which servers may share. It is nil where there are none.
	Tags func(provider.Claim) []provider.Resource
}

// Provider is a [provider.Disposable] for any [Vendor].
type Provider struct {
	vendor  Vendor
	client  *Client
	options provider.Options
	settle  time.Duration

	mu       sync.Mutex
	creating map[string]int // by tag, the servers now being made with it
}

// New returns the provider of a vendor whose API speaks through client.
func New(vendor Vendor, client *Client, options provider.Options) *Provider {
	if vendor.Tags == nil {
		vendor.Tags = func(provider.Claim) []provider.Resource { return nil }
	}
	return &Provider{vendor: vendor, client: client, options: options, settle: settleTime, creating: map[string]int{}}
}

// Account implements [provider.Disposable].
func (p *Provider) Account() provider.Account { return p.client.account() }

// Check implements [provider.Provider]. It describes the first choice, with the
// most that any fallback may cost.
func (p *Provider) Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error) {
	offers, err := p.offers(ctx, host)
	if err != nil {
		return receipt.HostFacts{}, err
	}
	facts := p.facts(host, offers[0])
	facts.Warning = unusedFallbacks(host, offers)
	found := map[string]bool{}
	for _, offer := range offers {
		facts.Price.AtMost = max(facts.Price.AtMost, offer.Price.AtMost)
		if found[offer.Arch] {
			continue
		}
		if _, err := p.options.Runner(ctx, offer.Arch); err != nil {
			return receipt.HostFacts{}, fmt.Errorf("%s is an %s server: %w", offer.Type, offer.Arch, err)
		}
		found[offer.Arch] = true
	}
	return facts, nil
}

func (p *Provider) offers(ctx context.Context, host gate.Host) ([]Offer, error) {
	if _, err := Networks(host.SSHFrom); err != nil {
		return nil, err
	}
	offers, err := retry(ctx, func() ([]Offer, error) { return p.vendor.API.Offers(ctx, host) })
	return offers, p.explain("check host "+host.Ref(), err)
}

func (p *Provider) facts(host gate.Host, offer Offer) receipt.HostFacts {
	return receipt.HostFacts{
		Provider: p.vendor.Name, Isolation: gate.VM, Shared: host.Shared, Image: host.Image,
		Arch: offer.Arch, Type: offer.Type, Location: offer.Location, Price: &offer.Price,
	}
}

// List implements [provider.Disposable].
func (p *Provider) List(ctx context.Context) ([]provider.Resource, error) {
	var all []provider.Resource
	for _, kind := range p.vendor.Kinds {
		found, err := retry(ctx, func() ([]provider.Resource, error) { return p.vendor.API.List(ctx, kind) })
		if err != nil {
			return nil, p.explain("list the "+kind+"s at "+p.vendor.Name, err)
		}
		all = append(all, found...)
	}
	completeTags(all)
	return all, nil
}

// completeTags fills in the mark that a tag lacks. A run's tag expires with the
// run's last resource, and has expired when there is none.
func completeTags(all []provider.Resource) {
	last := map[string]time.Time{}
	for _, r := range all {
		if r.Expires.After(last[r.Run]) {
			last[r.Run] = r.Expires
		}
	}
	past := time.Now().Add(-time.Minute).Truncate(time.Second).UTC()
	for i, r := range all {
		all[i].Expires = cmp.Or(r.Expires, last[r.Run], past)
		all[i].Run = cmp.Or(r.Run, "unknown")
	}
}

// NothingOffered is the error of an [API.Offers] that found none. offered
// describes what there is instead.
func NothingOffered(host gate.Host, offered []string) error {
	where := "anywhere"
	if len(host.Locations) > 0 {
		where = "in " + strings.Join(host.Locations, " or ")
	}
	return gate.Reasonf(gate.BadHost, "%s does not offer %s %s", host.Provider, strings.Join(host.Types, " or "), where).
		WithHint("it offers %s", strings.Join(offered, "; "))
}
