package kubernetes

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
)

// channel writes to one channel of an exec's connection.
type channel struct {
	number byte
	conn   *websocket.Conn
	mu     *sync.Mutex
}

func (c channel) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(p), c.conn.WriteMessage(websocket.BinaryMessage, append([]byte{c.number}, p...))
}

func accept(w http.ResponseWriter, r *http.Request) (*websocket.Conn, error) {
	return (&websocket.Upgrader{Subprotocols: []string{execProtocol}}).Upgrade(w, r, nil)
}

func TestConnectUploadsOnceAndCarriesBytes(t *testing.T) {
	s := start(t, running)
	runner := filepath.Join(t.TempDir(), "cat")
	// This runs the real launch.sh, with cat for a runner.
	s.exec = func(w http.ResponseWriter, r *http.Request) {
		conn, err := accept(w, r)
		if err != nil {
			return
		}
		defer conn.Close()
		command := r.URL.Query()["command"]
		cmd := exec.Command(command[0], command[1], command[2], command[3], runner)
		var mu sync.Mutex
		cmd.Stdout, cmd.Stderr = channel{channelStdout, conn, &mu}, channel{channelStderr, conn, &mu}
		stdin, _ := cmd.StdinPipe()
		go func() {
			defer stdin.Close()
			for _, message, err := conn.ReadMessage(); err == nil; _, message, err = conn.ReadMessage() {
				_, _ = stdin.Write(message[1:])
			}
		}()
		_ = cmd.Run()
	}
	h := s.mustCreate()
	sent := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	for range 2 {
		stream, err := h.Connect(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer stream.Close()
		go func() { _, _ = stream.Write(sent) }()
		got := make([]byte, len(sent))
		if _, err := io.ReadFull(stream, got); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("other bytes came back: %v", err)
		}
		s.runner = func(context.Context, string) (string, error) { return "", errors.New("the runner was sent again") }
	}
}

func TestTheEndOfAStreamSaysWhatBecameOfThePod(t *testing.T) {
	const killed = "\x03" + `{"status": "Failure", "message": "exit code 137"}`
	for _, c := range []struct {
		last      []string
		pod, want string
		is        error
	}{
		{[]string{killed}, `{"phase": "Failed", "reason": "Evicted", "message": "low on disk"}`, "pod p ended: Evicted: low on disk", provider.ErrGone},
		{[]string{killed}, `{"containerStatuses": [{"name": "host", "state": {"terminated": {"reason": "OOMKilled"}}}]}`, "OOMKilled", provider.ErrGone},
		{nil, "", "pod p was deleted", provider.ErrGone},
		{nil, running, "the connection dropped", provider.ErrDropped},
		{[]string{"\x03", "\x02its last words\n", killed}, running, "its last words", nil},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := start(t, running)
			s.exec = func(w http.ResponseWriter, r *http.Request) {
				if conn, err := accept(w, r); err == nil {
					defer conn.Close()
					s.change(func() { s.pod = c.pod })
					for _, message := range append([]string{"\x01ready\n"}, c.last...) {
						_ = conn.WriteMessage(websocket.BinaryMessage, []byte(message))
					}
				}
			}
			stream, err := s.mustCreate().Connect(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer stream.Close()
			_, err = io.ReadAll(stream)
			says(t, err, c.want)
			if hint := gate.ReasonOf(err, "").Hint; strings.Contains(hint, "memory") != (c.want == "OOMKilled") {
				t.Errorf("the hint is %q", hint)
			}
			for _, mark := range []error{provider.ErrGone, provider.ErrDropped} {
				if errors.Is(err, mark) != errors.Is(c.is, mark) {
					t.Errorf("%v is not marked as %v", err, c.is)
				}
			}
		})
	}
}
