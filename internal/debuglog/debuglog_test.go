package debuglog

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// open starts a log, and returns a function that reads it.
func open(t *testing.T, proxy string) (read func() string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my débug.log")
	if err := Open(func(name string) string { return map[string]string{Variable: path, "https_proxy": proxy}[name] }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { logger.Store(nil) })
	return func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
}

func TestKnownSecretsAreMaskedInWhateverIsLogged(t *testing.T) {
	for proxy, password := range map[string]string{
		"http://me:hunter%402x@proxy.invalid:3128": "hunter@2x",
		"me:bare/slash%@proxy.invalid":             "bare/slash%",
	} {
		read := open(t, proxy)
		Hide("a \"quoted\"\tsecret")
		Print("said a \"quoted\"\tsecret", Error(errors.New("cannot use "+proxy)), slog.Any("other", []string{password}), Error(nil))
		got := read()
		if !strings.Contains(got, `msg="said ***"`) || !strings.Contains(got, "me:***@proxy.invalid") || !strings.HasSuffix(got, " other=[***]\n") {
			t.Errorf("got %s", got)
		}
	}
}

func TestACallIsLoggedWithoutItsCredentials(t *testing.T) {
	read := open(t, "")
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for api, path := range map[API]string{{Name: "cloud"}: "/servers", {Name: "model", NoPath: true}: "/planted"} {
		address := strings.Replace(server.URL, "//", "//me:planted@", 1) + path + "?key=planted"
		reply, err := (&http.Client{Transport: api.Transport(http.DefaultTransport)}).Post(address, "planted", strings.NewReader("planted"))
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
	}
	if got := read(); strings.Contains(got, "planted") || !strings.Contains(got, "path=/servers status=404") || !strings.Contains(got, "api=model") {
		t.Errorf("got:\n%s", got)
	}
}

func TestOnlyAnOrdinaryFileIsTaken(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, pipe, "/dev/zero", filepath.Join(dir, "no", "folder")} {
		if err := Open(func(string) string { return path }); err == nil || !strings.Contains(err.Error(), Variable) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
