// Package model is a scripted model on loopback. It speaks Anthropic Messages,
// OpenAI Responses, OpenAI Chat Completions and Gemini, streamed or not, and
// picks for each action the tool that the agent offers for it.
package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"gatekeeper/internal/gate"
)

// Key is the only key that the model accepts.
const Key = "sk-scripted-7c1f09d2e4b8a6f35d10"

// Tokens is what a turn costs unless it says otherwise.
const Tokens = 120

// AzurePrefix comes before /v1 in Azure's endpoints. Below it the model refuses
// max_tokens, as OpenAI's newer models do there.
const AzurePrefix = "/openai"

// Turn is one reply. Each request takes the next; after the last, the model
// says "Done."
type Turn struct {
	Calls  []Call // made in parallel
	Text   string
	Tokens int
	Cached int           // see [Reply]
	Status int           // an HTTP error in place of a reply
	Before func(Request) // runs first, and may block
}

// Do is a turn that makes calls.
func Do(calls ...Call) Turn { return Turn{Calls: calls} }

// Request is one that the model has answered or is answering.
type Request struct {
	Path   string // with its query
	Header http.Header
	Body   string
}

// Server is a running model.
type Server struct {
	URL string

	mu       sync.Mutex
	turns    []Turn
	requests []Request
}

// Start serves a script until the test ends.
func Start(t testing.TB, turns ...Turn) *Server {
	s := &Server{turns: turns}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Dead returns a model that hangs up on every call. It keeps its port, so that
// no other server can be reached in its place.
func Dead(t testing.TB) *Server {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(server.Close)
	return &Server{URL: server.URL}
}

// BaseURL returns model.base_url for an API.
func (s *Server) BaseURL(api gate.API) string {
	if api == gate.OpenAI {
		return s.URL + "/v1"
	}
	return s.URL
}

// Requests returns those that took a turn, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	key := r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if key != Key {
		fail(w, http.StatusUnauthorized, "incorrect API key provided: "+key)
		return
	}
	var format Format
	path, azure := strings.CutPrefix(r.URL.Path, AzurePrefix)
	switch {
	case azure && strings.Contains(string(body), `"max_tokens":`):
		fail(w, http.StatusBadRequest, "this model takes max_completion_tokens, not max_tokens")
		return
	case strings.HasSuffix(path, "_tokens"), strings.HasSuffix(path, ":countTokens"):
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"input_tokens":100,"totalTokens":100}`)
		return
	case path == "/v1/messages":
		format = Anthropic
	case path == "/v1/responses":
		format = Responses
	case path == "/v1/chat/completions":
		format = Chat
	case strings.HasPrefix(path, "/v1beta/models/"):
		format = Gemini
	default:
		fail(w, http.StatusNotFound, "no such path: "+path)
		return
	}
	request := Request{r.URL.RequestURI(), r.Header, string(body)}
	turn, number := s.next(request)
	if turn.Before != nil {
		turn.Before(request)
	}
	if turn.Status != 0 {
		fail(w, turn.Status, http.StatusText(turn.Status))
		return
	}
	var asked struct {
		Model  string
		Stream bool
	}
	_ = json.Unmarshal(body, &asked)
	reply := Reply{ID: number, Model: asked.Model, Text: turn.Text, Tokens: turn.Tokens, Cached: turn.Cached}
	tools := offered(body)
	for _, call := range turn.Calls {
		reply.Calls = append(reply.Calls, call(tools))
	}
	if !asked.Stream && r.URL.Query().Get("alt") != "sse" {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, reply.Whole(format))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range reply.Events(format) {
		fmt.Fprint(w, event)
		_ = http.NewResponseController(w).Flush()
	}
}

func (s *Server) next(r Request) (Turn, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	n := len(s.requests)
	if n > len(s.turns) {
		return Turn{Text: "Done."}, n
	}
	return s.turns[n-1], n
}

func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(object{"type": "error", "error": object{"type": "api_error", "code": status, "message": message}}))
}
