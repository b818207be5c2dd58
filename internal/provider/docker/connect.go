package docker

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// host is a container that has been created. The first Connect starts it.
type host struct {
	api     *client.Client
	id      string
	facts   receipt.HostFacts
	started bool
}

func (h *host) Facts() receipt.HostFacts { return h.facts }

func (h *host) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	if h.started {
		return h.connectAgain(ctx)
	}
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
	h.started = true
	return h.streamOf(conn), nil
}

// neverTyped is for a call that cannot ask for no detach keys. If these bytes
// should turn up in the stream, that is only one more lost connection.
const neverTyped = "ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-],ctrl-_,ctrl-^,ctrl-^,ctrl-_,ctrl-],ctrl-],ctrl-_"

// connectAgain starts another runner in the container.
func (h *host) connectAgain(ctx context.Context) (io.ReadWriteCloser, error) {
	made, err := h.api.ExecCreate(ctx, h.id, client.ExecCreateOptions{
		Cmd: []string{"/" + runnerName, provider.RunnerCommand}, DetachKeys: neverTyped,
		AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if errdefs.IsNotFound(err) {
		return nil, provider.Mark(fmt.Errorf("container %s is gone", h.facts.Name), provider.ErrGone)
	}
	if err != nil {
		return nil, fmt.Errorf("enter container %s: %w", h.facts.Name, err)
	}
	attached, err := h.api.ExecAttach(ctx, made.ID, client.ExecAttachOptions{})
	if err != nil {
		return nil, fmt.Errorf("enter container %s: %w", h.facts.Name, err)
	}
	return h.streamOf(attached.Conn), nil
}

func (h *host) streamOf(conn net.Conn) stream {
	stdout, feed := io.Pipe()
	go func() {
		var stderr text.Tail
		_, err := stdcopy.StdCopy(feed, &stderr, conn)
		if last := stderr.String(); last != "" {
			err = fmt.Errorf("container %s ended: %s", h.facts.Name, last)
		}
		feed.CloseWithError(err)
	}()
	return stream{stdout, conn}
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
