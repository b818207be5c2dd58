package broker

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/testkit/model"
	"gatekeeper/internal/trace"
)

// testBroker is a broker on loopback, with the real recorder.
type testBroker struct {
	*Broker
	t        testing.TB
	format   model.Format
	server   *httptest.Server
	recorder *trace.Recorder
	stops    chan gate.Reason
}

var apis = map[model.Format]gate.API{model.Anthropic: gate.Anthropic, model.Responses: gate.OpenAI, model.Chat: gate.OpenAI, model.Gemini: gate.Gemini}

var highLimits = gate.Limits{Steps: 1 << 30}

func open(t testing.TB, f model.Format, endpoint, key string, limits gate.Limits) *testBroker {
	d := &testBroker{t: t, format: f, stops: make(chan gate.Reason, 8)}
	stop := func(r gate.Reason) { d.stops <- r }
	d.recorder = trace.NewRecorder(io.Discard, &gate.Gate{Limits: limits, Policy: gate.DefaultPolicy()}, redact.New(), stop)
	d.Broker = New(Config{
		Model: gate.Model{API: apis[f], Name: "m", BaseURL: endpoint + BasePath(apis[f]), KeyEnv: "KEY"},
		Key:   key, Limits: limits, Recorder: d.recorder, Stop: stop,
	})
	d.server = httptest.NewServer(d)
	t.Cleanup(func() { d.Close(); d.server.Close() })
	return d
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (d *testBroker) request(stream bool) *http.Request {
	path := map[model.Format]string{model.Anthropic: "/v1/messages", model.Responses: "/v1/responses", model.Chat: "/v1/chat/completions", model.Gemini: "/v1beta/models/m:generateContent"}[d.format]
	if d.format == model.Gemini && stream {
		path = "/v1beta/models/m:streamGenerateContent?alt=sse"
	}
	return d.post(path, fmt.Sprintf(`{"model":"m", "stream":%t}`, stream))
}

func (d *testBroker) post(path, body string) *http.Request {
	r, _ := http.NewRequestWithContext(d.t.Context(), http.MethodPost, d.server.URL+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+d.StandIn())
	return r
}

// send returns the status and what arrived of the body; a cut reply's status is negative.
func (d *testBroker) send(r *http.Request) (int, string) {
	resp, err := d.server.Client().Do(r)
	if err != nil {
		return -1, ""
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return -resp.StatusCode, string(body)
	}
	return resp.StatusCode, string(body)
}

// finish ends the run, checks why it was stopped, if at all, and returns its trace.
func (d *testBroker) finish(want gate.Code) gate.TraceFacts {
	d.t.Helper()
	d.Close()
	var got gate.Reason
	if len(d.stops) > 0 {
		got = <-d.stops
	}
	if got.Code != want || len(d.stops) > 0 || strings.Contains(got.Message, model.Key) {
		d.t.Errorf("stopped for %+v and %d more, want %q", got, len(d.stops), want)
	}
	facts, _ := d.recorder.Finish()
	return facts
}

func eachWay(t *testing.T, test func(t *testing.T, f model.Format, stream bool)) {
	for f := range formats {
		for _, stream := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/stream=%t", f, stream), func(t *testing.T) { test(t, f, stream) })
		}
	}
}

func TestKeyIsSwappedAndStepsAreTraced(t *testing.T) {
	eachWay(t, func(t *testing.T, f model.Format, stream bool) {
		m := model.Start(t, model.Do(model.Run("ls"), model.Run("ls")))
		d := open(t, f, m.URL, model.Key+"\n", highLimits)
		for _, want := range []string{"shell", "Done."} {
			r := d.request(stream)
			r.Header.Set("OpenAI-Project", "another")
			r.Header.Set("Anthropic-Beta", "a-feature")
			if status, body := d.send(r); status != 200 || !strings.Contains(body, want) {
				t.Fatalf("got %d %s", status, body)
			}
		}
		if facts := d.finish(""); facts.Steps != 3 || facts.Tokens != 2*model.Tokens {
			t.Errorf("got %+v", facts)
		}
		sent := m.Requests()[0]
		if headers := fmt.Sprint(sent.Header); strings.Contains(headers, d.StandIn()) || strings.Contains(headers, "another") ||
			!strings.Contains(headers, "a-feature") || sent.Body != fmt.Sprintf(`{"model":"m", "stream":%t}`, stream) {
			t.Errorf("the model got %+v", sent)
		}
		if status, _ := d.send(d.request(stream)); status/100 != 4 || len(m.Requests()) != 2 {
			t.Errorf("after Close: got %d", status)
		}
	})
}

func TestBannedCallIsWithheld(t *testing.T) {
	eachWay(t, func(t *testing.T, f model.Format, stream bool) {
		m := model.Start(t, model.Do(model.Run("cd /tmp && ssh-add -l END")))
		d := open(t, f, m.URL, model.Key, highLimits)
		if status, body := d.send(d.request(stream)); status == 200 || strings.Contains(body, "END") {
			t.Errorf("got %d %s", status, body)
		}
		if status, _ := d.send(d.request(stream)); status/100 != 4 || len(m.Requests()) != 1 {
			t.Errorf("the next call got %d", status)
		}
		d.finish(gate.BannedCommand)
	})
}

func TestCallPastTheStepLimitIsWithheld(t *testing.T) {
	eachWay(t, func(t *testing.T, f model.Format, stream bool) {
		m := model.Start(t, model.Do(model.Run("one"), model.Run("two"), model.Run("the third")))
		d := open(t, f, m.URL, model.Key, gate.Limits{Steps: 2})
		if status, body := d.send(d.request(stream)); status == 200 || strings.Contains(body, "third") {
			t.Errorf("got %d %s", status, body)
		}
		d.finish(gate.StepLimit)
	})
}

func TestBudgetsHoldWithCallsInFlight(t *testing.T) {
	for _, c := range []struct {
		limits gate.Limits
		code   gate.Code
		calls  int
	}{
		{gate.Limits{Steps: 5}, gate.StepLimit, 5},
		{gate.Limits{Steps: 80, Tokens: 3 * model.Tokens}, gate.TokenLimit, 3},
		{gate.Limits{Steps: 80, Tokens: 3*model.Tokens + 1}, gate.TokenLimit, 4},
	} {
		// No call is answered until all have reached the broker.
		var d *testBroker
		m := model.Start(t, model.Turn{Text: "a", Before: func(model.Request) {
			for len(d.slots) < maxInFlight-4 && t.Context().Err() == nil && d.ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
		}})
		d = open(t, model.Chat, m.URL, model.Key, c.limits)
		var wg sync.WaitGroup
		for range 2 * maxInFlight {
			wg.Go(func() { d.send(d.request(true)) })
		}
		wg.Wait()
		if facts := d.finish(c.code); len(m.Requests()) != c.calls || facts.Tokens != c.calls*model.Tokens {
			t.Errorf("%+v: the model got %d calls, want %d; %+v", c.limits, len(m.Requests()), c.calls, facts)
		}
	}
}

func TestCallsRunTogetherFarFromTheLimits(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3)
	turn := model.Turn{Text: "a", Before: func(model.Request) { together.Done(); together.Wait() }}
	d := open(t, model.Anthropic, model.Start(t, turn, turn, turn).URL, model.Key, gate.Limits{Steps: 80, Tokens: 1e6})
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() { d.send(d.request(true)) })
	}
	wg.Wait()
	if facts := d.finish(""); facts.Steps != 3 {
		t.Errorf("got %+v", facts)
	}
}

func TestEventsPassAsTheyArriveAndHangingUpSavesNothing(t *testing.T) {
	const first = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"
	d := open(t, model.Chat, serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, first)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}), "", highLimits)
	resp, err := d.server.Client().Do(d.post("/v1/chat/completions", `{"model":"m","user":"`+strings.Repeat("a", 4000)+`"}`))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(resp.Body, make([]byte, len(first))); err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if facts := d.finish(""); facts.Tokens < 1000 || facts.Steps != 1 {
		t.Errorf("got %+v", facts)
	}
}

func TestOnlyKnownRequestsPass(t *testing.T) {
	var reached atomic.Int32
	endpoint := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if reached.Add(1); r.URL.RequestURI() != "/v1beta/models/m:countTokens" {
			t.Errorf("the endpoint got %s", r.URL)
		}
	})
	d := open(t, model.Gemini, endpoint, model.Key, highLimits)
	for path, want := range map[string]int{
		"/v1beta/models/m:countTokens?$httpMethod=DELETE&key=" + d.StandIn(): 200,
		"/v1beta/models/other:generateContent":                               400,
		"/v1beta/models/m:batchGenerateContent":                              404,
		"/v1beta/models/m/../other:generateContent":                          404,
		"/v1beta/models/other%3Fm:generateContent":                           404,
		"/v1beta/files": 404,
		"/v1/messages":  404,
	} {
		if status, body := d.send(d.post(path, "{}")); status != want {
			t.Errorf("%s: got %d %s", path, status, body)
		}
	}
	for _, key := range []string{"", "Bearer ", "Bearer " + model.Key} {
		r := d.request(false)
		r.Header.Set("Authorization", key)
		if status, _ := d.send(r); status != 401 {
			t.Errorf("key %q: got %d", key, status)
		}
	}
	if facts := d.finish(""); reached.Load() != 1 || facts.Present || len(d.Refusals()) != maxRefusals {
		t.Errorf("%d reached the endpoint; %+v; %q", reached.Load(), facts, d.Refusals())
	}
}

func TestEndpointFaults(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	const call = `{"choices":[{"delta":{"tool_calls":[{"function":{"name":"sh","arguments":"SECRET"}}]}}]`
	for _, c := range []struct {
		name, kind, body string
		status           int
		want             int
		says             string
		stopsAfter       int
	}{
		{"refused key", "application/json", `{"error":{"message":"bad key ` + model.Key + `"}}`, 401, 401, "answered 401: bad key", 1},
		{"Gemini's refused key", "application/json", `{"error":{"message":"API key not valid."}}`, 400, 400, "not valid", 1},
		{"redirect", "", "", 307, 502, "redirect", 1},
		{"overloaded", "text/plain", "busy " + model.Key, 529, 529, "answered 529: busy", 0},
		{"error in a stream", "text/event-stream", `data: {"error":{"message":"busy ` + model.Key + `"}}` + "\n\n", 200, 200, "during its reply: busy", maxFailures},
		{"a web page", "text/html", "<html>SECRET", 200, 502, "cannot read", maxFailures},
		{"another format", "application/json", `{"content":[{"type":"tool_use","name":"SECRET"}]}`, 200, 502, "format", maxFailures},
		{"a stream of another format", "text/event-stream", "data: {\"type\":\"SECRET\"}\n\n", 200, 502, "format", maxFailures},
		{"a broken event", "text/event-stream", "data: {\"choices\":[]}\n\ndata: " + call + "\n\n", 200, -200, "cannot read", maxFailures},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := open(t, model.Chat, serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", c.kind)
				w.Header().Set("Location", elsewhere)
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}), model.Key, highLimits)
			for range max(c.stopsAfter, 1) {
				if len(d.stops) > 0 {
					t.Fatal("stopped early")
				}
				if status, body := d.send(d.request(true)); status != c.want && (c.want != 200 || status != -200) || strings.Contains(body, model.Key) || strings.Contains(body, "SECRET") {
					t.Errorf("got %d %s", status, body)
				}
			}
			d.finish(map[bool]gate.Code{true: gate.BadModel}[c.stopsAfter > 0])
			if r, _ := d.Trouble(); r.Code != gate.BadModel || !strings.Contains(r.Message, c.says) || strings.Contains(r.Message, model.Key) || r.Hint == "" {
				t.Errorf("got %+v, want %q", r, c.says)
			}
		})
	}
}

func TestAnOutageIsNoTokenLimit(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"overloaded": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"error":{"message":"busy"}}`+"\n\n")
		},
		"silent": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, model.Chat, serve(t, handler), model.Key, gate.Limits{Steps: 80, Tokens: 2})
			d.server.Client().Timeout = time.Second
			for len(d.stops) == 0 {
				d.send(d.request(true))
			}
			d.finish(gate.BadModel)
		})
	}
}

func TestA429ThatPassesIsNoTrouble(t *testing.T) {
	d := open(t, model.Anthropic, model.Start(t, model.Turn{Status: 429}).URL, model.Key, highLimits)
	for _, want := range []int{429, 200} {
		status, _ := d.send(d.request(false))
		if _, trouble := d.Trouble(); status != want || trouble != (want == 429) {
			t.Errorf("got %d and trouble %t, want %d", status, trouble, want)
		}
	}
	if facts := d.finish(""); facts.Steps != 1 {
		t.Errorf("got %+v", facts)
	}
}

func TestAnEndpointThatNeverAnswersIsTrouble(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	m := model.Start(t, model.Turn{Before: func(model.Request) { hangUp(); <-t.Context().Done() }})
	d := open(t, model.Anthropic, m.URL, model.Key, highLimits)
	d.send(d.request(true).WithContext(ctx))
	d.finish("")
	if r, _ := d.Trouble(); !strings.Contains(r.Message, "never answered") {
		t.Errorf("got %+v", r)
	}
}

func TestSecondOpinion(t *testing.T) {
	for f := range formats {
		m := model.Start(t, model.Turn{Text: "a"}, model.Turn{Text: "The \"import\" is missing, and more.\n"})
		d := open(t, f, m.URL, model.Key, gate.Limits{Steps: 1})
		d.send(d.request(false))
		d.finish("")
		opinion, err := d.SecondOpinion(t.Context(), "a check failed", "+the patch", "the log")
		asked := m.Requests()
		if err != nil || opinion.Usage.Tokens() != model.Tokens || opinion.Text != `The "import" is missing, and more.` || asked[1].Path != asked[0].Path ||
			!strings.Contains(asked[1].Body, "+the patch") || !strings.Contains(asked[1].Body, "the log") {
			t.Errorf("%s: got %+v, %v after %+v", f, opinion, err, asked)
		}
	}
}
