package broker

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit/model"
)

func TestTheGatesHeadersAndAuthAreSent(t *testing.T) {
	for f := range formats {
		m := model.Start(t)
		d := open(t, f, m.URL, model.Key, highLimits)
		d.endpoint.model.Auth = gate.BearerAuth
		d.endpoint.model.Headers = map[string]string{"anthropic-workspace-id": "ours", "anthropic-beta": "b", "user-agent": "ours"}
		r := d.request(false)
		r.Header.Set("Anthropic-Workspace-Id", "the agent's")
		r.Header.Set("Anthropic-Beta", "a")
		if status, body := d.send(r); status != 200 {
			t.Fatalf("%s: got %d %s", f, status, body)
		}
		if _, err := d.SecondOpinion(t.Context(), "", "", ""); err != nil {
			t.Fatal(err)
		}
		for i, beta := range []string{"a,b", "b"} {
			sent := m.Requests()[i].Header
			got := fmt.Sprint(sent["Authorization"], sent["Anthropic-Workspace-Id"], sent["Anthropic-Beta"], sent["User-Agent"], sent["X-Api-Key"], sent["X-Goog-Api-Key"])
			if want := "[Bearer " + model.Key + "] [ours] [" + beta + "] [ours] [] []"; got != want {
				t.Errorf("%s: got %s, want %s", f, got, want)
			}
		}
	}
}

func TestHintsNameTheCause(t *testing.T) {
	const funds = "needs funds"
	for _, c := range []struct {
		format     model.Format
		status     int
		body, hint string
		stops      gate.Code
	}{
		{model.Anthropic, 400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low to access the Anthropic API."}}`, funds, gate.BadModel},
		{model.Chat, 429, `{"error":{"message":"You exceeded your current quota.","code":"insufficient_quota"}}`, funds, gate.BadModel},
		{model.Responses, 200, `data: {"type":"error","error":{"code":"credit_balance_exhausted","message":"None left."}}` + "\n\n", funds, gate.BadModel},
		{model.Gemini, 429, `{"error":{"message":"Your prepayment credits are depleted.","status":"RESOURCE_EXHAUSTED"}}`, funds, gate.BadModel},
		{model.Chat, 402, `{"error":{"message":"Insufficient Balance"}}`, funds, gate.BadModel},
		{model.Gemini, 429, `{"error":{"message":"You exceeded your current quota.","status":"RESOURCE_EXHAUSTED"}}`, "again later", ""},
		{model.Anthropic, 400, `{"error":{"message":"anthropic-workspace-id is required"}}`, "headers = {", ""},
		{model.Anthropic, 401, `{"error":"unauthorized"}`, `auth = "bearer"`, gate.BadModel},
		{model.Chat, 400, `{"error":{"message":"Use 'max_completion_tokens' instead."}}`, "Azure", ""},
	} {
		d := open(t, c.format, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if c.status == 200 {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}), model.Key, highLimits)
		d.send(d.request(true))
		d.finish(c.stops)
		if r, _ := d.Trouble(); !strings.Contains(r.Hint, c.hint) {
			t.Errorf("%s: got %+v, want the hint %q", c.body, r, c.hint)
		}
	}
}

func TestTheLongContextSuffixNamesTheSameModel(t *testing.T) {
	for asked, allowed := range map[string]bool{"m": true, "m[1m]": true, "other": false, "other[1m]": false} {
		if err := vet(fmt.Appendf(nil, `{"model":%q}`, asked), route{format: &anthropic}, "m[1m]"); allowed != (err == nil) {
			t.Errorf("%s: got %v", asked, err)
		}
	}
}
