package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

// Client makes the few calls to Docker's API that show whether an engine works.
type Client struct{ http http.Client }

// NewClient returns a client for the engine that dial reaches.
func NewClient(dial func() (net.Conn, error)) *Client {
	return &Client{http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return dial() },
	}}}
}

// call returns the body of a successful answer.
func (c *Client) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://engine"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		said := struct{ Message string }{response.Status}
		_ = json.Unmarshal(answer, &said) // The status will do.
		err = errors.New(said.Message)
	}
	return answer, err
}

// Await returns once the engine answers.
func (c *Client) Await(ctx context.Context) error {
	for {
		if _, err := c.call(ctx, http.MethodGet, "/_ping", nil); err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Try runs the host's bash in a container with a network, and then removes
// every trace of it. An engine may start on a host that cannot run a container.
func (c *Client) Try(ctx context.Context, bash string) error {
	const name = "gatekeeper-try"
	var container struct {
		Image      string
		Cmd        []string
		HostConfig struct{ Binds []string }
	}
	container.Image = name
	container.Cmd = []string{bash, "-c", ":"}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			container.HostConfig.Binds = append(container.HostConfig.Binds, dir+":"+dir+":ro")
		}
	}
	description, err := json.Marshal(container)
	if err != nil {
		return err
	}
	emptyTar := make([]byte, 1024)
	for _, step := range []struct {
		what, method, path string
		body               []byte
	}{
		{"make an image", http.MethodPost, "/images/create?fromSrc=-&repo=" + name, emptyTar},
		{"make a container", http.MethodPost, "/containers/create?name=" + name, description},
		{"start a container", http.MethodPost, "/containers/" + name + "/start", nil},
		{"wait for a container", http.MethodPost, "/containers/" + name + "/wait", nil},
		{"remove a container", http.MethodDelete, "/containers/" + name + "?force=true", nil},
		{"remove an image", http.MethodDelete, "/images/" + name, nil},
	} {
		if _, err := c.call(ctx, step.method, step.path, step.body); err != nil {
			return fmt.Errorf("cannot %s: %w", step.what, err)
		}
	}
	return nil
}
