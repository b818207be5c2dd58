package broker

import (
	"net/http"
	"strings"

	"gatekeeper/internal/gate"
)

// format is a wire format: what may be asked in it, and how its replies read.
type format struct {
	// Requests. Names are folded.
	opaque    []string               // members that hold the agent's own data, which the endpoint does not act on
	forbidden []string               // members that make the endpoint do more than answer
	tool      func(tool *value) bool // whether a tool is one that the agent runs itself

	// Replies.
	event func(r *reply, name string, data []byte) error
	whole func(r *reply, body []byte) error

	// ask returns the path and body of a request that holds one message.
	ask func(model, message string) (path string, body []byte)
}

// route is a request that the broker knows.
type route struct {
	format *format
	path   string // below the base URL, with its query
	model  string // set when the path names the model
	counts bool   // it only counts tokens
}

// findRoute matches a request's path exactly. Nothing else of its URL is
// passed on, but for the one query that each vendor needs.
func findRoute(api gate.API, r *http.Request) (route, bool) {
	if r.Method != http.MethodPost {
		return route{}, false
	}
	path := r.URL.Path
	query := func(name, value string) string {
		if r.URL.Query().Get(name) == value {
			return "?" + name + "=" + value
		}
		return ""
	}
	switch {
	case api == gate.Anthropic && (path == "/v1/messages" || path == "/v1/messages/count_tokens"):
		return route{format: &anthropic, path: path + query("beta", "true"), counts: path != "/v1/messages"}, true
	case api == gate.OpenAI && (path == "/v1/responses" || path == "/v1/responses/input_tokens"):
		return route{format: &responses, path: path[len("/v1"):], counts: path != "/v1/responses"}, true
	case api == gate.OpenAI && path == "/v1/chat/completions":
		return route{format: &chat, path: path[len("/v1"):]}, true
	case api == gate.Gemini:
		if m := geminiPath().FindStringSubmatch(path); m != nil {
			return route{format: &gemini, path: path + query("alt", "sse"), model: m[1], counts: m[2] == "countTokens"}, true
		}
	}
	return route{}, false
}

// BasePath returns the path of the base URL that the vendor's SDK takes for a broker.
func BasePath(api gate.API) string {
	if api == gate.OpenAI {
		return "/v1"
	}
	return ""
}

// hasPrefix reports whether s starts with one of the prefixes.
func hasPrefix(s string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(s, prefix) {
			return true
		}
	}
	return false
}
