package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	standin "gatekeeper/internal/testkit/cloud"
)

// access is the environment for a token and an endpoint.
func access(name, token, endpoint string) provider.Options {
	return provider.Options{Getenv: standin.Getenv((&standin.API{Name: name, URL: endpoint}).EnvWith(token))}
}

func TestOpenGuardsTheToken(t *testing.T) {
	for name, open := range opens {
		if _, err := open(access(name, " \n", "http://127.0.0.1:1")); !errors.Is(err, provider.ErrNoCredentials) {
			t.Errorf("%s with no token: %v", name, err)
		}
		// Open makes no call, so these names are never looked up.
		for _, endpoint := range []string{"http://api.example.invalid", "api.example.invalid", "https://me:hunter2@api.example.invalid", "http://127.0.0.1.example.invalid", "ftp://127.0.0.1"} {
			_, err := open(access(name, "hunter2", endpoint))
			says(t, err, "https")
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error holds the secret: %v", err)
			}
		}
		_, err := open(access(name, "Bearer hunter2", "http://127.0.0.1:1"))
		says(t, err, "space")

		account := func(token, endpoint string) provider.Account {
			p, err := open(access(name, token, endpoint))
			if err != nil {
				t.Fatal(err)
			}
			return p.(provider.Disposable).Account()
		}
		clean := account("hunter2", "http://[::1]:1")
		if clean != account("hunter2\r\n", "http://[::1]:1/") || clean == account("hunter3", "http://[::1]:1") || strings.Contains(clean.TokenHash, "hunter2") {
			t.Errorf("%s: account %+v", name, clean)
		}
	}
}

func TestTheTokenGoesNowhereElse(t *testing.T) {
	t.Parallel()
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	for name, open := range opens {
		for _, status := range []int{http.StatusBadRequest, http.StatusTemporaryRedirect} {
			gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Location", elsewhere.URL)
				w.WriteHeader(status)
				fmt.Fprintf(w, `{"message": %[1]q, "error": {"message": %[1]q}}`, "got "+r.Header.Get("Authorization"))
			}))
			p, err := open(access(name, "hunter2", gateway.URL))
			if err != nil {
				t.Fatal(err)
			}
			_, err = p.(provider.Disposable).List(t.Context())
			if gateway.Close(); err == nil || strings.Contains(err.Error(), "hunter2") || followed.Load() {
				t.Errorf("%s, HTTP %d: error %v, followed %v", name, status, err, followed.Load())
			}
		}
	}
}

func TestCheckPricesAndAsksOnce(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		// For 90 minutes. Hetzner bills two hours, of the dearer fallback and its address.
		want := receipt.Price{Currency: "EUR", Hourly: 0.0096, AtMost: 0.0288}
		if f.host.Types = []string{"cx22", "cx23", "cx33"}; f.api.Name == catalog.DigitalOcean {
			f.host.Types, want = []string{"s-1vcpu-1gb", "s-1vcpu-2gb", "s-2vcpu-4gb"}, receipt.Price{Currency: "USD", Hourly: 0.01786, AtMost: 0.053565}
		}
		facts, err := f.Check(t.Context(), f.host)
		if err == nil {
			want.Billing = facts.Price.Billing
		}
		if err != nil || *facts.Price != want || facts.Type != f.host.Types[1] || facts.Location != f.host.Locations[0] || facts.Arch != "amd64" {
			t.Fatalf("%+v, price %+v, %v", facts, facts.Price, err)
		}
		calls := len(f.api.Calls())
		if _, err := f.Check(t.Context(), f.host); err != nil || len(f.api.Calls()) != calls || f.count(posts) > 0 {
			t.Errorf("%v after %v", err, f.api.Calls())
		}
	})
}

func TestCheckRefusesBeforePaying(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		good := f.host
		for want, change := range map[string]func(*gate.Host){
			"it offers " + map[string]string{catalog.Hetzner: "cx23 in fsn1", catalog.DigitalOcean: "s-1vcpu-1gb in nyc3"}[f.api.Name]: func(h *gate.Host) {
				h.Types, h.Locations = []string{"cx22", "gpu-h100x1-80gb"}, []string{"fsn1", "nyc3"}
			},
			"in atlantis":   func(h *gate.Host) { h.Locations = []string{"atlantis"} },
			good.Image:      func(h *gate.Host) { h.Image = "debain" },
			"not a network": func(h *gate.Host) { h.SSHFrom = []string{"office"} },
			"own marks": func(h *gate.Host) {
				h.Labels, h.Tags = map[string]string{"gatekeeper-run": "x"}, []string{"Gatekeeper-run:x"}
			},
			"does not take": func(h *gate.Host) { h.Labels, h.Tags = map[string]string{"team": "a b"}, []string{"a.b"} },
		} {
			host := good
			change(&host)
			_, err := f.Check(t.Context(), host)
			says(t, err, want)
		}
		f.use("wrong")
		_, err := f.Check(t.Context(), good)
		says(t, err, "token was refused", "_TOKEN")
		if f.count(posts) > 0 {
			t.Errorf("something was ordered: %v", f.api.Calls())
		}
	})
}

func TestAnArmFallbackNeedsItsRunner(t *testing.T) {
	f := start(t, catalog.Hetzner, standin.Options{NoCapacity: []string{"cx23"}})
	f.host.Types = []string{"cx23", "cax11"}
	options := access(catalog.Hetzner, f.api.Tokens.Full, f.api.URL)
	options.Runner = func(_ context.Context, arch string) (string, error) {
		return "", map[string]error{"arm64": errors.New("no such runner")}[arch]
	}
	p, err := opens[catalog.Hetzner](options)
	if err != nil {
		t.Fatal(err)
	}
	_, err = p.Check(t.Context(), f.host)
	says(t, err, "cax11", "no such runner")

	if _, facts := f.mustCreate(); facts.Arch != "arm64" || f.api.Servers()[0].ImageID%2 != 0 {
		t.Errorf("%+v from image %d", facts, f.api.Servers()[0].ImageID)
	}
}
