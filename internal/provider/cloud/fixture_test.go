package cloud_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/cloud"
	"gatekeeper/internal/provider/digitalocean"
	"gatekeeper/internal/provider/hetzner"
	"gatekeeper/internal/receipt"
	standin "gatekeeper/internal/testkit/cloud"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "64") // these tests mostly wait
	os.Exit(m.Run())
}

var opens = map[string]provider.Open{catalog.Hetzner: hetzner.Open, catalog.DigitalOcean: digitalocean.Open}

// fixture is a real provider in front of a stand-in.
type fixture struct {
	*cloud.Provider
	t     *testing.T
	api   *standin.API
	host  gate.Host
	hosts atomic.Int64
}

func start(t *testing.T, name string, options standin.Options) *fixture {
	t.Helper()
	t.Parallel()
	options.Boot = standin.NoMachine
	api := standin.Start(t, name, options)
	f := &fixture{t: t, api: api, host: api.Host()}
	f.use(api.Tokens.Full)
	return f
}

// use opens the provider anew, as another process would.
func (f *fixture) use(token string) {
	f.t.Helper()
	p, err := opens[f.api.Name](provider.Options{
		Getenv: standin.Getenv(f.api.EnvWith(token)),
		Runner: func(_ context.Context, arch string) (string, error) { return "gatekeeper-linux-" + arch, nil },
	})
	if err != nil {
		f.t.Fatal(err)
	}
	f.Provider = p.(*cloud.Provider)
}

func onBoth(t *testing.T, options standin.Options, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, name := range standin.Names() {
		t.Run(name, func(t *testing.T) { test(t, start(t, name, options)) })
	}
}

// create returns the claim as a journal would hold it afterwards.
func (f *fixture) create(ctx context.Context) (provider.Claim, receipt.HostFacts, error) {
	claim := provider.Claim{Run: "r1", Name: fmt.Sprintf("gatekeeper-r1-%d", f.hosts.Add(1)), Expires: time.Now().Add(time.Hour).Truncate(time.Second)}
	host, err := f.Create(ctx, provider.Request{
		Claim: claim, Host: f.host, Progress: func(string) {},
		Note: func(notes provider.Notes) error { claim.Notes = notes; return nil },
	})
	if err != nil {
		return claim, receipt.HostFacts{}, err
	}
	return claim, host.Facts(), nil
}

func (f *fixture) mustCreate() (provider.Claim, receipt.HostFacts) {
	f.t.Helper()
	claim, facts, err := f.create(f.context())
	if err != nil {
		f.t.Fatal(err)
	}
	return claim, facts
}

func (f *fixture) context() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Minute)
	f.t.Cleanup(cancel)
	return ctx
}

// mustDestroy requires a confirmed teardown that is true.
func (f *fixture) mustDestroy(claim provider.Claim) {
	f.t.Helper()
	if teardown := f.Destroy(f.context(), claim); !teardown.Confirmed {
		f.t.Fatalf("not confirmed: %+v", teardown)
	}
	if left := f.api.Ledger(); len(left) > 0 {
		f.t.Fatalf("confirmed, but left %v", left)
	}
}

// once injects a fault into the first call that matches.
func (f *fixture) once(match func(standin.Call) bool, fault standin.Fault) {
	var once sync.Once
	f.api.Inject(func(call standin.Call) (chosen standin.Fault) {
		if match(call) {
			once.Do(func() { chosen = fault })
		}
		return chosen
	})
}

func (f *fixture) count(match func(standin.Call) bool) int {
	return len(slices.DeleteFunc(f.api.Calls(), func(c standin.Call) bool { return !match(c) }))
}

func posts(c standin.Call) bool { return strings.HasPrefix(c.Route, "POST") }

// says requires an error whose message or hint holds each of the words.
func says(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one that says %q", words)
	}
	reason := gate.ReasonOf(err, gate.BadHost)
	for _, word := range words {
		if !strings.Contains(reason.Message+"\n"+reason.Hint, word) {
			t.Errorf("%q, hint %q, does not say %q", reason.Message, reason.Hint, word)
		}
	}
}
