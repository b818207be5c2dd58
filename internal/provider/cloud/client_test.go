package cloud

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"pgregory.net/rapid"

	"gatekeeper/internal/provider"
)

func TestOnlyAnUrgentCallPassesASpentLimit(t *testing.T) {
	for name, spend := range map[string]func(*Client){
		"the minute's": func(c *Client) { c.pace = rate.NewLimiter(rate.Every(time.Hour), 1) },
		"the hour's":   func(c *Client) { c.scarcePace = rate.NewLimiter(rate.Every(time.Hour), 1); c.scarcePace.Allow() },
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("RateLimit-Remaining", "150") }))
		defer server.Close()
		c, err := NewClient(Access{TokenVariables: []string{"T"}, EndpointVariable: "E", Pace: rate.NewLimiter(rate.Inf, 0)},
			func(name string) string { return map[string]string{"T": "token", "E": server.URL}[name] })
		if err != nil {
			t.Fatal(err)
		}
		spend(c)
		passes := func(p priority) bool {
			ctx, cancel := context.WithTimeout(withPriority(t.Context(), p), time.Minute)
			defer cancel()
			_, err := c.HTTP().Do(get(ctx, t, server.URL))
			return err == nil
		}
		if got := [4]bool{passes(ordinary), passes(ordinary), passes(prompt), passes(urgent)}; got != [4]bool{true, false, false, true} {
			t.Errorf("with %s limit spent by the first call: %v", name, got)
		}
	}
}

func get(ctx context.Context, t *testing.T, url string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func TestANameCarriesItsMarks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		run := rapid.StringMatching(`[a-z0-9]{1,8}(-[0-9]{1,4}|-expires|-[a-z]{1,4}){0,3}`).Draw(t, "run")
		claim := provider.Claim{
			Run: run, Name: provider.NamePrefix + run + "-" + rapid.StringMatching(`[1-9][0-9]{0,2}`).Draw(t, "number"),
			Expires: time.Unix(rapid.Int64Range(1, 1<<34).Draw(t, "expiry"), 0),
		}
		r, ok := MarkedByName(Key, "1", MarkedName(claim))
		if !ok || r != Claimed(claim, Key, "1", MarkedName(claim)) || !belongs(r, claim) {
			t.Fatalf("%+v from %+v", r, claim)
		}
		for _, name := range []string{"my-" + r.Name, r.Name + "-kept", claim.Name + "-expires-0"} {
			if _, ok := MarkedByName(Key, "1", name); ok {
				t.Fatalf("%s passes for gatekeeper's", name)
			}
		}
	})
}
