package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/testkit"
)

func TestMain(m *testing.M) {
	refusalPatience = 0
	pullPatience = 0
	endPatience = time.Second
	os.Exit(m.Run())
}

const running = `{"phase": "Running", "containerStatuses": [{"name": "sidecar"}, {"name": "host", "imageID": "a@sha256:12", "state": {"running": {}}}]}`

// standIn is an API server with one namespace, which holds at most one Job.
type standIn struct {
	*namespace
	t       *testing.T
	notes   provider.Notes
	changes sync.Mutex
	job     json.RawMessage
	created int
	pod     string // its status; empty if there is no pod
	warning string
	// podStays makes the pod outlive its Job.
	podStays bool
	// answer may answer a call in the server's place.
	answer func(http.ResponseWriter, *http.Request) bool
	exec   http.HandlerFunc
}

func kubeconfig(server string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: a
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: {token: right}}]
contexts: [{name: a, context: {cluster: c, user: u, namespace: gates}}, {name: b, context: {cluster: c, user: u}}]
`, server)
}

func open(t *testing.T, kubeconfig string) (provider.Provider, error) {
	file := testkit.Write(t, t.TempDir(), "my cönfig", kubeconfig)
	return Open(provider.Options{
		Getenv: func(name string) string { return map[string]string{"KUBECONFIG": file}[name] },
		Runner: func(context.Context, string) (string, error) { return "/bin/cat", nil },
	})
}

func start(t *testing.T, pod string) *standIn {
	t.Parallel()
	s := &standIn{t: t, pod: pod}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	p, err := open(t, kubeconfig(server.URL))
	if err != nil {
		t.Fatal(err)
	}
	n, err := p.(provider.Divided).For(gate.Host{})
	if err != nil {
		t.Fatal(err)
	}
	s.namespace = n.(*namespace)
	return s
}

func refuse(w http.ResponseWriter, code int, reason, message string) bool {
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind": "Status", "code": %d, "reason": %q, "message": %q}`, code, reason, message)
	return true
}

func (s *standIn) change(change func()) {
	s.changes.Lock()
	defer s.changes.Unlock()
	change()
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer right" || !strings.Contains(r.URL.Path, "/namespaces/gates/") && !strings.HasSuffix(r.URL.Path, "reviews") {
		s.t.Errorf("%s %s came with %q", r.Method, r.URL, r.Header.Get("Authorization"))
	}
	if strings.HasSuffix(r.URL.Path, "/exec") {
		s.exec(w, r)
		return
	}
	s.change(func() {
		if s.answer == nil || !s.answer(w, r) {
			s.serve(w, r)
		}
	})
}

func (s *standIn) serve(w http.ResponseWriter, r *http.Request) {
	listOf := func(exists bool, item string) {
		if !exists {
			item = ""
		}
		fmt.Fprintf(w, `{"kind": "SomeList", "items": [%s]}`, item)
	}
	switch r.Method + " " + path.Base(r.URL.Path) {
	case "POST selfsubjectaccessreviews":
		fmt.Fprint(w, `{"status": {"allowed": true}}`)
	case "POST jobs":
		if s.job != nil {
			refuse(w, http.StatusConflict, "AlreadyExists", "it exists")
			return
		}
		if !r.URL.Query().Has("dryRun") {
			s.job, _ = io.ReadAll(r.Body)
			s.created++
		}
		fmt.Fprint(w, "{}")
	case "GET jobs":
		listOf(s.job != nil, string(s.job))
	case "DELETE " + testClaim.Name:
		s.job = nil
		fmt.Fprint(w, "{}")
	case "GET pods":
		listOf(s.pod != "" && (s.job != nil || s.podStays), `{"metadata": {"name": "p"}, "status": `+s.pod+`}`)
	case "GET events":
		listOf(s.warning != "", fmt.Sprintf(`{"message": %q}`, s.warning))
	default:
		s.t.Errorf("the Role does not allow %s %s", r.Method, r.URL)
	}
}

var (
	testClaim = provider.Claim{Run: "run", Name: "gatekeeper-run-1", Expires: time.Now().Add(time.Hour)}
	testHost  = gate.Host{Image: "debian:13", BootTimeout: gate.DefaultBootTimeout}
)

// create gives up as soon as it is told that the host waits for these words, if there are any.
func (s *standIn) create(waitsFor string) (provider.Host, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	return s.Create(ctx, provider.Request{
		Claim: testClaim, Host: testHost,
		Note: func(notes provider.Notes) error { s.notes = notes; return nil },
		Progress: func(words string) {
			if waitsFor != "" && strings.Contains(words, waitsFor) {
				cancel()
			}
		},
	})
}

func (s *standIn) mustCreate() provider.Host {
	s.t.Helper()
	h, err := s.create("")
	if err != nil {
		s.t.Fatal(err)
	}
	return h
}

func (s *standIn) claim() provider.Claim {
	claim := testClaim
	claim.Notes = s.notes
	return claim
}

func says(t *testing.T, err error, words string) {
	t.Helper()
	reason := gate.ReasonOf(fmt.Errorf("%w", err), gate.BadHost)
	if err == nil || !strings.Contains(reason.Message+"\n"+reason.Hint, words) {
		t.Errorf("got the error %v, want %q", err, words)
	}
}
