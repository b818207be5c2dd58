package broker

import (
	"strings"
	"testing"
)

func TestVet(t *testing.T) {
	const m = `"model":"m",`
	for _, c := range []struct {
		format     *format
		body, want string
	}{
		{&anthropic, m + `"tools":[{"name":"Grep","input_schema":{"properties":{"-A":{},"-a":{},"url":{},"model":{}}}},{"type":"bash_20250124"}]`, ""},
		{&anthropic, m + `"messages":[{"content":[{"type":"tool_use","input":{"url":"http://a","model":"b","tools":[1]}}]}]`, ""},
		{&anthropic, m + `"mcp_servers":[],"container":null`, ""},
		{&responses, m + `"tools":[{"type":"namespace","tools":[{"type":"custom","format":{"definition":"start: a"}}]},{"type":"tool_search","execution":"client"}],"background":false`, ""},
		{&chat, m + `"messages":[{"content":[{"image_url":{"url":"data:image/png;base64,AA"}}]}]`, ""},
		{&gemini, `"model":"models/m","tools":[{"function_declarations":[{"name":"a"}]}]`, ""},

		{&chat, `"model":"other"`, `model "other"`},
		{&chat, `"model":["m"]`, `model ""`},
		{&chat, `"messages":[]`, "names no model"},
		{&chat, `"Model":"m"`, "names no model"},
		{&chat, m + `"model":"other"`, "twice"},
		{&chat, m + `"MODEL":"other"`, "twice"},
		{&chat, m + `"mod\u0065l":"other"`, "twice"},
		{&chat, m + `"models":["other"]`, "more than answer"},
		{&anthropic, m + `"fallbacks":"default"`, "more than answer"},
		{&gemini, m + `"generateContentRequest":{"model":"models/other"}`, "models/other"},

		{&anthropic, m + `"tools":[{"type":"web_search_20250305"}]`, "web_search_20250305"},
		{&anthropic, m + `"toolſ":[{"type":"web_fetch_20250910"}]`, "web_fetch"},
		{&anthropic, m + `"tools":[{"type":"custom","Type":"web_fetch_20250910"}]`, "twice"},
		{&anthropic, m + `"messages":[{"content":[{"type":"tool_addition","tool":{"definition":{"type":"code_execution_20260120"}}}]}]`, "code_execution"},
		{&anthropic, m + `"mcp_servers":[{"name":"a"}]`, "mcp_servers"},
		{&responses, m + `"tools":[{"type":"a_later_tool"}]`, "a_later_tool"},
		{&responses, m + `"tools":[{"type":"shell","environment":{"type":"container_auto"}}]`, "shell"},
		{&responses, m + `"input":[{"type":"additional_tools","tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]}]`, "mcp"},
		{&responses, m + `"prompt":{"id":"p"}`, "prompt"},
		{&responses, m + `"background":true`, "background"},
		{&chat, m + `"web_search_options":{}`, "web_search_options"},
		{&gemini, m + `"tools":[{"functionDeclarations":[],"google_search":{}}]`, "google_search"},
		{&gemini, m + `"tools":{"urlContext":{}}`, "urlContext"},
		{&gemini, m + `"cached_content":"cachedContents/a"`, "cached_content"},

		{&anthropic, m + `"messages":[{"content":[{"type":"tool_result","content":[{"source":{"type":"url","url":"http://a"}}]}]}]`, "URL"},
		{&responses, m + `"input":[{"content":[{"type":"input_file","file_url":"http://a"}]}]`, "URL"},
		{&responses, m + `"input":[{"content":[{"type":"input_file","file_id":"file-1"}]}]`, "file_id"},
		{&chat, m + `"messages":[{"content":[{"image_url":{"url":"file:///etc/passwd"}}]}]`, "URL"},
		{&gemini, m + `"contents":[{"parts":[{"file_data":{"file_uri":"http://a"}}]}]`, "URL"},

		{&chat, m + `"a":1}{"model":"other"`, "follows"},
		{&chat, m + `"a":`, "cannot read"},
		{&chat, m + `"a":` + strings.Repeat("[", 1000), "too deep"},
	} {
		err := vet([]byte("{"+c.body+"}"), route{format: c.format}, "m")
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200s: got %v, want %q", c.body, err, c.want)
		}
	}
}
