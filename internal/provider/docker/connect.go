package docker

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// host is a container that has been created but not yet started.
type host struct {
	api   *client.Client
	id    string
	facts receipt.HostFacts
}

func (h *host) Facts() receipt.HostFacts { return h.facts }

func (h *host) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	// ContainerAttach cannot ask for no detach keys, and podman looks for its
	// default ones even where there is no terminal.
	path := "/v" + h.api.ClientVersion() + "/containers/" + h.id + "/attach?stream=1&stdin=1&stdout=1&stderr=1&detachKeys="
	conn, err := h.api.DialHijack(ctx, "http://"+client.DummyHost+path, "tcp", nil)
	if err != nil {
		return nil, fmt.Errorf("attach to container %s: %w", h.facts.Name, err)
	}
	if _, err := h.api.ContainerStart(ctx, h.id, client.ContainerStartOptions{}); err != nil {
		conn.Close()
		return nil, fmt.Errorf("start container %s: %w", h.facts.Name, err)
	}
	stdout, feed := io.Pipe()
	go func() {
		var stderr text.Tail
		_, err := stdcopy.StdCopy(feed, &stderr, conn)
		if last := stderr.String(); last != "" {
			err = fmt.Errorf("container %s ended: %s", h.facts.Name, last)
		}
		feed.CloseWithError(err)
	}()
	return stream{stdout, conn}, nil
}

// stream is the runner's standard output and input.
type stream struct {
	stdout *io.PipeReader
	conn   net.Conn
}

func (s stream) Read(p []byte) (int, error)  { return s.stdout.Read(p) }
func (s stream) Write(p []byte) (int, error) { return s.conn.Write(p) }

func (s stream) Close() error {
	s.stdout.Close()
	return s.conn.Close()
}
