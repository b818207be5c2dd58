package cloud

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"gatekeeper/internal/provider/catalog"
)

// expect makes a call, and requires a status and words in the reply or its headers.
func expect(t *testing.T, a *API, token, call, body string, status int, words ...string) {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, a.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	got := fmt.Sprint(reply.Header, string(text))
	for _, word := range append(words, "Ratelimit-Remaining") {
		if reply.StatusCode != status || !strings.Contains(got, word) {
			t.Fatalf("%s: %d %.600s\nwant %d with %s", call, reply.StatusCode, got, status, word)
		}
	}
}

func TestHetznerRefusesAsTheRealOne(t *testing.T) {
	a := Start(t, catalog.Hetzner, Options{Boot: NoMachine, CreateTime: time.Hour, Foreign: 60})
	token := a.Tokens.Full
	order := func(name, more string) string {
		return fmt.Sprintf(`{"name": %q, "image": "debian-13", "server_type": "cx23"%s}`, name, more)
	}
	expect(t, a, token, "POST /servers", order("a", ""), 201, "initializing", "start_server", `"root_password":"`, `"ip":"127.`)
	expect(t, a, token, "POST /servers", order("a", ""), 409, "uniqueness_error")
	expect(t, a, token, "POST /servers", order("a_b", ""), 422, "invalid_input")
	expect(t, a, token, "POST /servers", order("b", `, "labels": {"a": "b:c"}`), 422, "labels")
	expect(t, a, token, "POST /servers", order("b", `, "ssh_keys": [0]`), 422, "SSH key")
	expect(t, a, token, "POST /servers", order("b", `, "user_data": "`+strings.Repeat("x", 32<<10+1)+`"`), 422, "user_data")
	expect(t, a, token, "POST /servers", order("b", `, "location": "ash"`), 422, "unsupported location")
	expect(t, a, a.Tokens.ReadOnly, "POST /servers", order("b", ""), 403, "forbidden")
	expect(t, a, token, "DELETE /servers/"+a.Servers()[0].ID, "", 423, "locked")
	expect(t, a, a.Tokens.OtherProject, "GET /servers/"+a.Servers()[0].ID, "", 404, "not_found")
	expect(t, a, token, "GET /servers", "", 200, `"per_page":25`, `"next_page":2`)
	expect(t, a, token, "GET /servers?per_page=99&page=2", "", 200, `"per_page":50`, `"next_page":null`)
	for selector, total := range map[string]int{
		"team=web": 60, "team!=web": 1, "!team": 1, "gatekeeper-run,gatekeeper-expires": 2,
		"gatekeeper-run+in+(half,kept),team": 2, "gatekeeper-run+notin+(half)": 60,
	} {
		expect(t, a, token, "GET /servers?label_selector="+selector, "", 200, fmt.Sprintf(`"total_entries":%d}`, total))
	}
	if a.PowerOff(); len(a.Ledger()) != 2 {
		t.Errorf("a server that is off and its address are billed, but the ledger holds %v", a.Ledger())
	}

	spent := Start(t, catalog.Hetzner, Options{Boot: NoMachine, CallsLeft: 1})
	spent.vendor.(*hetzner).calls.ReserveN(time.Now(), 600) // so that none comes back during the test
	expect(t, spent, spent.Tokens.Full, "GET /servers", "", 429, "rate_limit_exceeded")
}

func TestDigitalOceanRefusesAsTheRealOne(t *testing.T) {
	a := Start(t, catalog.DigitalOcean, Options{Boot: NoMachine, CreateTime: time.Hour})
	token := a.Tokens.Full
	order := func(more string) string {
		return `{"name": "a", "image": "debian-13-x64", "size": "s-1vcpu-2gb", "region": "fra1"` + more + `}`
	}
	expect(t, a, token, "POST /v2/droplets", order(`, "tags": ["t"]`), 202, `"new"`, `"networks":{}`, `"rel":"create"`)
	expect(t, a, token, "POST /v2/droplets", order(""), 202)
	expect(t, a, token, "POST /v2/droplets", order(`, "tags": ["a.b"]`), 422, "tag")
	expect(t, a, token, "POST /v2/droplets", order(`, "ssh_keys": [7]`), 422, "invalid key identifiers")
	expect(t, a, token, "DELETE /v2/droplets/"+a.Servers()[0].ID, "", 422, "pending event")
	expect(t, a, a.Tokens.OtherProject, "GET /v2/droplets/"+a.Servers()[0].ID, "", 404, "not_found")
	expect(t, a, token, "GET /v2/droplets?name=A", "", 200, `"total":2`)
	expect(t, a, token, "GET /v2/droplets?tag_name=t", "", 200, `"total":1`)
	for range 10 {
		expect(t, a, token, "GET /v2/account/keys", "", 200)
	}
	expect(t, a, token, "GET /v2/account/keys", "", 429, "Retry-After")
	for range 250 - 18 {
		expect(t, a, token, "GET /v2/tags", "", 200)
	}
	expect(t, a, token, "GET /v2/tags", "", 429, "Retry-After")
}

// complaints records what a stand-in holds against its test.
type complaints struct {
	testing.TB
	mu   sync.Mutex
	text string
}

func (c *complaints) Errorf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text += fmt.Sprintf(format, args...)
}

func (c *complaints) require(words string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !strings.Contains(c.text, words) {
		c.Fatalf("no complaint of %q in %q", words, c.text)
	}
}

func TestDeletingSomeoneElsesFailsTheTest(t *testing.T) {
	c := &complaints{TB: t}
	a := Start(c, catalog.DigitalOcean, Options{Boot: NoMachine, Foreign: 1})
	expect(t, a, a.Tokens.Full, "DELETE /v2/tags/team:web", "", 204)
	c.require("someone else's tag")
	expect(t, a, a.Tokens.Full, "GET /v2/droplets", "", 200, `"tags":[]`, `"total":1`)
}

func TestARequestAgainstTheSchemaFailsTheTest(t *testing.T) {
	if schemaDir == "" {
		t.Skip(SchemaVariable + " is not set")
	}
	c := &complaints{TB: t}
	a := Start(c, catalog.Hetzner, Options{Boot: NoMachine})
	expect(t, a, a.Tokens.Full, "POST /firewalls", `{"name": "a", "rules": [{"direction": "sideways", "protocol": "tcp"}]}`, 201)
	c.require("direction")
}
