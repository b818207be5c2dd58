//go:build linux

package resume

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/testkit"
)

// squatVariable makes this program listen at an address, and print what it is sent.
const squatVariable = "GATEKEEPER_TEST_SQUAT"

func TestMain(m *testing.M) {
	if address := os.Getenv(squatVariable); address != "" {
		squat(address)
		return
	}
	longestTick = 5 * time.Millisecond
	m.Run()
}

// host starts a runner for each connection, as a real one does.
type host struct {
	t       *testing.T
	runners chan *Stream // those that kept a stream
	down    atomic.Bool
	lost    atomic.Int64
	// through, if set, stands between the controller and each connection.
	through func(net.Conn) io.ReadWriteCloser

	mu   sync.Mutex
	last net.Conn
}

func newHost(t *testing.T) *host { return &host{t: t, runners: make(chan *Stream, 100)} }

func (h *host) connect(context.Context) (io.ReadWriteCloser, error) {
	if h.down.Load() {
		return nil, errors.New("no route to host")
	}
	near, far := net.Pipe()
	h.t.Cleanup(func() { far.Close() })
	go func() {
		if stream, _ := Accept(h.t.Context(), far); stream != nil {
			h.runners <- stream
			<-h.t.Context().Done()
			stream.Close()
		}
		far.Close()
	}()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last = near
	if h.through != nil {
		return h.through(near), nil
	}
	return near, nil
}

func (h *host) cut() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last.Close()
}

func (h *host) dialer(limit time.Duration) Dialer {
	return Dialer{Connect: h.connect, Limit: limit, Until: h.t.Context(), Lost: func(error) { h.lost.Add(1) }, Back: func(time.Duration) {}}
}

func (h *host) dial(d Dialer) (controller, runner *Stream) {
	h.t.Helper()
	controller, err := d.Dial(h.t.Context())
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { controller.Close() })
	return controller, <-h.runners
}

// faulty passes so many bytes in each direction. Then that direction is cut, or goes silent.
type faulty struct {
	net.Conn
	reads, writes int
	stalls        bool
}

var errCut = provider.Mark(errors.New("cut"), provider.ErrDropped)

func (f *faulty) Read(p []byte) (int, error) {
	if f.reads == 0 {
		if f.stalls {
			_, _ = io.Copy(io.Discard, f.Conn)
		}
		f.Close()
		return 0, errCut
	}
	n, err := f.Conn.Read(p[:min(len(p), f.reads)])
	if f.reads -= n; err != nil {
		err = errCut
	}
	return n, err
}

func (f *faulty) Write(p []byte) (int, error) {
	n, err := f.Conn.Write(p[:min(len(p), f.writes)])
	if f.writes -= n; err != nil || n < len(p) && !f.stalls {
		f.Close()
		return n, errCut
	}
	return len(p), nil
}

func TestEveryByteArrivesOnceAndInOrder(t *testing.T) {
	for seed := range byte(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			source := rand.NewChaCha8([32]byte{seed})
			random := rand.New(source)
			up, down := make([]byte, 600_000), make([]byte, 600_000)
			_, _ = source.Read(up)
			_, _ = source.Read(down)
			pieces := 1 + random.IntN(100_000)
			h := newHost(t)
			budget := func() int { return random.IntN([]int{70, 150_000, 300_000, 1 << 30}[random.IntN(4)]) }
			connections := 0
			h.through = func(conn net.Conn) io.ReadWriteCloser {
				// The first two are cut at some byte of the greeting, and soon after it.
				switch connections++; connections {
				case 1:
					return &faulty{conn, random.IntN(10), random.IntN(100), false}
				case 2:
					return &faulty{conn, 10 + random.IntN(100_000), 100 + random.IntN(100_000), false}
				}
				return &faulty{conn, budget(), budget(), random.IntN(3) == 0}
			}
			controller, runner := h.dial(h.dialer(time.Minute))
			var all sync.WaitGroup
			for _, way := range []struct {
				from, to *Stream
				data     []byte
			}{{controller, runner, up}, {runner, controller, down}} {
				all.Go(func() {
					_, _ = io.CopyBuffer(way.from, struct{ io.Reader }{bytes.NewReader(way.data)}, make([]byte, pieces))
				})
				all.Go(func() {
					got := make([]byte, len(way.data))
					if _, err := io.ReadFull(way.to, got); err != nil || !bytes.Equal(got, way.data) {
						t.Errorf("the stream was damaged: %v", err)
					}
				})
			}
			all.Wait()
			if h.lost.Load() == 0 || len(h.runners) > 0 {
				t.Errorf("%d connections were lost, and %d more runners took the stream", h.lost.Load(), len(h.runners))
			}
		})
	}
}

func passes(t *testing.T, from, to *Stream) {
	t.Helper()
	_, _ = io.WriteString(from, "word")
	got := make([]byte, 4)
	if _, err := io.ReadFull(to, got); string(got) != "word" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func readError(s *Stream) error {
	_, err := s.Read(make([]byte, 1))
	return err
}

func TestTheBacklogIsBoundedAndThenDelivered(t *testing.T) {
	h := newHost(t)
	controller, runner := h.dial(h.dialer(time.Minute))
	h.down.Store(true)
	h.cut()
	if _, err := runner.Write(make([]byte, Backlog)); err != nil {
		t.Fatal(err)
	}
	wrote := make(chan struct{})
	go func() {
		_, _ = runner.Write([]byte{1})
		close(wrote)
	}()
	select {
	case <-wrote:
		t.Fatal("more than the backlog was taken")
	case <-time.After(100 * time.Millisecond):
	}
	if offline := controller.Offline(); offline < 100*time.Millisecond {
		t.Errorf("it has been offline for %v", offline)
	}
	h.down.Store(false)
	if n, err := io.CopyN(io.Discard, controller, Backlog+1); err != nil {
		t.Errorf("got %d bytes: %v", n, err)
	}
}

func TestBothEndsGiveUpAtTheLimit(t *testing.T) {
	h := newHost(t)
	controller, runner := h.dial(h.dialer(200 * time.Millisecond))
	h.down.Store(true)
	h.cut()
	if err := readError(controller); !strings.Contains(err.Error(), `not back within reconnect = "200ms": no route to host`) {
		t.Errorf("the controller got %v", err)
	}
	if err := readError(runner); !strings.Contains(err.Error(), "did not come back") {
		t.Errorf("the runner got %v", err)
	}
}

func TestARunnerThatEndedIsNeverReplaced(t *testing.T) {
	h := newHost(t)
	controller, runner := h.dial(h.dialer(time.Hour))
	runner.end(errors.New("crashed"))
	if err := readError(controller); !errors.Is(err, provider.ErrGone) || len(h.runners) > 0 {
		t.Errorf("got %v, and %d more runners", err, len(h.runners))
	}
}

func TestClosingEndsTheOtherEndAfterTheLastByte(t *testing.T) {
	longestTick = time.Second // Close waits for a tick.
	defer func() { longestTick = 5 * time.Millisecond }()
	h := newHost(t)
	controller, runner := h.dial(h.dialer(time.Hour))
	_, _ = io.WriteString(controller, "last")
	controller.Close()
	if got, err := io.ReadAll(runner); string(got) != "last" || err != nil || h.lost.Load() > 0 {
		t.Errorf("got %q, %v, after %d lost connections", got, err, h.lost.Load())
	}
}

func TestNoConnectionIsMadeWhenNoneIsWanted(t *testing.T) {
	longestTick = time.Second // No pause of this process may pass for a stall.
	defer func() { longestTick = 5 * time.Millisecond }()
	h := newHost(t)
	d := h.dialer(time.Hour)
	until, stop := context.WithCancel(t.Context())
	d.Until = until
	controller, runner := h.dial(d)
	stop()
	passes(t, runner, controller)
	h.cut()
	if err := readError(controller); !errors.Is(err, io.ErrClosedPipe) || h.lost.Load() > 0 {
		t.Errorf("got %v", err)
	}
}

func TestOnlyADropIsTriedAgainAtFirst(t *testing.T) {
	h := newHost(t)
	h.down.Store(true)
	if _, err := h.dialer(time.Hour).Dial(t.Context()); err == nil {
		t.Error("there is a stream to a host that cannot be reached")
	}
	d := h.dialer(time.Hour)
	d.Connect = func(context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		far.Close()
		return near, nil
	}
	if stream, err := d.Dial(t.Context()); err != nil || !strings.Contains(readError(stream).Error(), "another build") {
		t.Errorf("a runner that does not start gives %v", err)
	}
}

// rawRunner starts a runner's end, and returns the connection to it and its greeting.
func rawRunner(t *testing.T) (*Stream, net.Conn, hello) {
	t.Helper()
	h := newHost(t)
	greeting := hello{First: FirstByte, Number: 5, MayStart: true, Limit: time.Hour}
	copy(greeting.Key[:], fmt.Sprint(rand.Uint64()))
	conn, _ := h.connect(t.Context())
	_, _ = conn.Write(encode(greeting))
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	return <-h.runners, conn.(net.Conn), greeting
}

func TestOnlyTheSameControllersNewestConnectionIsAdmitted(t *testing.T) {
	_, _, first := rawRunner(t)
	for _, c := range []struct {
		name     string
		change   func(*hello)
		admitted bool
	}{
		{"another key", func(h *hello) { h.Number++; h.Key[31] ^= 1 }, false},
		{"an old connection", func(*hello) {}, false},
		{"bytes that were never sent", func(h *hello) { h.Number++; h.Received = 1 }, false},
		{"the next connection", func(h *hello) { h.Number += 2 }, true},
	} {
		conn, err := net.DialUnix("unix", nil, socket(first))
		if err != nil {
			t.Fatal(err)
		}
		greeting := first
		c.change(&greeting)
		_, _ = conn.Write(encode(greeting))
		if _, err := decode[welcome](conn); (err == nil) != c.admitted {
			t.Errorf("%s: %v", c.name, err)
		}
		conn.Close()
	}
}

func TestAnEndThatBreaksTheProtocolIsRefused(t *testing.T) {
	frame := func(read uint64, length uint32) []byte {
		return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, read), length), make([]byte, length)...)
	}
	for name, frames := range map[string][]byte{
		"a long frame":                frame(0, maxData+1),
		"it read what was never sent": frame(1, 0),
		"more than the backlog":       bytes.Repeat(frame(0, maxData), Backlog/maxData+1),
	} {
		runner, conn, _ := rawRunner(t)
		_, _ = conn.Write(frames)
		if <-runner.ended; !errors.Is(runner.err, errProtocol) {
			t.Errorf("%s: %v", name, runner.err)
		}
	}
}

func squat(address string) {
	if err := syscall.Setuid(65534); err != nil {
		panic(err)
	}
	listener, err := net.Listen("unix", address)
	if err != nil {
		panic(err)
	}
	fmt.Print("!")
	conn, _ := listener.Accept()
	_, _ = conn.Write(encode(welcome{First: FirstByte}))
	_, _ = io.Copy(os.Stdout, conn)
}

func TestAnotherUserCannotTakeARunnersPlace(t *testing.T) {
	testkit.Root(t)
	greeting := hello{First: FirstByte, Number: 2, Limit: time.Hour}
	copy(greeting.Key[:], fmt.Sprint(rand.Uint64()))
	other := exec.CommandContext(t.Context(), os.Args[0])
	other.Env = []string{squatVariable + "=" + socket(greeting).Name}
	out, _ := other.StdoutPipe()
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	conn, _ := newHost(t).connect(t.Context())
	_, _ = conn.Write(encode(greeting))
	answer, err := decode[welcome](conn)
	conn.Close()
	if heard, _ := io.ReadAll(out); err != nil || !answer.Gone || len(heard) > 0 {
		t.Errorf("the controller got %+v, %v, and the other user %d bytes", answer, err, len(heard))
	}
	_ = other.Wait()
}
