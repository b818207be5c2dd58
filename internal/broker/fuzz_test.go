package broker

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"gatekeeper/internal/testkit/model"
)

// fuzzFormats has a fixed order, because a saved input names a format by its place.
var fuzzFormats = []model.Format{model.Anthropic, model.Responses, model.Chat, model.Gemini}

func fuzzFormat(n uint8) *format { return formats[fuzzFormats[int(n)%len(fuzzFormats)]] }

var seedReply = model.Reply{Text: "é", Tokens: 100, Piece: 12, Calls: []model.Tool{{Name: "bash", Input: `{"command":"ls \"}\""}`}}}

func FuzzStream(f *testing.F) {
	for i, name := range fuzzFormats {
		f.Add(uint8(i), strings.Join(seedReply.Events(name), ""), uint16(400))
		f.Add(uint8(i), "\ufeff: hello\r\rdata: {\"error\":{\"message\":\"busy\"}}\r\n\r\ndata: [DONE]", uint16(9))
	}
	f.Fuzz(func(t *testing.T, n uint8, stream string, cut uint16) {
		got := read(fuzzFormat(n), strings.NewReader(stream))
		if !strings.HasPrefix(stream, got.passed) || got.err == nil && got.passed != stream {
			t.Errorf("passed on %q, with the error %v", got.passed, got.err)
		}
		if got.tokens < 0 {
			t.Errorf("counted %d tokens", got.tokens)
		}
		bytewise := read(fuzzFormat(n), iotest.OneByteReader(strings.NewReader(stream)))
		if !slices.Equal(got.steps, bytewise.steps) || got.tokens != bytewise.tokens || got.passed != bytewise.passed {
			t.Errorf("whole, the stream gives %+v; byte by byte it gives %+v", got, bytewise)
		}
		// A call that was recorded is never taken back, and tokens are never refunded.
		if end := strings.LastIndex(got.passed[:min(int(cut), len(got.passed))], "\n\n"); end >= 0 {
			start := read(fuzzFormat(n), strings.NewReader(stream[:end+2]))
			for i, step := range start.steps {
				if start.at[i] < len(start.passed) && (i >= len(got.steps) || got.steps[i] != step) {
					t.Errorf("the start of the stream gives %q, and all of it %q", start.steps, got.steps)
				}
			}
			if start.tokens > got.tokens {
				t.Errorf("the start of the stream costs %d tokens, and all of it %d", start.tokens, got.tokens)
			}
		}
	})
}

// FuzzStreamedCall checks that any call is recorded once and whole, before the
// agent has the end of the stream.
func FuzzStreamedCall(f *testing.F) {
	for i := range fuzzFormats {
		f.Add(uint8(i), "echo \"}\\\" \r\n\ndata: [DONE]\n\n世", uint8(i))
	}
	f.Fuzz(func(t *testing.T, n uint8, command string, piece uint8) {
		command = strings.ToValidUTF8(command, "")
		input := `{"command":` + string(quote(command)) + `}`
		r := model.Reply{Text: command, Tokens: 100, Piece: int(piece) + 1, Calls: []model.Tool{{Name: "bash", Input: input}}}
		stream := strings.Join(r.Events(fuzzFormats[int(n)%len(fuzzFormats)]), "")
		got := read(fuzzFormat(n), strings.NewReader(stream))
		if got.err != nil || !slices.Equal(got.steps, []string{"bash " + input}) || got.at[0] >= len(stream) || got.tokens != r.Tokens {
			t.Errorf("got %+v", got)
		}
	})
}

func FuzzWholeReply(f *testing.F) {
	for i, name := range fuzzFormats {
		f.Add(uint8(i), seedReply.Whole(name))
		f.Add(uint8(i), `{"error":{"error":"busy"},"usage":{"total_tokens":-1}}`)
	}
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		var rep reply
		data, err := readWhole(strings.NewReader(body), fuzzFormat(n), &rep)
		if err != nil {
			if data != nil {
				t.Errorf("a reply that cannot be read would be passed on: %v", err)
			}
			return
		}
		if string(data) != body || !json.Valid(data) || rep.usage.Tokens() < 0 {
			t.Errorf("would pass on %q for %d tokens", data, rep.usage.Tokens())
		}
		for _, step := range rep.ready {
			if step.Tool == "" || step.Args != nil && !json.Valid(step.Args) {
				t.Errorf("the trace cannot hold %+v", step)
			}
		}
		var spaced reply
		if _, err := readWhole(strings.NewReader(" \r\n"+body+"\n"), fuzzFormat(n), &spaced); err != nil || !reflect.DeepEqual(spaced.ready, rep.ready) {
			t.Errorf("white space changes %+v to %+v, %v", rep.ready, spaced.ready, err)
		}
	})
}

// FuzzRequest reads each request that passes as a server written in Go would.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`{"model":"m","tools":[{"type":"function"}]}`, `{"model":"m","MODEL":"x"}`, `{"mod\u0065l":"x"}`,
		`{"model":"m","toolſ":[{"type":"web_search"}]}`, `{"model":"m"} {}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if vet([]byte(body), route{format: &chat}, "m") != nil {
			return
		}
		var server struct {
			Model string
			Tools []struct{ Type string }
		}
		_ = json.Unmarshal([]byte(body), &server) // a member of the wrong type is left empty
		if !json.Valid([]byte(body)) || server.Model != "m" {
			t.Errorf("passed a request for the model %q", server.Model)
		}
		for _, tool := range server.Tools {
			if tool.Type != "function" && tool.Type != "custom" {
				t.Errorf("passed a tool of the type %q", tool.Type)
			}
		}
	})
}
