// Package cloud runs stand-ins for the APIs of Hetzner Cloud and DigitalOcean
// on loopback. They are slow to create and delete, refuse what the real ones
// refuse, keep their rate limits and a ledger, and fail on request. With
// GATEKEEPER_OPENAPI set to a folder that holds hetzner.json and
// digitalocean.json, every request and reply is checked against the vendor's schema.
package cloud

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/testkit/sshhost"
)

// Names lists the clouds that have a stand-in.
func Names() []string { return []string{catalog.Hetzner, catalog.DigitalOcean} }

// Boot starts a machine whose sshd listens on port 22 of a loopback address.
type Boot func(ip, userData string) (stop func(), err error)

// NoMachine is a [Boot] for tests that never log in.
func NoMachine(string, string) (func(), error) { return func() {}, nil }

// Options change a stand-in. The zero value is a quick cloud whose servers are real sshds.
type Options struct {
	Boot       Boot             // in place of [sshhost.Boot]
	Machine    []sshhost.Option // for [sshhost.Boot]
	CreateTime time.Duration    // until a server runs; 50ms
	SSHDelay   time.Duration    // from its order until it boots
	DeleteTime time.Duration    // until a server is gone; 30ms
	Lag        time.Duration    // until DigitalOcean shows a new key or droplet; its tags take twice as long
	Quota      int              // the most servers that may exist; no limit
	NoCapacity []string         // locations, or types, whose orders are refused
	Foreign    int              // other people's servers that are there already
	CallsLeft  int              // of the hourly limit, at the start; all
	// HideDeleting makes a Hetzner server read as absent while its deletion runs.
	HideDeleting bool
	NoSchema     bool // skips the costly check against the vendor's schema
}

// Tokens are those that a stand-in knows.
type Tokens struct {
	Full, ReadOnly, NoDelete string
	OtherProject             string // valid, but sees nothing
}

// API is a running stand-in.
type API struct {
	Name   string
	URL    string // the value of the vendor's endpoint variable
	Tokens Tokens

	t       testing.TB
	options Options
	vendor  vendor
	closing chan struct{}
	work    sync.WaitGroup // boots, stops and timers

	mu      sync.Mutex
	closed  bool
	lastID  int64
	objects []*object // in order of creation
	actions []*action
	deleted []Item
	calls   []Call
	pending int // calls that have yet to take effect
	inject  func(Call) Fault
}

// Start runs the stand-in for a cloud until the test ends.
func Start(t testing.TB, name string, options Options) *API {
	t.Helper()
	if options.Boot == nil {
		sshhost.Require(t)
	}
	options.CreateTime = cmp.Or(options.CreateTime, 50*time.Millisecond)
	options.DeleteTime = cmp.Or(options.DeleteTime, 30*time.Millisecond)
	token := func() string { return "standin" + strings.ToLower(rand.Text()+rand.Text()) }
	a := &API{
		Name: name, Tokens: Tokens{token(), token(), token(), token()},
		t: t, options: options, closing: make(chan struct{}), lastID: 1000,
	}
	switch name {
	case catalog.Hetzner:
		a.vendor = newHetzner(a)
	case catalog.DigitalOcean:
		a.vendor = newDigitalOcean(a)
	default:
		t.Fatalf("there is no stand-in for %q", name)
	}
	a.seedForeign(options.Foreign)

	mux := http.NewServeMux()
	for pattern, handle := range a.vendor.routes() {
		method, path, _ := strings.Cut(pattern, " ")
		mux.Handle(method+" "+a.vendor.prefix()+path, a.endpoint(pattern, handle))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the %s stand-in has no %s %s", name, r.Method, r.URL)
		http.NotFound(w, r)
	})
	server := httptest.NewServer(mux)
	a.URL = server.URL + a.vendor.prefix()
	t.Cleanup(func() {
		close(a.closing)
		server.Close()
		a.mu.Lock()
		for _, o := range a.objects {
			a.stop(o)
		}
		a.closed = true
		a.mu.Unlock()
		a.work.Wait()
	})
	return a
}

// Env returns the variables that point gatekeeper at the stand-in.
func (a *API) Env() []string { return a.EnvWith(a.Tokens.Full) }

// EnvWith is [API.Env] with another token.
func (a *API) EnvWith(token string) []string {
	if a.Name == catalog.Hetzner {
		return []string{"HCLOUD_TOKEN=" + token, "HCLOUD_ENDPOINT=" + a.URL}
	}
	return []string{"DIGITALOCEAN_TOKEN=" + token, "DIGITALOCEAN_API_URL=" + a.URL}
}

// Getenv looks a name up in variables such as [API.Env] returns, and nowhere else.
func Getenv(env []string) func(string) string {
	return func(name string) (value string) {
		for _, pair := range env {
			if rest, ok := strings.CutPrefix(pair, name+"="); ok {
				value = rest
			}
		}
		return value
	}
}

// Host returns a host that the stand-in offers.
func (a *API) Host() gate.Host {
	host := gate.Host{Provider: a.Name, Name: "test", BootTimeout: gate.DefaultBootTimeout, MaxLifetime: gate.Duration(90 * time.Minute)}
	if a.Name == catalog.Hetzner {
		host.Types, host.Image, host.Locations = []string{"cx23"}, "debian-13", []string{"fsn1", "nbg1"}
	} else {
		host.Types, host.Image, host.Locations = []string{"s-1vcpu-2gb"}, "debian-13-x64", []string{"fra1", "ams3"}
	}
	return host
}

// HostBlock declares [API.Host] under a name, with further lines in its block.
func (a *API) HostBlock(name string, lines ...string) string {
	host, kind, place := a.Host(), "size", "region"
	if a.Name == catalog.Hetzner {
		kind, place = "server_type", "location"
	}
	return fmt.Sprintf("host %q %q {\n  %s = %q\n  image = %q\n  %s = [%q, %q]\n  %s\n}\n", a.Name, name,
		kind, host.Types[0], host.Image, place, host.Locations[0], host.Locations[1], strings.Join(lines, "\n  "))
}

// after runs f, with the lock held, unless the test ends first. The caller holds the lock.
func (a *API) after(wait time.Duration, f func()) {
	a.work.Go(func() {
		select {
		case <-a.closing:
		case <-time.After(wait):
			a.mu.Lock()
			defer a.mu.Unlock()
			if !a.closed {
				f()
			}
		}
	})
}
