package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/gorilla/websocket"
	kubesocket "k8s.io/client-go/transport/websocket"
	"k8s.io/streaming/pkg/httpstream"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/text"
)

// execProtocol is how Kubernetes 1.30 and later carry a command's streams over
// a WebSocket. The first byte of each message is one of the channels below.
const execProtocol = "v5.channel.k8s.io"

const (
	channelStdin  = 0
	channelStdout = 1
	channelStderr = 2
	channelStatus = 3
)

// execution is a command that runs in a pod. Unlike the streams of a pod's own
// process, its streams are not kept in the pod's log.
type execution struct {
	conn   *websocket.Conn
	stdout io.Reader // what is left of a message
	stderr text.Tail
	ended  error
}

// exec starts a command in the host's container. ctx bounds only the start.
func (c *client) exec(ctx context.Context, podPath string, command []string) (*execution, error) {
	query := url.Values{"container": {containerName}, "command": command, "stdin": {"true"}, "stdout": {"true"}, "stderr": {"true"}}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.server+podPath+"/exec?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	transport, holder, err := kubesocket.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	// The handshake heeds a deadline but not a cancellation, so it is waited for apart.
	var conn *websocket.Conn
	done := make(chan error)
	go func() {
		made, err := kubesocket.Negotiate(apiLog.Transport(transport), holder, req, execProtocol)
		conn = made
		select {
		case done <- err:
		case <-ctx.Done():
			if made != nil {
				made.Close()
			}
		}
	}()
	select {
	case err := <-done:
		if httpstream.IsUpgradeFailure(err) { // The server has answered.
			return nil, err
		}
		if err != nil {
			return nil, provider.Mark(err, provider.ErrDropped)
		}
		return &execution{conn: conn}, nil
	case <-ctx.Done():
		return nil, provider.Mark(ctx.Err(), provider.ErrDropped)
	}
}

// Read reads the command's standard output. Its error says how the command
// ended, with the end of its standard error.
func (e *execution) Read(p []byte) (int, error) {
	for e.ended == nil {
		if e.stdout == nil {
			e.ended = e.next()
			continue
		}
		n, err := e.stdout.Read(p)
		if err != nil { // If the connection has broken, the next message tells.
			e.stdout = nil
		}
		if n > 0 || len(p) == 0 {
			return n, nil
		}
	}
	if last := e.stderr.String(); last != "" && !errors.Is(e.ended, provider.ErrDropped) {
		return 0, errors.New(last)
	}
	return 0, e.ended
}

// next starts on the next message.
func (e *execution) next() error {
	_, message, err := e.conn.NextReader()
	if err != nil {
		return fmt.Errorf("%w: %w", provider.ErrDropped, err)
	}
	var channel [1]byte
	if _, err := io.ReadFull(message, channel[:]); err != nil {
		return nil // It is empty, or the next message tells.
	}
	switch channel[0] {
	case channelStdout:
		e.stdout = message
	case channelStderr:
		_, _ = io.Copy(&e.stderr, message)
	case channelStatus:
		var end status
		err := json.NewDecoder(io.LimitReader(message, 64<<10)).Decode(&end)
		switch {
		case errors.Is(err, io.EOF): // A server opens the channel with an empty message.
		case err != nil:
			return err
		case end.Message != "":
			return errors.New(end.Message)
		default:
			return io.EOF
		}
	}
	return nil
}

// Write writes to the command's standard input.
func (e *execution) Write(p []byte) (written int, err error) {
	const most = 32 << 10 // A server holds a whole message in memory.
	for piece := range slices.Chunk(p, most) {
		message, err := e.conn.NextWriter(websocket.BinaryMessage)
		if err != nil {
			return written, err
		}
		// Close returns an error of either write.
		_, _ = message.Write([]byte{channelStdin})
		_, _ = message.Write(piece)
		if err := message.Close(); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

// Close drops the connection, which ends the command's input.
func (e *execution) Close() error { return e.conn.Close() }
