// Package relay stands between a client and a server on loopback as a network
// would: it can be slow, go silent or break.
package relay

import (
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Relay passes connections on to one address. An address is TCP's, or the path of a socket.
type Relay struct {
	listener net.Listener
	silent   atomic.Bool
	refusing atomic.Bool
	stalls   atomic.Int64 // a connection carries nothing once this has changed
	heldTill atomic.Int64 // in Unix nanoseconds
	carried  atomic.Int64
	trigger  atomic.Pointer[trigger]

	mu    sync.Mutex
	conns []net.Conn
}

type trigger struct {
	at    int64
	fault func()
}

func network(address string) string {
	if filepath.IsAbs(address) {
		return "unix"
	}
	return "tcp"
}

// Start relays from one address to another, adding a round-trip time. A new
// connection waits one round trip too, as for TCP's handshake.
func Start(from, to string, roundTrip time.Duration) (*Relay, error) {
	listener, err := net.Listen(network(from), from)
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, to, roundTrip)
		}
	}()
	return r, nil
}

// Port returns the port that clients connect to.
func (r *Relay) Port() int { return r.listener.Addr().(*net.TCPAddr).Port }

// Silence swallows everything from now on, and tells neither end of a close.
func (r *Relay) Silence() { r.silent.Store(true) }

// Stall is Silence for the present connections only.
func (r *Relay) Stall() { r.stalls.Add(1) }

// Hold delays everything until d has passed, and loses nothing.
func (r *Relay) Hold(d time.Duration) { r.heldTill.Store(time.Now().Add(d).UnixNano()) }

// Refuse sets whether new connections are closed at once.
func (r *Relay) Refuse(refusing bool) { r.refusing.Store(refusing) }

// Carried returns how many bytes have passed, in both directions.
func (r *Relay) Carried() int64 { return r.carried.Load() }

// After calls fault once, just before the relay would pass n more bytes.
func (r *Relay) After(n int64, fault func()) { r.trigger.Store(&trigger{r.Carried() + n, fault}) }

// Close cuts every connection and stops listening.
func (r *Relay) Close() {
	r.listener.Close()
	r.Cut()
}

// Cut closes every connection, and goes on taking new ones.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
}

func (r *Relay) serve(client net.Conn, to string, roundTrip time.Duration) {
	if r.refusing.Load() {
		client.Close()
		return
	}
	stalls := r.stalls.Load()
	time.Sleep(roundTrip)
	server, err := net.Dial(network(to), to)
	if err != nil {
		client.Close()
		return
	}
	r.mu.Lock()
	r.conns = append(r.conns, client, server)
	r.mu.Unlock()
	go r.carry(server, client, roundTrip/2, stalls)
	r.carry(client, server, roundTrip/2, stalls)
}

// carry delays each piece without holding up the next.
func (r *Relay) carry(to, from net.Conn, delay time.Duration, stalls int64) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	works := func() bool { return !r.silent.Load() && r.stalls.Load() == stalls }
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		carried := r.carried.Add(int64(len(p.data)))
		if t := r.trigger.Load(); t != nil && carried >= t.at && r.trigger.CompareAndSwap(t, nil) {
			t.fault()
		}
		time.Sleep(time.Until(time.Unix(0, r.heldTill.Load())))
		if works() {
			_, _ = to.Write(p.data) // the other direction notices a broken end
		}
	}
	if works() {
		_ = to.(interface{ CloseWrite() error }).CloseWrite()
	}
}
