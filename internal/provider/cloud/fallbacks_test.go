package cloud_test

import (
	"testing"

	"gatekeeper/internal/gate"
	standin "gatekeeper/internal/testkit/cloud"
)

func TestHetznersOutagesPass(t *testing.T) {
	t.Parallel()
	for _, fault := range []standin.Fault{standin.Maintenance, standin.ServiceError} {
		t.Run(fault.String(), func(t *testing.T) {
			f := start(t, "hetzner", standin.Options{})
			// The first call on each route fails: the reads, the orders and the deletions.
			f.api.Inject(func(call standin.Call) standin.Fault {
				if f.count(func(c standin.Call) bool { return c.Route == call.Route }) == 1 {
					return fault
				}
				return standin.None
			})
			claim, facts := f.mustCreate()
			if facts.Location != f.host.Locations[1] {
				t.Errorf("the server is in %s, after %v", facts.Location, f.api.Calls())
			}
			f.mustDestroy(claim)
		})
	}
}

func TestAFallbackThatIsNotOfferedIsNamed(t *testing.T) {
	onBoth(t, standin.Options{NoCapacity: []string{"fsn1", "fra1"}}, func(t *testing.T, f *fixture) {
		if facts, err := f.Check(t.Context(), f.host); err != nil || facts.Warning != (gate.Reason{}) {
			t.Errorf("with no mistake: %+v, %v", facts.Warning, err)
		}
		f.host.Types = append(f.host.Types, "cx-23")
		f.host.Locations = []string{f.host.Locations[0], "atlantis"}
		facts, err := f.Check(t.Context(), f.host)
		if err != nil || facts.Warning.Code != gate.UnusedFallback {
			t.Fatalf("%+v, %v", facts.Warning, err)
		}
		says(t, facts.Warning, `the type "cx-23" or the location "atlantis"`)

		claim, _, err := f.create(f.context())
		says(t, err, "no server could be had", `"atlantis"`)
		f.mustDestroy(claim)
	})
}
