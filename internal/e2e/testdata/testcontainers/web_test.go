// Package web is a project's test that needs a container. It is a module of its
// own, so that gatekeeper does not depend on Testcontainers.
package web

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

func TestAServerInAContainerAnswers(t *testing.T) {
	server, err := testcontainers.Run(t.Context(), os.Getenv("IMAGE"),
		testcontainers.WithCmd("httpd", "-f", "-p", "80", "-h", "/www"),
		testcontainers.WithExposedPorts("80/tcp"),
		testcontainers.WithWaitStrategy(wait.ForHTTP("/")))
	testcontainers.CleanupContainer(t, server, testcontainers.StopTimeout(0))
	if err != nil {
		t.Fatal(err)
	}
	url, err := server.PortEndpoint(t.Context(), "80/tcp", "http")
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); err != nil || string(page) != "hello\n" {
		t.Fatalf("the page is %q: %v", page, err)
	}
}
