package kubernetes

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"gatekeeper/internal/debuglog"
)

func TestTheDebugLogHasTheCallsAndNotTheToken(t *testing.T) {
	const token = "planted-4be1c07d"
	path := filepath.Join(t.TempDir(), "debug.log")
	if err := debuglog.Open(func(name string) string { return map[string]string{debuglog.Variable: path}[name] }); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, `{"message": "refused `+r.Header.Get("Authorization")+`"}`, http.StatusForbidden)
	}))
	defer server.Close()
	c, err := newClient(&rest.Config{Host: server.URL, BearerToken: token})
	if err != nil {
		t.Fatal(err)
	}
	_, err = call[status](t.Context(), c, http.MethodGet, "/api/v1/pods", url.Values{}, nil)
	debuglog.Print("failed", debuglog.Error(err))
	text, _ := os.ReadFile(path)
	if log := string(text); !strings.Contains(log, "path=/api/v1/pods status=403") || !strings.Contains(log, "refused Bearer ***") || strings.Contains(log, token) {
		t.Errorf("got:\n%s", log)
	}
}
