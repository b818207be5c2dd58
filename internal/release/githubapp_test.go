package release

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"gatekeeper/internal/credential"
	"gatekeeper/internal/testkit"
)

// githubApp stands in for the two calls of GitHub's API that an app's tokens need.
type githubApp struct {
	key    *rsa.PublicKey
	scopes sync.Map // what each live token was asked for with
}

func (app *githubApp) accepts(jwt string) bool {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return false
	}
	decode := func(part string) []byte {
		data, _ := base64.RawURLEncoding.DecodeString(part)
		return data
	}
	var header struct{ Alg string }
	var claims struct {
		Iss      string
		Iat, Exp int64
	}
	signed := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	now := time.Now().Unix()
	return json.Unmarshal(decode(parts[0]), &header) == nil && header.Alg == "RS256" &&
		json.Unmarshal(decode(parts[1]), &claims) == nil && claims.Iss == "client" &&
		claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600 &&
		rsa.VerifyPKCS1v15(app.key, crypto.SHA256, signed[:], decode(parts[2])) == nil
}

func (app *githubApp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	_, live := app.scopes.Load(bearer)
	switch route := r.Method + " " + r.URL.Path; {
	case route == "POST /app/installations/42/access_tokens" && app.accepts(bearer):
		token := "ghs_" + rand.Text()
		scope, _ := io.ReadAll(r.Body)
		app.scopes.Store(token, string(scope))
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": %q}`, token)
	case route == "DELETE /installation/token" && live:
		app.scopes.Delete(bearer)
		w.WriteHeader(http.StatusNoContent)
	default:
		http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
	}
}

func TestTheGitHubAppProgramMintsAndRevokes(t *testing.T) {
	testkit.Tool(t, "python3", "python3")
	testkit.Tool(t, "openssl", "openssl")
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	app := &githubApp{key: &key.PublicKey}
	server := httptest.NewServer(app)
	defer server.Close()
	for name, value := range map[string]string{
		"GITHUB_API_URL": server.URL, "no_proxy": "*", "XDG_STATE_HOME": t.TempDir(),
		"GH_APP_CLIENT_ID": "client", "GH_APP_INSTALLATION": "42", "GH_APP_REPOSITORIES": "app lib",
		"GH_APP_PRIVATE_KEY": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	} {
		t.Setenv(name, value)
	}
	program := credential.Program{Path: filepath.Join(testkit.ModuleRoot(t), "examples/credentials/github-app-token")}

	token, err := program.Mint(t.Context(), "first", func(int) {})
	if scope, _ := app.scopes.Load(token); err != nil || scope != `{"repositories": ["app", "lib"], "permissions": {"contents": "read"}}` {
		t.Fatalf("the token has the scope %v: %v: %s", scope, err, credential.Said(err))
	}
	if err := program.Revoke(t.Context(), "first", ""); !strings.Contains(credential.Said(err), "expires in") {
		t.Errorf("revoking a live token without its value: %v", err)
	}
	for _, value := range []string{token, token, ""} {
		if err := program.Revoke(t.Context(), "first", value); err != nil {
			t.Errorf("%v: %s", err, credential.Said(err))
		}
	}
	if _, live := app.scopes.Load(token); live {
		t.Error("the token still works")
	}

	t.Setenv("GH_APP_CLIENT_ID", "another")
	if _, err := program.Mint(t.Context(), "second", func(int) {}); !strings.Contains(credential.Said(err), "401") {
		t.Errorf("minting as another app: %v", err)
	}
}
