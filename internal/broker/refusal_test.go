package broker

import (
	"net/http"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit/model"
)

func TestRefusedCallsAreTroubleUntilOneIsAnswered(t *testing.T) {
	const path = "/v1/chat/completions"
	for _, c := range []struct{ name, method, path, body, key, says, hint string }{
		{name: "another model", path: path, body: `{"model":"other"}`, says: `pins "m"`, hint: `name = "other"`},
		{name: "no model", path: path, body: `{}`, says: "names no model", hint: "$MODEL_NAME"},
		{name: "a tool of the endpoint", path: path, body: `{"model":"m","tools":[{"type":"web_search"}]}`, says: "web_search", hint: "settings"},
		{name: "another API", path: "/v1/messages", body: `{"model":"m"}`, says: "/v1/messages", hint: "set api"},
		{name: "another key", path: path, body: `{"model":"m"}`, key: "wrong", says: "the key", hint: "$MODEL_API_KEY"},
		{name: "a probe", method: http.MethodGet, path: "/v1/models"},
		{name: "a probe without the key", method: http.MethodHead, path: "/", key: "wrong"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := open(t, model.Chat, model.Start(t).URL, model.Key, highLimits)
			sendRefused := func() {
				r := d.post(c.path, c.body)
				if c.method != "" {
					r.Method = c.method
				}
				if c.key != "" {
					r.Header.Set("Authorization", "Bearer "+c.key)
				}
				if status, body := d.send(r); status/100 != 4 {
					t.Fatalf("got %d %s", status, body)
				}
			}
			sendRefused()
			r, trouble := d.Trouble()
			if trouble != (c.says != "") || trouble && r.Code != gate.BadModel || !strings.Contains(r.Message, c.says) || !strings.Contains(r.Hint, c.hint) {
				t.Errorf("got %+v, want %q with the hint %q", r, c.says, c.hint)
			}
			d.send(d.request(false))
			sendRefused()
			if r, trouble := d.Trouble(); trouble {
				t.Errorf("after an answer: got %+v", r)
			}
		})
	}
}

func TestAnOutageIsReportedBeforeARefusal(t *testing.T) {
	d := open(t, model.Chat, model.Start(t, model.Turn{Status: 503}).URL, model.Key, highLimits)
	d.send(d.request(false))
	d.send(d.post("/v1/chat/completions", `{"model":"other"}`))
	if r, _ := d.Trouble(); !strings.Contains(r.Message, "503") {
		t.Errorf("got %+v", r)
	}
}
