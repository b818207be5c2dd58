package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit/model"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

var formats = map[model.Format]*format{model.Anthropic: &anthropic, model.Responses: &responses, model.Chat: &chat, model.Gemini: &gemini}

// reading is what a stream gave.
type reading struct {
	steps  []string // tool, a space, then arguments or text
	at     []int    // the bytes passed on before each was recorded
	tokens int
	passed string
	err    error
}

func read(f *format, body io.Reader) reading {
	var got reading
	var passed bytes.Buffer
	rep := &reply{sink: func(used gate.Usage, _ bool, calls []gate.TraceStep) bool {
		got.tokens = used.Tokens()
		for _, c := range calls {
			got.steps, got.at = append(got.steps, c.Tool+" "+string(c.Args)+c.Text), append(got.at, passed.Len())
		}
		return true
	}}
	got.err = readStream(body, f, rep, func(p []byte) error { passed.Write(p); return nil })
	rep.closeAll()
	_ = rep.report()
	got.passed = passed.String()
	return got
}

// drawReply returns a reply and the steps that it holds.
func drawReply(t *rapid.T, f model.Format) (model.Reply, []string) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab {}[]\"\\\n\r:é世\u2028")), 0, 24, -1)
	r := model.Reply{Text: text.Draw(t, "text"), Tokens: rapid.IntRange(100, 1e6).Draw(t, "tokens"), Piece: rapid.IntRange(1, 40).Draw(t, "piece")}
	var steps []string
	for range rapid.IntRange(0, 3).Draw(t, "calls") {
		call := model.Tool{Name: rapid.SampledFrom([]string{"bash", "edit"}).Draw(t, "name")}
		if f == model.Responses && rapid.Bool().Draw(t, "program") {
			call.Input, call.Program = "f({"+text.Draw(t, "input")+"});", true
		} else {
			call.Input = fmt.Sprintf(`{"command":%s,"with":[{}]}`, quote(text.Draw(t, "input")))
		}
		r.Calls, steps = append(r.Calls, call), append(steps, call.Name+" "+call.Input)
	}
	return r, steps
}

func forEachFormat(t *testing.T, property func(*rapid.T, model.Format)) {
	for f := range formats {
		t.Run(string(f), rapid.MakeCheck(func(t *rapid.T) { property(t, f) }))
	}
}

func TestStepsDoNotDependOnHowBytesAreSplit(t *testing.T) {
	forEachFormat(t, func(t *rapid.T, f model.Format) {
		r, want := drawReply(t, f)
		stream := strings.ReplaceAll(strings.Join(r.Events(f), ""), "\r\n", "\n")
		stream = rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "bom") +
			strings.ReplaceAll(stream, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "newline"))
		var pieces []io.Reader
		for rest := stream; rest != ""; {
			n := min(len(rest), rapid.IntRange(1, 200).Draw(t, "size"))
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		for _, body := range []io.Reader{io.MultiReader(pieces...), iotest.OneByteReader(strings.NewReader(stream))} {
			got := read(formats[f], body)
			if got.err != nil || !slices.Equal(got.steps, want) || got.tokens != r.Tokens || got.passed != stream {
				t.Fatalf("got %+v, want %q and %d tokens from\n%s", got, want, r.Tokens, stream)
			}
		}
	})
}

func TestWholeRepliesGiveTheSameSteps(t *testing.T) {
	forEachFormat(t, func(t *rapid.T, f model.Format) {
		r, want := drawReply(t, f)
		var rep reply
		_, err := readWhole(strings.NewReader(r.Whole(f)), formats[f], &rep)
		var got []string
		for _, c := range rep.ready {
			got = append(got, c.Tool+" "+string(c.Args)+c.Text)
		}
		if err != nil || !slices.Equal(got, want) || rep.usage.Tokens() != r.Tokens || !rep.metered || rep.text != r.Text {
			t.Fatalf("got %q, %+v, %v; want %q", got, rep, err, want)
		}
	})
}

func TestUnknownEventsPassUnchanged(t *testing.T) {
	unknown := rapid.SampledFrom([]string{
		": keep-alive\n\n", "\n", "event: ping\ndata: {\"type\": \"ping\"}\n\n", "retry: 5\nid: 7\n\n", "event: empty\ndata:\n\n",
		"event: later\ndata: {\"type\":\"later\",\"index\":\"x\",\"delta\":[1],\ndata: \"item\":7}\n\n",
		"data: {\"type\":\"response.later.done\",\"output_index\":{}}\n\n",
	})
	forEachFormat(t, func(t *rapid.T, f model.Format) {
		r, want := drawReply(t, f)
		events := r.Events(f)
		for range rapid.IntRange(1, 6).Draw(t, "count") {
			events = slices.Insert(events, rapid.IntRange(0, len(events)).Draw(t, "at"), unknown.Draw(t, "event"))
		}
		stream := strings.Join(events, "")
		if got := read(formats[f], strings.NewReader(stream)); got.err != nil || !slices.Equal(got.steps, want) || got.passed != stream {
			t.Fatalf("got %+v, want %q from\n%s", got, want, stream)
		}
	})
}

// runnable counts the calls whose whole input a client has, given the events.
// It knows nothing of the parsers: it joins every piece of input in them.
func runnable(events string, calls []model.Tool) int {
	var joined strings.Builder
	var walk func(name string, v any)
	walk = func(name string, v any) {
		switch v := v.(type) {
		case string:
			if name == "partial_json" || name == "delta" || name == "arguments" {
				joined.WriteString(v)
			}
		case []any:
			for _, item := range v {
				walk(name, item)
			}
		case map[string]any:
			if name == "args" {
				args, _ := json.Marshal(v)
				joined.Write(args)
			}
			for key, member := range v {
				walk(key, member)
			}
		}
	}
	for line := range strings.Lines(events) {
		var v any
		if data, ok := strings.CutPrefix(line, "data: "); ok && json.Unmarshal([]byte(data), &v) == nil && !strings.Contains(data, `.done"`) {
			walk("", v)
		}
	}
	n, rest := 0, joined.String()
	for _, call := range calls {
		_, after, found := strings.Cut(rest, call.Input)
		if !found {
			break
		}
		n, rest = n+1, after
	}
	return n
}

func TestACutAtAnyByteLosesNoCallThatWasPassedOn(t *testing.T) {
	if testing.Short() {
		t.Skip("this is slow, and has no concurrency for the race detector to check")
	}
	for f := range formats {
		for seed := range 3 {
			r := rapid.Custom(func(t *rapid.T) model.Reply { r, _ := drawReply(t, f); return r }).
				Filter(func(r model.Reply) bool { return len(r.Calls) == 2 && r.Piece > 10 }).Example(seed)
			stream := strings.Join(r.Events(f), "")
			whole := read(formats[f], strings.NewReader(stream))
			for cut := range len(stream) {
				end := []error{io.EOF, io.ErrUnexpectedEOF}[(cut+seed)%2]
				got := read(formats[f], io.MultiReader(strings.NewReader(stream[:cut]), iotest.ErrReader(end)))
				n := runnable(got.passed, r.Calls)
				if !strings.HasPrefix(stream[:cut], got.passed) || len(got.steps) < n || len(got.steps) > 2 || !slices.Equal(got.steps[:n], whole.steps[:n]) {
					t.Fatalf("%s cut at %d: got %+v, want the first %d of %q", f, cut, got, n, whole.steps)
				}
				if errors.Is(end, io.ErrUnexpectedEOF) && got.err == nil {
					t.Fatalf("%s cut at %d: the cut went unnoticed", f, cut)
				}
			}
		}
	}
}

func TestACallIsRecordedBeforeItCanRun(t *testing.T) {
	forEachFormat(t, func(t *rapid.T, f model.Format) {
		r, _ := drawReply(t, f)
		r.Text = ""
		stream := strings.Join(r.Events(f), "")
		for i, at := range read(formats[f], strings.NewReader(stream)).at {
			early := runnable(stream[:at], r.Calls) > i
			if r.Calls[i].Program { // only an event can say that a program is whole
				early = strings.Count(stream[:at], `_call_input.done"`)+strings.Count(stream[:at], `_call_arguments.done"`) > i
			}
			if early {
				t.Fatalf("call %d was recorded after this had been passed on:\n%s", i, stream[:at])
			}
		}
	})
}

// The files are streams that the four agents accept.
func TestStreamsThatAgentsAccept(t *testing.T) {
	const args = `{"command":"echo fixed > a.txt"}`
	for _, c := range []struct {
		file   string
		format *format
		step   string
		tokens int
	}{
		{"anthropic-tool-call", &anthropic, "Bash " + args, 160},
		{"anthropic-final", &anthropic, "", 160},
		{"gemini-tool-call", &gemini, "run_shell_command " + args, 125},
		{"gemini-final", &gemini, "", 125},
		{"openai-chat-tool-call", &chat, "bash " + args, 120},
		{"openai-chat-final", &chat, "", 120},
		{"openai-responses-tool-call", &responses, `exec_command {"cmd":"echo fixed > a.txt"}`, 120},
		{"openai-responses-code-mode-tool-call", &responses, `exec await tools.exec_command({cmd: "echo fixed > a.txt"});`, 120},
		{"openai-responses-final", &responses, "", 120},
	} {
		stream, err := os.ReadFile("testdata/" + c.file + ".sse")
		if err != nil {
			t.Fatal(err)
		}
		got := read(c.format, bytes.NewReader(stream))
		if got.err != nil || strings.Join(got.steps, "|") != c.step || got.tokens != c.tokens || got.passed != string(stream) {
			t.Errorf("%s: got %+v", c.file, got)
		}
	}
}

// These shapes are in the types of the vendors' SDKs, or sent by compatible servers.
func TestRarerShapes(t *testing.T) {
	item := func(item string) string {
		return `{"type":"response.output_item.done","output_index":0,"item":` + item + `}`
	}
	delta := func(call string) string { return `{"choices":[{"index":0,"delta":{"tool_calls":[` + call + `]}}]}` }
	for _, c := range []struct {
		name   string
		format *format
		events []string
		want   string
		tokens int
	}{
		{"no input", &anthropic, []string{
			`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","name":"list","input":{}}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":""}}`,
			`{"type":"content_block_stop","index":0}`}, "list ", 0},
		{"input in the first event", &anthropic, []string{
			`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","name":"sh","input":{"cmd":"a"}}}`,
			`{"type":"content_block_stop","index":0}`}, `sh {"cmd":"a"}`, 0},
		{"null counts and a compaction", &anthropic, []string{
			`{"type":"message_start","message":{"content":[],"usage":{"input_tokens":7,"cache_read_input_tokens":null,"output_tokens":1}}}`,
			`{"type":"message_delta","delta":{},"usage":{"input_tokens":null,"output_tokens":3,"iterations":[` +
				`{"type":"compaction","input_tokens":100,"output_tokens":10},{"type":"message","input_tokens":7,"output_tokens":3}]}}`}, "", 120},
		{"keystrokes", &responses, []string{item(`{"type":"function_call","name":"write_stdin","arguments":"{\"chars\":\"ls\\n\"}"}`)}, "write_stdin {\"chars\":\"ls\\n\"}ls\n", 0},
		{"local shell", &responses, []string{item(`{"type":"local_shell_call","action":{"command":["ls"]}}`)}, `local_shell {"command":["ls"]}`, 0},
		{"shell", &responses, []string{item(`{"type":"shell_call","action":{"commands":["a","b"]}}`)}, "shell {\"commands\":[\"a\",\"b\"]}a\nb", 0},
		{"apply_patch", &responses, []string{item(`{"type":"apply_patch_call","operation":{"path":"a"}}`)}, `apply_patch {"path":"a"}`, 0},
		{"tool search", &responses, []string{item(`{"type":"tool_search_call","call_id":null,"arguments":{"query":"a"}}`)}, `tool_search {"query":"a"}`, 0},
		{"only in the last event", &responses, []string{
			`{"type":"response.incomplete","response":{"output":[{"type":"function_call","name":"sh","arguments":"{\"cmd"}],"error":null,"usage":null}}`}, `sh {"cmd`, 0},
		{"pieces and whole disagree", &responses, []string{
			`{"type":"response.output_item.added","output_index":0,"item":{"type":"function_call","call_id":"c","name":"sh"}}`,
			`{"type":"response.function_call_arguments.delta","output_index":0,"delta":"{\"cmd\":\"a\"}"}`,
			item(`{"type":"function_call","call_id":"c","name":"sh","arguments":"{\"cmd\":\"b\"}"}`)}, `sh {"cmd":"a"}|sh {"cmd":"b"}`, 0},
		{"interleaved", &chat, []string{
			delta(`{"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\":"}}`), delta(`{"index":1,"id":"b","function":{"name":"y","arguments":"{\"n\":"}}`),
			delta(`{"index":1,"function":{"arguments":"2}"}}`), delta(`{"index":0,"function":{"arguments":"1}"}}`)}, `y {"n":2}|x {"n":1}`, 0},
		{"no index", &chat, []string{
			delta(`{"id":"a","function":{"name":"x","arguments":{"n":1}}}`), delta(`{"id":"b","function":{"name":"x","arguments":"{\"n\":1}"}}`)}, `x {"n":1}|x {"n":1}`, 0},
		{"custom tool", &chat, []string{delta(`{"index":0,"type":"custom","custom":{"name":"x","input":"f({})"}}`), delta(`{"index":0,"custom":{"input":";"}}`), "[DONE]"}, "x f({});", 0},
		{"function_call", &chat, []string{`{"choices":[{"delta":{"function_call":{"name":"x","arguments":"{}"}}}],"usage":null}`}, "x {}", 0},
		{"two candidates", &gemini, []string{
			`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"x"}}]}},{"content":{"parts":[{"functionCall":{"name":"y","args":{}}}]}}]}`}, "x |y {}", 0},
	} {
		got := read(c.format, strings.NewReader("data: "+strings.Join(c.events, "\n\ndata: ")+"\n\n"))
		if got.err != nil || strings.Join(got.steps, "|") != c.want || got.tokens != c.tokens {
			t.Errorf("%s: got %q, %d tokens, %v; want %q", c.name, got.steps, got.tokens, got.err, c.want)
		}
	}
}
