package cloud_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/cloud"
	standin "gatekeeper/internal/testkit/cloud"
)

func TestCreateMarksAndGuards(t *testing.T) {
	onBoth(t, standin.Options{Lag: 100 * time.Millisecond, CreateTime: 300 * time.Millisecond, Foreign: 230}, func(t *testing.T, f *fixture) {
		f.host.SSHFrom, f.host.Labels, f.host.Tags = []string{"127.0.0.9/8", "::1/128"}, map[string]string{"team": "ci"}, []string{"team:ci"}
		claim, facts := f.mustCreate()
		server := f.api.Servers()[0]
		if facts.Address != server.Address || facts.ID != server.ID || facts.Isolation != gate.VM || server.PasswordExpired || server.NoEgress ||
			!slices.Equal(server.SSHFrom, []string{"127.0.0.0/8", "::1/128"}) || server.Labels["team"] != "ci" && !slices.Contains(server.Tags, "team:ci") ||
			server.Labels[provider.LabelExpires] != cloud.Expiry(claim) && !slices.Contains(server.Tags, "gatekeeper-expires:"+cloud.Expiry(claim)) ||
			strings.Contains(server.UserData, f.api.Tokens.Full) || !claim.Notes.InFlight.IsZero() {
			t.Errorf("facts %+v\nserver %#v\nnotes %+v", facts, server, claim.Notes)
		}
		listed, err := f.List(t.Context())
		if err != nil || len(listed) != len(claim.Notes.Made) || len(listed) < 3 {
			t.Errorf("listed %+v, made %+v: %v", listed, claim.Notes.Made, err)
		}
		for _, r := range listed {
			if !r.Expires.Equal(claim.Expires) || r.Run == "" {
				t.Errorf("%+v lacks the marks of %+v", r, claim)
			}
		}
		before := len(f.api.Calls())
		f.mustDestroy(claim)
		if first := f.api.Calls()[before]; !first.DeletesServer() {
			t.Errorf("the teardown began with %s", first.Route)
		}
		f.mustDestroy(claim)
	})
}

func TestEveryCreateCallIsNotedFirst(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		_, err := f.Create(f.context(), provider.Request{
			Claim: provider.Claim{Run: "r1", Name: "gatekeeper-r1-1", Expires: time.Now()}, Host: f.host, Progress: func(string) {},
			Note: func(notes provider.Notes) error {
				if notes.Made[len(notes.Made)-1].Kind == cloud.Server {
					return errors.New("the disk is full")
				}
				return nil
			},
		})
		if says(t, err, "the disk is full"); f.count(standin.Call.CreatesServer) > 0 {
			t.Error("a server was ordered that no journal holds")
		}
	})
}

func TestFallbacks(t *testing.T) {
	onBoth(t, standin.Options{NoCapacity: []string{"fsn1", "fra1"}}, func(t *testing.T, f *fixture) {
		claim, facts := f.mustCreate()
		if facts.Location != f.host.Locations[1] {
			t.Errorf("%+v", facts)
		}
		f.mustDestroy(claim)

		f.host.Locations = f.host.Locations[:1]
		claim, _, err := f.create(f.context())
		says(t, err, f.host.Types[0]+" in "+f.host.Locations[0], "available", "more types and locations")
		f.mustDestroy(claim)
	})
}

func TestAServerThatFailsLateIsReplaced(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		f.once(standin.Call.CreatesServer, standin.Backfire)
		claim, facts := f.mustCreate()
		if servers := f.api.Servers(); facts.Location != f.host.Locations[1] || len(servers) != 1 {
			t.Errorf("%+v of %v", facts, servers)
		}
		f.mustDestroy(claim)
	})
}

func TestQuotaSaysWhatUsesIt(t *testing.T) {
	onBoth(t, standin.Options{Quota: 1}, func(t *testing.T, f *fixture) {
		f.api.SeedRun("nightly", time.Date(2100, 1, 2, 3, 4, 5, 0, time.UTC))
		before := f.api.Ledger()
		claim, _, err := f.create(f.context())
		if says(t, err, "limit", "1 of run nightly until 2100-01-02T03:04:05Z", "gatekeeper gc"); !errors.Is(err, provider.ErrQuota) {
			t.Errorf("%v is not ErrQuota", err)
		}
		if teardown := f.Destroy(f.context(), claim); !teardown.Confirmed || len(f.api.Ledger()) != len(before) {
			t.Errorf("%+v left %v", teardown, f.api.Ledger())
		}
	})
}

func TestAReadOnlyTokenLeavesNothing(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		f.use(f.api.Tokens.ReadOnly)
		claim, _, err := f.create(f.context())
		says(t, err, "token was refused", "create")
		f.mustDestroy(claim)
	})
}

func TestLostRepliesMakeOneOfEach(t *testing.T) {
	for _, fault := range []standin.Fault{standin.LoseReply, standin.Late} {
		t.Run(fault.String(), func(t *testing.T) {
			onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
				f.host.SSHFrom = []string{"127.0.0.0/8"}
				f.api.Inject(func(call standin.Call) standin.Fault { return map[bool]standin.Fault{true: fault}[posts(call)] })
				claim, facts := f.mustCreate()
				if servers := f.api.Servers(); len(servers) != 1 || servers[0].Address != facts.Address || f.count(posts) != 3 {
					t.Errorf("%v after %v", servers, f.api.Calls())
				}
				f.mustDestroy(claim)
			})
		})
	}
}

func TestAFailedOrderIsSentAgain(t *testing.T) {
	for _, fault := range []standin.Fault{standin.Fail, standin.Throttle} {
		t.Run(fault.String(), func(t *testing.T) {
			onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
				f.SetSettleTime(time.Second)
				f.once(standin.Call.CreatesServer, fault)
				claim, _ := f.mustCreate()
				orders := slices.DeleteFunc(f.api.Calls(), func(c standin.Call) bool { return !c.CreatesServer() })
				if len(orders) != 2 || orders[1].Time.Sub(orders[0].Time) < time.Second {
					t.Errorf("orders %v", orders)
				}
				f.mustDestroy(claim)
			})
		})
	}
}

// Fifty hosts at once, with most of Hetzner's hour already spent.
func TestManyHostsShareTheirPolls(t *testing.T) {
	const hosts = 50
	f := start(t, catalog.Hetzner, standin.Options{CreateTime: 2 * time.Second, DeleteTime: time.Second, CallsLeft: 700, NoSchema: true})
	var group sync.WaitGroup
	for range hosts {
		group.Go(func() {
			claim, _, err := f.create(f.context())
			if teardown := f.Destroy(f.context(), claim); err != nil || !teardown.Confirmed {
				t.Errorf("%v, %+v", err, teardown)
			}
		})
	}
	group.Wait()
	polls := f.count(func(c standin.Call) bool { return c.Route == "GET /actions" })
	if throttled := f.count(func(c standin.Call) bool { return c.Status == http.StatusTooManyRequests }); polls >= 2*hosts || throttled > 0 || len(f.api.Ledger()) > 0 {
		t.Errorf("%d polls, %d throttled, left %v", polls, throttled, f.api.Ledger())
	}
}

// interrupt cancels a create as its server is ordered, and gives that call a fault.
func (f *fixture) interrupt(fault standin.Fault) provider.Claim {
	ctx, cancel := context.WithCancel(f.context())
	defer cancel()
	f.api.Inject(func(call standin.Call) standin.Fault {
		if !call.CreatesServer() {
			return standin.None
		}
		cancel()
		return fault
	})
	claim, _, err := f.create(ctx)
	if !errors.Is(err, context.Canceled) || claim.Notes.InFlight.IsZero() {
		f.t.Fatalf("%v, notes %+v", err, claim.Notes)
	}
	return claim
}
