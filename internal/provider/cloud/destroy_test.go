package cloud_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/cloud"
	"gatekeeper/internal/receipt"
	standin "gatekeeper/internal/testkit/cloud"
)

func TestAServerThatSurfacesLateIsDeleted(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		f.mustDestroy(f.interrupt(standin.Late))
		if !slices.ContainsFunc(f.api.Deleted(), func(i standin.Item) bool { return i.Kind == standin.Server }) {
			t.Error("confirmed before the server appeared")
		}
	})
}

func TestAnUnansweredOrderIsNotConfirmedEarly(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		claim := f.interrupt(standin.Hang)
		f.SetSettleTime(time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if teardown := f.Destroy(ctx, claim); teardown.Confirmed || !slices.Contains(teardown.Left, receipt.Left{What: "server " + claim.Name}) {
			t.Errorf("%+v", teardown)
		}
		f.SetSettleTime(time.Second)
		f.mustDestroy(claim)
	})
}

// It is locked, or answers 404, or says yes and stays.
func TestAServerThatIsStillBeingMadeIsDeleted(t *testing.T) {
	onBoth(t, standin.Options{Lag: 300 * time.Millisecond, CreateTime: 2 * time.Second}, func(t *testing.T, f *fixture) {
		f.mustDestroy(f.interrupt(standin.None))
	})
}

func TestADeletionThatComesToNothingIsRepeated(t *testing.T) {
	onBoth(t, standin.Options{HideDeleting: true, DeleteTime: 500 * time.Millisecond}, func(t *testing.T, f *fixture) {
		claim, _ := f.mustCreate()
		f.once(standin.Call.DeletesServer, standin.Backfire)
		f.mustDestroy(claim)
	})
}

func TestAnotherProcessesDeletionIsAwaited(t *testing.T) {
	f := start(t, catalog.Hetzner, standin.Options{HideDeleting: true, DeleteTime: 2 * time.Second})
	claim, _ := f.mustCreate()
	ctx, die := context.WithCancel(f.context())
	f.api.Inject(func(call standin.Call) standin.Fault {
		if call.Route == "GET /actions" {
			die()
		}
		return map[bool]standin.Fault{true: standin.Backfire}[call.DeletesServer() && ctx.Err() == nil]
	})
	if teardown := f.Destroy(ctx, claim); teardown.Confirmed {
		t.Fatalf("%+v", teardown)
	}
	f.use(f.api.Tokens.Full)
	f.mustDestroy(claim)
}

func TestWhatIsLeftIsNamed(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		claim, _ := f.mustCreate()
		check := func(teardown receipt.Teardown, why string) {
			t.Helper()
			for _, item := range f.api.Ledger() {
				if item.Kind != standin.PrimaryIP && !slices.Contains(teardown.Left, receipt.Left{What: item.Kind + " " + item.Name, ID: item.ID}) {
					t.Errorf("%v is not named in %+v", item, teardown)
				}
			}
			if teardown.Confirmed || !strings.Contains(teardown.Actions[0].Detail, why) {
				t.Errorf("%+v does not say %s", teardown, why)
			}
		}
		f.use(f.api.Tokens.NoDelete)
		check(f.Destroy(f.context(), claim), "403")

		f.use(f.api.Tokens.Full)
		ctx, giveUp := context.WithCancel(f.context())
		f.api.Inject(func(standin.Call) standin.Fault {
			if f.count(func(c standin.Call) bool { return c.DeletesServer() && c.Fault == standin.Fail }) == 4 {
				giveUp()
			}
			return standin.Fail
		})
		check(f.Destroy(ctx, claim), "503")

		f.api.Inject(nil)
		f.mustDestroy(claim)
	})
}

func TestNothingIsConfirmedWithoutAListing(t *testing.T) {
	onBoth(t, standin.Options{}, func(t *testing.T, f *fixture) {
		claim, _ := f.mustCreate()
		f.mustDestroy(claim)
		f.api.Inject(func(call standin.Call) standin.Fault {
			return map[bool]standin.Fault{true: standin.Deny}[call.Route == "GET /servers" || call.Route == "GET /v2/droplets"]
		})
		if teardown := f.Destroy(f.context(), claim); teardown.Confirmed || len(teardown.Left) == 0 {
			t.Errorf("%+v", teardown)
		}
	})
}

func TestDestroyNeedsNoNotes(t *testing.T) {
	onBoth(t, standin.Options{Foreign: 4}, func(t *testing.T, f *fixture) {
		f.host.SSHFrom = []string{"127.0.0.0/8"}
		claim, _ := f.mustCreate()
		claim.Notes = provider.Notes{}
		f.mustDestroy(claim)
	})
}

func TestOnlyTheClaimsOwnAreDeleted(t *testing.T) {
	onBoth(t, standin.Options{Foreign: 4}, func(t *testing.T, f *fixture) {
		other, _ := f.api.SeedRun("r2", time.Now().Add(2*time.Hour))
		sibling, _ := f.mustCreate()
		before := f.api.Ledger()
		claim, _ := f.mustCreate()
		claim.Notes.Made = append(claim.Notes.Made, provider.Resource{Kind: cloud.Server, ID: other.ID, Name: other.Name, Run: "r2"})
		teardown := f.Destroy(f.context(), claim)
		if !teardown.Confirmed || !slices.EqualFunc(f.api.Ledger(), before, func(a, b standin.Item) bool { return a.ID == b.ID && slices.Equal(a.Tags, b.Tags) }) {
			t.Errorf("%+v left %v, want %v of %s", teardown, f.api.Ledger(), before, sibling.Name)
		}
		if teardown := f.Delete(f.context(), []provider.Resource{{Kind: cloud.Server, ID: "1004", Name: "web-3"}}); teardown.Confirmed {
			t.Errorf("%+v", teardown)
		}
	})
}

func TestListFollowsPagesAndDeleteClearsThem(t *testing.T) {
	f := start(t, catalog.Hetzner, standin.Options{Foreign: 60, NoSchema: true})
	for i := range 55 {
		f.api.SeedRun("old"+strings.Repeat("x", i%5)+string(rune('a'+i/5)), time.Unix(1000, 0))
	}
	f.api.PowerOff()
	listed, err := f.List(f.context())
	if err != nil || len(listed) != 110 {
		t.Fatalf("%d listed: %v", len(listed), err)
	}
	if teardown := f.Delete(f.context(), listed); !teardown.Confirmed || len(f.api.Ledger()) > 0 {
		t.Errorf("%+v left %v", teardown, f.api.Ledger())
	}
}

func TestALoneTagHasExpiredAndAnUntaggedDropletIsFound(t *testing.T) {
	f := start(t, catalog.DigitalOcean, standin.Options{})
	f.api.Seed(standin.Item{Kind: standin.Tag, Name: "gatekeeper-run:gone"})
	f.api.Seed(standin.Item{Kind: standin.Tag, Name: "gatekeeper-expires:1000"})
	f.api.Seed(standin.Item{Kind: standin.Server, Name: "gatekeeper-old-1-expires-1000"})
	listed, err := f.List(f.context())
	if err != nil || len(listed) != 3 || slices.ContainsFunc(listed, func(r provider.Resource) bool {
		return r.Run == "" || r.Expires.Unix() <= 0 || r.Expires.After(time.Now())
	}) {
		t.Fatalf("%+v: %v", listed, err)
	}
	if teardown := f.Delete(f.context(), listed); !teardown.Confirmed || len(f.api.Ledger()) > 0 {
		t.Errorf("%+v left %v", teardown, f.api.Ledger())
	}
}

func TestAProtectedServerIsGivenUpOn(t *testing.T) {
	f := start(t, catalog.Hetzner, standin.Options{})
	server := f.api.Seed(standin.Item{Kind: standin.Server, Name: "gatekeeper-old-1", Protected: true})
	teardown := f.Delete(f.context(), []provider.Resource{{Kind: cloud.Server, ID: server.ID, Name: server.Name}})
	if teardown.Confirmed || f.count(standin.Call.DeletesServer) != 1 || !strings.Contains(teardown.Actions[0].Detail, "protected") {
		t.Errorf("%+v after %v", teardown, f.api.Calls())
	}
}
